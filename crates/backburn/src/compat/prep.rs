//! The builder that records a custom kernel. Its last type parameter says which call may come next.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::{Any, type_name};
use core::marker::PhantomData;

use backburn_core::engine::once::{Again, Once, label};
use backburn_core::ops::machine::{Signature, Val};
use backburn_core::ops::{CustomRule, RuleSource};
use backburn_core::scope;
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;

use super::backward::{Backward, Ops};
use super::{BackwardStates, Checkpointer, RetroForward};
use crate::runtime::{Eager, Value};

use crate::{AutodiffTensor, CheckpointStrategy, Gradients, NodeId, NodeRef};

/// The op has yet to say whether its result can be computed again.
pub struct Init;
/// It can, and the op has yet to say how.
pub struct MemoryBound;
/// The op has yet to say from what.
pub struct MemoryBoundRetroForward;
/// All that is said.
pub struct ComputePropertyDone;
/// The op will have a backward step.
pub struct Tracked;
/// The op will have none.
pub struct UnTracked;

/// An op with the rule `BO`, the state `S` and `N` inputs, on its way into the graph of `Autodiff<B, C>`.
#[must_use = "the op is recorded only by `stateless` or `finish`"]
pub struct OpsPrep<BO, B: Backend, S, C, const N: usize, Mode = Init> {
    parts: Parts<BO, B, N>,
    types: PhantomData<(S, C, Mode)>,
}

struct Parts<BO, B: Backend, const N: usize> {
    rule: BO,
    nodes: [NodeRef; N],
    saved: Vec<AutodiffTensor<B>>,
    retro: Option<Box<dyn RetroForward>>,
    sources: Vec<AutodiffTensor<B>>,
}

/// Whether an op needs a backward step, and so a state.
pub enum OpsKind<BO, B: Backend, S, C, const N: usize> {
    /// An input is tracked.
    Tracked(OpsPrep<BO, B, S, C, N, Tracked>),
    /// None is, or the thread is inside `no_grad`.
    UnTracked(OpsPrep<BO, B, S, C, N, UnTracked>),
}

impl<BO, B: Backend, S, C, const N: usize, Mode> OpsPrep<BO, B, S, C, N, Mode> {
    fn advance<Next>(self) -> OpsPrep<BO, B, S, C, N, Next> {
        OpsPrep { parts: self.parts, types: PhantomData }
    }
}

impl<BO, B: Backend, S, C, const N: usize> OpsPrep<BO, B, S, C, N, Init> {
    pub(super) fn start(rule: BO, nodes: [NodeRef; N]) -> Self {
        Self { parts: Parts { rule, nodes, saved: Vec::new(), retro: None, sources: Vec::new() }, types: PhantomData }
    }

    /// The result is never computed again.
    pub fn compute_bound(self) -> OpsPrep<BO, B, S, C, N, ComputePropertyDone> {
        self.advance()
    }

    /// A region or a budget may drop the result, and compute it again.
    pub fn memory_bound(self) -> OpsPrep<BO, B, S, C, N, MemoryBound> {
        self.advance()
    }
}

impl<BO, B: Backend, S, C, const N: usize> OpsPrep<BO, B, S, C, N, MemoryBound> {
    /// How the result is computed again.
    pub fn retro_forward<R: RetroForward>(
        mut self,
        retro_forward: R,
    ) -> OpsPrep<BO, B, S, C, N, MemoryBoundRetroForward> {
        self.parts.retro = Some(Box::new(retro_forward));
        self.advance()
    }
}

impl<BO, B: Backend, S, C, const N: usize> OpsPrep<BO, B, S, C, N, MemoryBoundRetroForward> {
    /// The tensors that the [`RetroForward`] reads. If they are of another backend, the result is kept after all.
    pub fn parents<'a, B2, A>(mut self, parents: A) -> OpsPrep<BO, B, S, C, N, ComputePropertyDone>
    where
        B2: Backend,
        A: IntoIterator<Item = &'a AutodiffTensor<B2>>,
    {
        match parents.into_iter().map(|parent| (parent as &dyn Any).downcast_ref().cloned()).collect() {
            Some(sources) => self.parts.sources = sources,
            None => self.parts.retro = None,
        }
        self.advance()
    }
}

impl<BO, B, C, const N: usize> OpsPrep<BO, B, (), C, N, ComputePropertyDone>
where
    BO: Backward<B, N, State = ()>,
    B: Backend,
    C: CheckpointStrategy,
{
    /// Records an op that needs no state, and gives its `output` a history.
    pub fn stateless(self, output: FloatTensor<B>) -> AutodiffTensor<B> {
        match self.stateful() {
            OpsKind::Tracked(prep) => prep.finish((), output),
            OpsKind::UnTracked(prep) => prep.finish(output),
        }
    }
}

