//! Announcing the gradient of each leaf as soon as the last step that adds to it has run.

use alloc::vec::Vec;

use hashbrown::HashSet;

use super::RunningPass;
use super::plan::{Ends, Plan};
use crate::Error;
use crate::NodeId;
use crate::engine::graph::{Label, NodeRef};
use crate::ops::machine::{Machine, Val, Values};

/// A leaf that a pass reaches.
#[derive(Clone)]
pub struct ReachedLeaf {
    /// Its identity.
    pub id: NodeId,
    /// What [`Tracked::labelled`](crate::engine::graph::Tracked::labelled) gave it.
    pub label: Option<Label>,
}

/// Is told of gradients while a pass runs. No lock is held meanwhile, so it may run ops and passes of its own.
pub trait Listener<M: Values> {
    /// May refuse a pass that would reach `leaves`, while that has changed nothing.
    fn check(&mut self, _leaves: &[ReachedLeaf]) -> Result<(), Error> {
        Ok(())
    }

    /// The pass goes ahead, and will announce `leaves` in this order.
    fn begin(&mut self, leaves: &[ReachedLeaf]);

    /// Takes the whole gradient of `leaf`, as its hooks leave it, and gives what is to be among the results of the
    /// pass. A leaf of another machine is announced without one.
    fn ready(&mut self, leaf: &ReachedLeaf, gradient: Option<Val<M>>) -> Option<Val<M>>;
}

/// The leaves of a pass, by their last steps and there by operand, so that the order follows from the forward pass.
pub(super) struct Schedule<'l, M> {
    listener: &'l mut dyn Listener<M>,
    leaves: Vec<ReachedLeaf>,
    /// How many steps must have run before each leaf is due.
    due: Vec<usize>,
    /// How many leaves were announced; `None` before the listener was told to begin.
    announced: Option<usize>,
}

impl<'l, M: Machine> Schedule<'l, M> {
    pub fn new(plan: &Plan, roots: &[NodeRef], listener: &'l mut dyn Listener<M>) -> Result<Self, Error> {
        // Against the order of the pass, the first edge to a leaf is the last that adds to its gradient.
        let steps = plan.steps.iter().enumerate().rev();
        let edges = steps.flat_map(|(index, step)| step.node.edges().rev().map(move |edge| (index + 1, edge)));
        let mut seen = HashSet::new();
        let leaf = |id| ReachedLeaf { id, label: plan.ends.get(&id).and_then(|hooks| hooks.label()) };
        let (mut due, mut leaves): (Vec<_>, Vec<_>) = edges
            .chain(roots.iter().rev().map(|root| (0, root.edge())))
            .filter(|&(_, edge)| edge.is_leaf() && plan.mask.wants(edge) && seen.insert(edge.id()))
            .map(|(due, edge)| (due, leaf(edge.id())))
            .unzip();
        due.reverse();
        leaves.reverse();
        listener.check(&leaves)?;
        Ok(Self { listener, leaves, due, announced: None })
    }

    /// Announces what is due now that `done` steps have run.
    pub fn announce(&mut self, done: usize, pass: &mut RunningPass, ends: &mut Ends) -> Result<(), Error> {
        let next = self.announced.get_or_insert_with(|| {
            self.listener.begin(&self.leaves);
            0
        });
        while self.due.get(*next).is_some_and(|&due| due <= done) {
            let (leaf, store) = (&self.leaves[*next], pass.store::<M>());
            let hooks = ends.remove(&leaf.id).unwrap_or_default();
            let gradient = store.sums.take(leaf.id).map(|gradient| hooks.run(gradient)).transpose()?;
            store.retained.extend(self.listener.ready(leaf, gradient).map(|kept| (leaf.id, kept)));
            *next += 1;
        }
        Ok(())
    }
}
