//! What batching rules are written with.
//!
//! A value that differs among the samples has a leading axis. Most ops only count their axes from one further on. A
//! layer has a batch axis of its own, into which the samples are folded.

use alloc::vec;
use alloc::vec::Vec;

use super::Machine;
use super::machine::{Signature, Val, Values};
use crate::meta::Shape;

/// A value of a function of one sample.
pub enum Lane<M: Values> {
    /// The same for all samples.
    Shared(Val<M>),
    /// One for each sample, along a new first axis.
    Stacked(Val<M>),
}

/// The stacked results of an op, if it has a rule for its operands.
pub type Stacks<M> = Option<Vec<Val<M>>>;

/// The number of samples.
#[derive(Clone, Copy)]
pub struct Batch(pub usize);

impl<M: Values> Clone for Lane<M> {
    fn clone(&self) -> Self {
        match self {
            Self::Shared(value) => Self::Shared(value.clone()),
            Self::Stacked(stack) => Self::Stacked(stack.clone()),
        }
    }
}

impl<M: Machine> Lane<M> {
    /// Like [`value`](Self::value), without a clone.
    pub fn into_value(self) -> Val<M> {
        let (Self::Shared(value) | Self::Stacked(value)) = self;
        value
    }

    pub fn value(&self) -> Val<M> {
        let (Self::Shared(value) | Self::Stacked(value)) = self;
        value.clone()
    }

    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Shared(_))
    }

    /// The shape for one sample.
    pub fn shape(&self) -> Shape {
        self.value().shape()[usize::from(!self.is_shared())..].into()
    }

    /// The value with a first axis, along which a shared one broadcasts.
    pub fn raised(&self) -> Val<M> {
        match self {
            Self::Shared(value) => value.clone().reshape(Shape::join(&[1], &value.shape())),
            Self::Stacked(stack) => stack.clone(),
        }
    }

    /// Each sample in another shape.
    pub fn reshaped(&self, shape: &[usize]) -> Self {
        match self {
            Self::Shared(value) => Self::Shared(value.clone().reshape(shape)),
            Self::Stacked(stack) => Self::Stacked(stack.clone().reshape(Shape::join(&stack.shape()[..1], shape))),
        }
    }
}

impl Batch {
    /// The shape of a stack of samples.
    pub fn shape(self, sample: &[usize]) -> Shape {
        Shape::join(&[self.0], sample)
    }

    /// The value with one entry along its first axis for each sample.
    pub fn stack<M: Machine>(self, lane: &Lane<M>) -> Val<M> {
        lane.raised().expand(self.shape(&lane.shape()))
    }

    /// `op` on the stacks of all operands.
    pub fn on_stacks<M: Machine>(self, op: &impl Signature, args: &[Lane<M>]) -> Stacks<M> {
        Some(Vec::from_iter(op.apply(args.iter().map(|arg| self.stack(arg)))))
    }

    /// The shape with the samples folded into its first axis.
    pub fn folded_shape(self, sample: &Shape) -> Shape {
        sample.with(0, self.0 * sample[0])
    }

    /// The value with the samples folded into its first axis.
    pub fn folded<M: Machine>(self, lane: &Lane<M>) -> Val<M> {
        self.stack(lane).reshape(self.folded_shape(&lane.shape()))
    }

    /// `op`, with the samples of its first `count` operands folded. The others must be shared.
    pub fn folding<M: Machine>(self, op: &impl Signature, args: &[Lane<M>], count: usize) -> Stacks<M> {
        let operands = args[..count].iter().map(|arg| self.folded(arg)).chain(args[count..].iter().map(Lane::value));
        let unfolded = |result: Val<M>| {
            let shape = result.shape();
            result.reshape(self.shape(&shape.with(0, shape[0] / self.0)))
        };
        Some(op.apply(operands).into_iter().map(unfolded).collect())
    }
}

/// The stack of an op's only result.
pub(super) fn stacked<M: Values>(result: Val<M>) -> Stacks<M> {
    Some(vec![result])
}

/// Whether all operands but the first are the same for all samples.
pub(super) fn shares_weights<M: Machine>(args: &[Lane<M>]) -> bool {
    args[1..].iter().all(Lane::is_shared)
}
