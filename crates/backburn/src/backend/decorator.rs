//! [`Autodiff`] and [`Forward`] as decorators: their floats have a history or a tangent, and all else is the inner
//! backend's own.

use backburn_core::decorator::Decorator;
use backburn_core::dual::{Dual, Tangents};
use backburn_core::engine::graph::{Mark, Recording, Tracked};
use backburn_core::ops::Silu;
use backburn_core::ops::machine::{Signature, Val};
use backburn_core::scope::autocast;
use burn_backend::tensor::{BoolTensor, FloatTensor, IntTensor};
use burn_backend::{Backend, TensorMetadata};

use crate::runtime::{Concrete, Eager, Value};
use crate::{Autodiff, AutodiffTensor, CheckpointStrategy, DualTensor, Forward};

/// The conversions of integers and masks, for a decorator that has `fixed`.
macro_rules! discrete_tensors {
    () => {
        type Int = IntTensor<B>;
        type Mask = BoolTensor<B>;

        fn from_int(tensor: IntTensor<B>) -> Val<Self::Machine> {
            Self::fixed(Value::int(tensor))
        }

        fn from_mask(tensor: BoolTensor<B>) -> Val<Self::Machine> {
            Self::fixed(Value::mask(tensor))
        }

        fn into_int(value: Val<Self::Machine>) -> IntTensor<B> {
            value.0.value.int()
        }

        fn into_mask(value: Val<Self::Machine>) -> BoolTensor<B> {
            value.0.value.mask()
        }
    };
}

impl<B: Backend, S: CheckpointStrategy> Autodiff<B, S> {
    /// An operand that can have no derivative.
    pub(super) fn fixed(value: Concrete<B>) -> Val<Recording<Eager<B>, S>> {
        Val(Tracked::anonymous(value))
    }

    #[inline]
    pub(super) fn lift(primitive: FloatTensor<B>) -> AutodiffTensor<B> {
        AutodiffTensor::new(primitive)
    }

    #[inline(always)]
    pub(super) fn are_bare<const N: usize>(tensors: [&AutodiffTensor<B>; N]) -> bool {
        let dtype = tensors[0].dtype();
        tensors.iter().all(|x| x.node.is_bounded_constant() && x.dtype() == dtype) && autocast::current().is_none()
    }

    #[inline(always)]
    pub(super) fn into_bare(tensor: AutodiffTensor<B>) -> Concrete<B> {
        Value::float(tensor.primitive)
    }

    #[inline(always)]
    pub(super) fn from_bare(value: Concrete<B>) -> AutodiffTensor<B> {
        Self::lift(value.float())
    }
}

impl<B: Backend, S: CheckpointStrategy> Decorator for Autodiff<B, S> {
    type Machine = Recording<Eager<B>, S>;
    type Float = AutodiffTensor<B>;

    discrete_tensors!();

    #[inline(always)]
    fn from_float(tensor: AutodiffTensor<B>) -> Val<Self::Machine> {
        Val(tensor.into_tracked())
    }

    #[inline(always)]
    fn into_float(value: Val<Self::Machine>) -> AutodiffTensor<B> {
        AutodiffTensor::from_tracked(value.0)
    }

    #[inline]
    fn product(a: Val<Self::Machine>, mut b: Val<Self::Machine>) -> Val<Self::Machine> {
        if b.0.dissolve_sigmoid_of(&a.0) { Silu.of([a, b]) } else { a * b }
    }
}

impl<B: Backend> Forward<B> {
    /// An operand that can have no derivative.
    pub(super) fn fixed(value: Concrete<B>) -> Val<Tangents<Eager<B>>> {
        Val(Dual { value, tangent: None, unbounded: false })
    }

    pub(super) fn lift(primitive: FloatTensor<B>) -> DualTensor<B> {
        DualTensor::marked(primitive, Mark::Plain)
    }
}

impl<B: Backend> Decorator for Forward<B> {
    type Machine = Tangents<Eager<B>>;
    type Float = DualTensor<B>;

    discrete_tensors!();

    fn from_float(tensor: DualTensor<B>) -> Val<Self::Machine> {
        Val(tensor.into_dual())
    }

    fn into_float(value: Val<Self::Machine>) -> DualTensor<B> {
        DualTensor::from_dual(value.0)
    }
}
