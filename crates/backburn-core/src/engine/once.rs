//! Ops whose result was computed elsewhere, and whose rule is a closure that runs once.
//!
//! Such an op names its operands by their nodes alone, and a region or a budget must never take a stand-in for an
//! operand's value. So it is recorded as two custom ops, joined by a token of one element. The *inlet* has the edges
//! to the operands, and is hidden from every scope. The *outlet* has only real values, saves them like any op, and runs
//! the rule. Every path through the op passes both, and a pass consumes the token, which is what refuses the next.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec;
use alloc::vec::Vec;

use crate::NodeId;
use crate::engine::graph::{Node, NodeRef, Recording, Tracked};
use crate::lock::Lock;
use crate::meta::{Meta, Metas};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::Needs;
use crate::ops::{Body, Custom, Definition, Op, Order, Point, Schema};
use crate::strategy::{CheckpointStrategy, Internal};

/// How many values a region or a budget may drop. The token takes the other place that [`Needs`] can name.
const MOST_SAVED: usize = 15;

/// An op that has run.
pub struct Once<M: Machine> {
    /// The name in errors and reports.
    pub name: &'static str,
    /// Its operands, of which at least one is tracked.
    pub parents: Vec<NodeRef>,
    /// What the rule reads.
    pub saved: Vec<Tracked<M>>,
    /// Its result.
    pub output: Val<M>,
    /// The way to compute the result again, if there is one.
    pub again: Option<Again<M>>,
    /// Its rule.
    pub rule: Box<Pullback<M>>,
}

/// From the gradient of the result and the saved values to the gradients of the operands, by their ids.
pub type Pullback<M> = dyn FnOnce(Val<M>, Vec<Val<M>>) -> Vec<(NodeId, Val<M>)> + Send;

/// From the values of its sources to a result.
pub type Compute<M> = dyn Fn(Vec<Val<M>>) -> Val<M> + Send;

/// A way to compute a result again.
pub struct Again<M: Machine> {
    /// What it is computed from.
    pub sources: Vec<Tracked<M>>,
    /// The computation.
    pub compute: Box<Compute<M>>,
}

/// An edge with the identity `id` and no history. A rule holds these, since real ones would be dropped recursively.
pub fn label(id: NodeId) -> NodeRef {
    NodeRef { id, ..NodeRef::NONE }
}

/// Whether the step of `node`, having run, can never run again.
pub(crate) fn is_spent(node: &Node) -> bool {
    matches!(node.record.op(), Op::Custom(op) if op.0.schema.runs_once())
}

impl<M: Machine> Once<M> {
    /// Gives the result its history, and keeps what the strategy `S` and the open scopes choose.
    pub fn record<S: CheckpointStrategy>(self) -> Tracked<M> {
        let Self { name, mut parents, mut saved, output, again, rule } = self;
        let ids: Vec<NodeId> = parents.iter().map(|parent| parent.id).collect();
        parents.retain(NodeRef::is_tracked);
        parents.sort_by_key(|parent| parent.id);
        parents.dedup_by_key(|parent| parent.id);

        let (sources, compute) = again.map(|again| (again.sources, again.compute)).unzip();
        let known = || saved.iter().chain(sources.iter().flatten());
        let tracked = parents.iter().map(|parent| Parent { id: parent.id, meta: meta_of(parent, known()) }).collect();
        let surplus = saved.drain(saved.len().min(MOST_SAVED)..).map(|saved| saved.value).collect();
        let shared = Arc::new(Joint {
            name,
            ids,
            tracked,
            saved: saved.len(),
            result: compute.is_some().then(|| output.meta()),
            compute: Lock::new(compute),
            first_result: Lock::new(Some(output.clone())),
            rule: Lock::new(Some((rule, surplus))),
            gradients: Lock::default(),
        });

        let stand_in = |node| Val(Tracked { node, ..Tracked::anonymous(output.clone()) });
        let token: Vec<Val<Recording<M, Internal>>> =
            apply::<M, _>(name, Inlet(shared.clone())).all_of(parents.into_iter().map(stand_in).collect());
        let sources = sources.unwrap_or_else(|| vec![Tracked::anonymous(output)]);
        let args = token.into_iter().map(Val::into_repr).chain(saved.into_iter().chain(sources).map(without_history));
        let mut result: Vec<Val<Recording<M, S>>> = apply::<M, _>(name, Outlet(shared)).all_of(args.map(Val).collect());
        result.remove(0).0
    }
}

fn apply<M: Machine, O: Schema + Body<M::Repr> + Clone + 'static>(name: &'static str, op: O) -> Custom {
    let body: Box<dyn Body<M::Repr>> = Box::new(op.clone());
    Custom::new(Arc::new(Definition { name, schema: Box::new(op), bodies: vec![Box::new(body)], order: Order::First }))
}

/// A constant that regions and budgets still know as the same value.
fn without_history<M: Machine>(tracked: Tracked<M>) -> Tracked<M> {
    if !tracked.node.is_tracked() {
        return tracked;
    }
    let (id, backing) = (tracked.node.id, tracked.backing.clone());
    let Tracked { value, node, .. } = tracked.frozen();
    Tracked { value, node: NodeRef { id, ..node }, backing }
}

