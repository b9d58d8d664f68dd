//! The machine that records a graph while another machine computes.

use core::marker::PhantomData;

use super::draft::{Code, Draft};
use super::{Node, Tracked};
use crate::backward::{self, Pass};
use crate::machine::{Args, Arity, Machine, Outputs, Runs, Severity, Signature, Val, Values};
use crate::meta::Meta;
use crate::ops::{Op, Recorded};
use crate::rule::{Composite, Needs, Rule, Saved};
use crate::strategy::{CheckpointStrategy, Policy};

/// Runs ops on `M` and records those with a tracked operand, keeping what the strategy `S` chooses.
pub struct Recording<M, S>(PhantomData<(M, S)>);

impl<M: Values, S: 'static> Values for Recording<M, S> {
    type Repr = Tracked<M>;

    #[inline]
    fn meta(tracked: &Tracked<M>) -> Meta {
        tracked.value.meta()
    }

    fn bytes(tracked: &Tracked<M>) -> usize {
        M::bytes(&tracked.value.0)
    }

    fn device(tracked: &Tracked<M>) -> u64 {
        M::device(&tracked.value.0)
    }

    fn severity(tracked: &Tracked<M>) -> Severity {
        M::severity(&tracked.value.0)
    }
}

impl<M: Machine, S: CheckpointStrategy> Machine for Recording<M, S> {}

impl<M: Machine, S: CheckpointStrategy> Recording<M, S> {
    /// Runs a differentiable op. This is the only code of the forward pass that is compiled once per op.
    #[inline]
    pub(crate) fn differentiable<O: Recorded>(op: &O, args: Args<O, Val<Self>>) -> Outputs<O, Val<Self>>
    where
        M: Runs<O>,
    {
        let mut args = O::Args::map(args, Val::into_repr);
        let code = Code { step: step::<M, O>, replay: replay::<M, O> };
        let draft = Draft::begin(op.clone().into(), args.as_mut(), code, Policy::of::<S>());
        let mut outputs = O::Outputs::map(op.all_of(O::Args::map(args, Tracked::into_value)), Tracked::anonymous);
        draft.finish(outputs.as_mut());
        O::Outputs::map(outputs, Val::new)
    }

    /// Records the formula of a composite op, or runs its kernel if there is nothing to record.
    pub(crate) fn composite<O: Composite>(op: &O, args: Args<O, Val<Self>>) -> Outputs<O, Val<Self>>
    where
        M: Runs<O>,
    {
        if args.as_ref().iter().any(|arg| arg.0.node.is_tracked()) { op.expand(args) } else { Self::discrete(op, args) }
    }

    /// Runs an op whose results do not vary with its operands, or only by jumps.
    pub(crate) fn discrete<O: Signature>(op: &O, args: Args<O, Val<Self>>) -> Outputs<O, Val<Self>>
    where
        M: Runs<O>,
    {
        O::Outputs::map(op.all_of(O::Args::map(args, Self::unwrap)), Self::constant)
    }

    fn unwrap(value: Val<Self>) -> Val<M> {
        value.0.value
    }

    fn constant(value: Val<M>) -> Val<Self> {
        Val(Tracked::constant(value))
    }
}

fn step<M: Machine, O: Recorded>(node: &Node, needs: Needs, pass: &mut Pass) {
    backward::step::<M>(node, needs, pass, vjp::<M, O>);
}

fn vjp<M: Machine, O: Recorded>(op: &Op, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]) {
    <O as Rule<O::Family>>::vjp(O::unwrap(op), at, grads);
}

fn replay<M: Runs<O>, O: Recorded>(op: &Op, output: usize, args: &mut dyn Iterator<Item = Val<M>>) -> Val<M> {
    let outputs = M::run(O::unwrap(op), O::Args::collect(args));
    outputs.into_iter().nth(output).expect("the op gave this result before")
}
