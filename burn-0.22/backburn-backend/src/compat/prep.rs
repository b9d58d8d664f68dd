//! The builder that records a custom kernel. Its last type parameter says which call may come next.

use alloc::boxed::Box;
use core::any::Any;
use core::marker::PhantomData;

use backburn_core::compat::{Checkpointer, KernelCall, RetroForward};
use backburn_core::lower::{Capability, Runtime};
use backburn_core::ops::machine::Signature;
use backburn_core::ops::{CustomRule, RuleSource};
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;

use super::backward::{Backward, Ops};
use super::signal;
use crate::runtime::{Burn, Value};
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
    rule: BO,
    call: KernelCall<Burn<B>, N>,
    types: PhantomData<(S, C, Mode)>,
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
        OpsPrep { rule: self.rule, call: self.call, types: PhantomData }
    }
}

impl<BO, B: Backend, S, C, const N: usize> OpsPrep<BO, B, S, C, N, Init> {
    pub(super) fn start(rule: BO, nodes: [NodeRef; N]) -> Self {
        Self { rule, call: KernelCall::new(nodes), types: PhantomData }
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
        self.call.retro = Some(Box::new(retro_forward));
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
        let ours = |parent| (parent as &dyn Any).downcast_ref().cloned().map(AutodiffTensor::into_tracked);
        match parents.into_iter().map(ours).collect() {
            Some(sources) => self.call.sources = sources,
            None => self.call.retro = None,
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
        if self.call.is_tracked() { OpsKind::Tracked(self.advance()) } else { OpsKind::UnTracked(self.advance()) }
    }
}

impl<BO, B: Backend, S, C, const N: usize> OpsPrep<BO, B, S, C, N, UnTracked> {
    /// Gives `output` as a constant.
    pub fn finish(self, output: FloatTensor<B>) -> AutodiffTensor<B> {
        // A trace must say that it does not hold the op's rule.
        if Burn::<B>::can(Capability::Traces) && !signal::is_transform::<BO>() {
            return AutodiffTensor::new(
                CustomRule(RuleSource::CustomOp).of([Value::<B>::float(output)].into()).float(),
            );
        }
        AutodiffTensor::new(output).cut_if_paused()
    }
}

impl<BO, B, C, const N: usize> OpsPrep<BO, B, BO::State, C, N, Tracked>
where
    BO: Backward<B, N>,
    B: Backend,
    C: CheckpointStrategy,
{
    /// Saves `tensor` for the backward step, which asks its [`Checkpointer`] for the id that this
    /// gives. Until then a strategy, a region or a budget may drop the value.
    pub fn checkpoint(&mut self, tensor: &AutodiffTensor<B>) -> NodeId {
        self.call.saved.push(tensor.clone().into_tracked());
        tensor.node.id
    }

    /// Records the op, and gives its `output` a history.
    pub fn finish(self, state: BO::State, output: FloatTensor<B>) -> AutodiffTensor<B> {
        let transform = signal::transform::<BO>(&state);
        let rule = |(parents, node), grads, saved: &mut Checkpointer| {
            let mut grads = Gradients(grads);
            self.rule.backward(Ops::new(parents, node, state), &mut grads, saved);
            grads.0
        };
        AutodiffTensor::from_tracked(match transform {
            Some(transform) => self.call.record_fourier::<C>(transform, output, rule),
            None => self.call.record::<C, BO>(output, rule),
        })
    }
}