/// The meta of an operand. That of a leaf is known only if its value is among `known`.
fn meta_of<'a, M: Machine>(parent: &NodeRef, mut known: impl Iterator<Item = &'a Tracked<M>>) -> Option<Meta> {
    if let Some(tracked) = known.find(|tracked| tracked.node.id == parent.id) {
        return Some(tracked.value.meta());
    }
    let node = parent.node()?;
    let results = match node.record.op() {
        Op::Custom(op) => op.results(),
        op => op.infer(&node.metas()).ok()?,
    };
    node.output_ids().zip(results).find_map(|(id, meta)| (id == parent.id).then_some(meta))
}

struct Parent {
    id: NodeId,
    meta: Option<Meta>,
}

/// A rule, with the saved values that did not fit among the operands of the outlet.
type Pending<M> = (Box<Pullback<M>>, Vec<Val<M>>);

struct Joint<M: Machine> {
    name: &'static str,
    /// Of all operands.
    ids: Vec<NodeId>,
    /// The operands of the inlet.
    tracked: Vec<Parent>,
    /// How many operands of the outlet follow the token and are read by the rule. The result comes from the rest.
    saved: usize,
    /// Set if the result can be computed again.
    result: Option<Meta>,
    compute: Lock<Option<Box<Compute<M>>>>,
    /// Held only until the outlet has been recorded.
    first_result: Lock<Option<Val<M>>>,
    rule: Lock<Option<Pending<M>>>,
    /// On their way from the step of the outlet to that of the inlet.
    gradients: Lock<Vec<(NodeId, Val<M>)>>,
}

struct Inlet<M: Machine>(Arc<Joint<M>>);

impl<M: Machine> Clone for Inlet<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M: Machine> Schema for Inlet<M> {
    fn needs(&self, _: usize) -> Needs {
        Needs::NOTHING
    }

    fn infer(&self, _: &[Meta]) -> Option<Metas> {
        None
    }

    fn has_stand_ins(&self) -> bool {
        true
    }
}

impl<M: Machine> Body<M::Repr> for Inlet<M> {
    fn forward(&self, mut args: Vec<M::Repr>) -> Vec<M::Repr> {
        vec![Val::<M>(args.swap_remove(0)).zeros([1]).0]
    }

    /// An operand that got nothing gets zeros, since its own step counts on a gradient. A leaf has no step.
    fn vjp(&self, _: Point<M::Repr>, mut grads: Vec<Option<M::Repr>>) -> Vec<Option<M::Repr>> {
        let token = Val::<M>(grads.swap_remove(0).expect("the outlet gave its token a gradient"));
        let (name, mut gradients) = (self.0.name, core::mem::take(&mut *self.0.gradients.lock()));
        let gradient_of = |Parent { id, meta }: &Parent| {
            let Some(place) = gradients.iter().position(|(owner, _)| owner == id) else {
                return meta.as_ref().map(|meta| token.zeros(&meta.shape).cast(meta.dtype).0);
            };
            let (_, gradient) = gradients.swap_remove(place);
            if let Some(meta) = meta.as_ref().filter(|&meta| *meta != gradient.meta()) {
                panic!(
                    "the custom op `{name}` gave a gradient of {} to an input of {meta}. Sum it with \
                     `broadcast_shape`, or cast it to match",
                    gradient.meta(),
                );
            }
            Some(gradient.0)
        };
        self.0.tracked.iter().map(gradient_of).collect()
    }

    fn jvp(&self, _: Point<M::Repr>, _: Vec<Option<M::Repr>>) -> Option<Vec<Option<M::Repr>>> {
        None
    }
}

struct Outlet<M: Machine>(Arc<Joint<M>>);

impl<M: Machine> Clone for Outlet<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M: Machine> Schema for Outlet<M> {
    fn needs(&self, _: usize) -> Needs {
        Needs::inputs(1 + self.0.saved)
    }

    fn infer(&self, _: &[Meta]) -> Option<Metas> {
        Some([self.0.result.clone()?].into_iter().collect())
    }

    fn runs_once(&self) -> bool {
        true
    }
}

impl<M: Machine> Body<M::Repr> for Outlet<M> {
    fn forward(&self, mut args: Vec<M::Repr>) -> Vec<M::Repr> {
        if let Some(result) = self.0.first_result.lock().take() {
            return vec![result.0];
        }
        let sources = args.split_off(1 + self.0.saved);
        drop(args);
        match &*self.0.compute.lock() {
            Some(compute) => vec![compute(sources.into_iter().map(Val).collect()).0],
            None => sources,
        }
    }

    fn vjp(&self, at: Point<M::Repr>, mut grads: Vec<Option<M::Repr>>) -> Vec<Option<M::Repr>> {
        let name = self.0.name;
        let Some((rule, surplus)) = self.0.rule.lock().take() else {
            panic!("backward: the custom op `{name}` runs backward only once, and has. Rewrite it as a `CustomOp`")
        };
        let mut saved = at.inputs.into_iter().flatten();
        let token = saved.next();
        let grad = grads.swap_remove(0).expect("a gradient has reached the only result");
        let gradients = rule(Val(grad), saved.map(Val).chain(surplus).collect());
        assert!(
            gradients.iter().all(|(id, _)| self.0.ids.contains(id)),
            "the custom op `{name}` gave a gradient to a tensor that is not among its inputs. Pass that tensor's node \
             to `prepare`",
        );
        *self.0.gradients.lock() = gradients;
        let mut given = vec![token];
        given.resize_with(at.metas.len(), || None);
        given
    }

    fn jvp(&self, _: Point<M::Repr>, _: Vec<Option<M::Repr>>) -> Option<Vec<Option<M::Repr>>> {
        None
    }
}
