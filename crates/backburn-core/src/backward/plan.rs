//! Finding the steps of a pass, and claiming their saved values.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cmp::Reverse;

use hashbrown::HashSet;

use super::Request;
use super::stores::Stores;
use crate::graph::{Chain, Node, NodeId, NodeRef};
use crate::machine::Values;
use crate::rule::Needs;
use crate::{Error, error};

/// A node to visit, and the saved values that this pass reads there.
#[derive(Clone, Copy)]
pub struct Step<'g> {
    pub node: &'g Arc<Node>,
    pub needs: Needs,
}

/// Where gradients flow.
#[derive(Default)]
pub struct Course {
    /// The values that get a gradient, if not all tracked ones do.
    wanted: Option<HashSet<NodeId>>,
    targets: HashSet<NodeId>,
}

impl Course {
    #[inline]
    pub fn wants(&self, value: &NodeRef) -> bool {
        value.is_tracked() && self.wanted.as_ref().is_none_or(|wanted| wanted.contains(&value.id))
    }

    #[inline]
    pub fn has_targets(&self) -> bool {
        !self.targets.is_empty()
    }

    pub fn is_target(&self, id: NodeId) -> bool {
        self.targets.contains(&id)
    }
}

/// The hooks on the values at which the pass ends, in order of id.
pub type Ends = BTreeMap<NodeId, Chain>;

pub struct Plan<'g> {
    /// Youngest first. The order depends on the forward pass alone, so sums are repeatable.
    pub steps: Vec<Step<'g>>,
    pub course: Course,
    pub ends: Ends,
}

impl<'g> Plan<'g> {
    pub fn new<M: Values>(roots: &'g [NodeRef], request: &Request<M>) -> Self {
        let mut hooked = Vec::new();
        let mut steps = walk(roots, request.stop_at_consumed, |edge| {
            if edge.source().is_some_and(|node| node.has_hooks()) {
                hooked.push(edge);
            }
        });
        steps.sort_unstable_by_key(|step| Reverse(step.node.id));
        let mut course = Course { wanted: None, targets: request.targets.iter().flatten().copied().collect() };
        if request.targets.is_some() {
            course.wanted = Some(prune(&mut steps, roots, |value| course.is_target(value.id)));
        } else if request.stop_at_consumed {
            course.wanted = Some(prune(&mut steps, roots, NodeRef::is_leaf));
        }

        let runs =
            |node: &Arc<Node>| steps.binary_search_by_key(&Reverse(node.id), |step| Reverse(step.node.id)).is_ok();
        let mut ends = Ends::new();
        for edge in hooked.into_iter().filter(|edge| course.wants(edge) && !edge.node().is_some_and(runs)) {
            ends.entry(edge.id)
                .or_default()
                .extend(edge.source().map(|node| node.hooks_on(edge.id)).unwrap_or_default());
        }
        Self { steps, course, ends }
    }
}

/// The nodes behind `roots`, in no order. `see` is shown every edge on the way, the roots included.
fn walk<'g>(roots: &'g [NodeRef], stop_at_consumed: bool, mut see: impl FnMut(&'g NodeRef)) -> Vec<Step<'g>> {
    let (mut steps, mut seen) = (Vec::new(), HashSet::new());
    let mut follow = |edge: &'g NodeRef, steps: &mut Vec<Step<'g>>| {
        see(edge);
        // A node with one owner can be reached through this edge only.
        if let Some(node) = edge.node()
            && (Arc::strong_count(node) == 1 || seen.insert(node.id))
            && !(stop_at_consumed && node.is_consumed())
        {
            steps.push(Step { node, needs: node.needs });
        }
    };
    roots.iter().for_each(|root| follow(root, &mut steps));
    let mut next = 0;
    while let Some(&Step { node, .. }) = steps.get(next) {
        node.parents().for_each(|parent| follow(parent, &mut steps));
        next += 1;
    }
    steps
}

/// Keeps the steps that lead to a goal, each with only the values that those paths read. Gives what gets a gradient.
fn prune(steps: &mut Vec<Step>, roots: &[NodeRef], is_goal: impl Fn(&NodeRef) -> bool) -> HashSet<NodeId> {
    let mut wanted: HashSet<NodeId> = roots.iter().filter(|root| is_goal(root)).map(|root| root.id).collect();
    steps.reverse();
    steps.retain_mut(|Step { node, needs }| {
        let (op, mut leads_to_goal) = (node.record.op(), false);
        *needs = Needs::NOTHING;
        for (arg, parent) in node.parents().enumerate() {
            if parent.is_tracked() && (is_goal(parent) || wanted.contains(&parent.id)) {
                wanted.insert(parent.id);
                (leads_to_goal, *needs) = (true, *needs | op.needs(arg));
            }
        }
        wanted.extend(node.output_ids().filter(|_| leads_to_goal));
        leads_to_goal
    });
    steps.reverse();
    wanted
}

/// Whether every leaf behind `roots` is one of `leaves`.
pub fn depends_only_on(roots: &[NodeRef], leaves: &[NodeId]) -> bool {
    let (leaves, mut only): (HashSet<_>, _) = (leaves.iter().collect(), true);
    walk(roots, false, |edge| only &= !edge.is_leaf() || leaves.contains(&edge.id));
    only
}

/// Stores with the saved values of all `steps`, which are to run in this order, or an error and nothing changed.
/// Unless `retain` is set, the values leave the graph.
pub fn claim(steps: &[Step], retain: bool) -> Result<Stores, Error> {
    let consumed = |node: &Node| Error::Consumed { op: node.kind(), shapes: error::shapes(&node.metas()) };
    let readers = |steps| <[Step]>::iter(steps).filter(|step| step.needs != Needs::NOTHING);

    // Looking first keeps a pass that must fail from disturbing one on another thread.
    if let Some(step) = readers(steps).find(|step| step.node.is_consumed()) {
        return Err(consumed(step.node));
    }
    let mut stores = Stores::default();
    for (index, &Step { node, needs }) in steps.iter().enumerate() {
        if needs != Needs::NOTHING && !node.record.shelf().claim(node.needs, needs, retain, &mut stores) {
            if !retain {
                readers(&steps[..index]).rev().for_each(|step| step.node.record.shelf().restore(&mut stores));
            }
            return Err(consumed(node));
        }
    }
    stores.count_reads();
    Ok(stores)
}