impl<BO, B: Backend, S, C, const N: usize> OpsPrep<BO, B, S, C, N, ComputePropertyDone> {
    /// Tells whether a state is needed, so that none is made in vain.
    pub fn stateful(self) -> OpsKind<BO, B, S, C, N> {
        if self.parts.nodes.iter().any(NodeRef::is_tracked) && !scope::is_paused() {
            OpsKind::Tracked(self.advance())
        } else {
            OpsKind::UnTracked(self.advance())
        }
    }
}

impl<BO, B: Backend, S, C, const N: usize> OpsPrep<BO, B, S, C, N, UnTracked> {
    /// Gives `output` as a constant.
    pub fn finish(self, output: FloatTensor<B>) -> AutodiffTensor<B> {
        // A trace must say that it does not hold the op's rule.
        AutodiffTensor::new(CustomRule(RuleSource::CustomOp).of([Value::<B>::float(output)].into()).float())
    }
}

impl<BO, B, C, const N: usize> OpsPrep<BO, B, BO::State, C, N, Tracked>
where
    BO: Backward<B, N>,
    B: Backend,
    C: CheckpointStrategy,
{
    /// Saves `tensor` for the backward step, which asks its [`Checkpointer`] for the id that this gives. Until then a
    /// strategy, a region or a budget may drop the value.
    pub fn checkpoint(&mut self, tensor: &AutodiffTensor<B>) -> NodeId {
        self.parts.saved.push(tensor.clone());
        tensor.node.id
    }

    /// Records the op, and gives its `output` a history.
    pub fn finish(self, state: BO::State, output: FloatTensor<B>) -> AutodiffTensor<B> {
        let Parts { rule, nodes, saved, retro, sources } = self.parts;
        let name = short_name(type_name::<BO>());
        // The id of the result is not known before it is recorded, so the op's own code knows it by another.
        let result = AutodiffTensor::<B>::new(output);
        let (id, saved_ids) = (result.node.id, ids(&saved));
        let ops = Ops::new(nodes.each_ref().map(|node| node.is_tracked().then(|| label(node.id))), label(id), state);

        let rule = Box::new(move |grad: Val<Eager<B>>, saved| {
            let mut grads = Gradients::default();
            grads.register::<B>(id, grad.for_users());
            rule.backward(ops, &mut grads, &mut Checkpointer(states(&saved_ids, saved)));
            grads.registered::<B>(id)
        });
        let again = retro.map(|retro| again(name, retro, sources, id));
        let saved = saved.into_iter().map(AutodiffTensor::into_tracked).collect();
        let once = Once { name, parents: nodes.into(), saved, output: result.into_tracked().value, again, rule };
        AutodiffTensor::from_tracked(once.record::<C>())
    }
}

fn again<B: Backend>(
    name: &'static str,
    retro: Box<dyn RetroForward>,
    sources: Vec<AutodiffTensor<B>>,
    result: NodeId,
) -> Again<Eager<B>> {
    let ids = ids(&sources);
    let compute = Box::new(move |values| {
        let mut states = states::<B>(&ids, values);
        retro.forward(&mut states, result);
        Value::float(states.take(result).unwrap_or_else(|| {
            panic!("the `RetroForward` of the custom op `{name}` gave no result. Save it as `out_node`")
        }))
    });
    Again { sources: sources.into_iter().map(AutodiffTensor::into_tracked).collect(), compute }
}

fn ids<B: Backend>(tensors: &[AutodiffTensor<B>]) -> Vec<NodeId> {
    tensors.iter().map(|tensor| tensor.node.id).collect()
}

fn states<B: Backend>(ids: &[NodeId], values: Vec<Val<Eager<B>>>) -> BackwardStates {
    BackwardStates::of(ids, values.into_iter().map(Val::for_users))
}

/// The name of a type without its path and its parameters. The path may have parameters of its own.
fn short_name(name: &str) -> &str {
    let mut depth = 0;
    let opens_parameters = |letter| {
        depth += i32::from(letter == '>') - i32::from(letter == '<');
        depth == 0
    };
    let end = if name.ends_with('>') { name.rfind(opens_parameters) } else { None };
    let path = &name[..end.unwrap_or(name.len())];
    path.rsplit("::").next().unwrap_or(path)
}
