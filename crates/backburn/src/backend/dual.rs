//! [`Forward`] as a decorator.

use backburn_core::dual::{Dual, Tangents};
use backburn_core::engine::graph::Mark;
use backburn_core::ops::machine::Val;
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;

use super::decorator::{Decorator, Live};
use crate::kernels::Eager;
use crate::{DualTensor, Forward};

/// Tracking is the inner backend's matter. What ends a gradient there ends the tangent here.
impl<B: Backend> Decorator for Forward<B> {
    type Inner = B;
    type Machine = Tangents<Eager<B>>;

    fn live(tensor: DualTensor<B>) -> Live<Self> {
        Val(tensor.into_dual())
    }

    fn tensor(value: Live<Self>) -> DualTensor<B> {
        DualTensor::from_dual(value.0)
    }

    fn fixed(value: Val<Eager<B>>) -> Live<Self> {
        Val(Dual { value, tangent: None, unbounded: false })
    }

    fn bare(value: Live<Self>) -> Val<Eager<B>> {
        value.0.value
    }

    fn marked(primitive: FloatTensor<B>, mark: Mark) -> DualTensor<B> {
        DualTensor { primitive, tangent: None, unbounded: mark == Mark::Unbounded }
    }

    fn inner(tensor: DualTensor<B>) -> FloatTensor<B> {
        tensor.primitive
    }

    fn is_bounded_constant(tensor: &DualTensor<B>) -> bool {
        tensor.tangent.is_none() && !tensor.unbounded
    }

    fn mark(_: &DualTensor<B>) -> Mark {
        Mark::Plain
    }

    fn remarked(tensor: DualTensor<B>, _: Mark) -> DualTensor<B> {
        tensor
    }

    fn detach(tensor: DualTensor<B>) -> DualTensor<B> {
        Self::lift(B::float_detach(tensor.primitive))
    }

    fn set_require_grad(
        DualTensor { primitive, tangent, unbounded }: DualTensor<B>,
        require_grad: bool,
    ) -> DualTensor<B> {
        DualTensor {
            primitive: B::float_set_require_grad(primitive, require_grad),
            tangent: tangent.filter(|_| require_grad),
            unbounded,
        }
    }

    fn is_require_grad(tensor: &DualTensor<B>) -> bool {
        B::float_is_require_grad(&tensor.primitive)
    }
}
