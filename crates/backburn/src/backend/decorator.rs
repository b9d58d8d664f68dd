//! What the method tables need of a decorator, so that one table serves them all.

use backburn_core::engine::graph::{Mark, Recording, Tracked};
use backburn_core::ops::Silu;
use backburn_core::ops::machine::{Machine, Signature, Val};
use backburn_core::scope;
use burn_backend::ops::IntTensorOps;
use burn_backend::tensor::{FloatTensor, IntTensor};
use burn_backend::{Backend, BackendTypes, IntDType, TensorMetadata};

use crate::kernels::{Eager, Unwrap, Value, is_traced};
use crate::{Autodiff, AutodiffTensor, CheckpointStrategy};

/// A decorator's float tensor.
pub(super) type Own<D> = <D as BackendTypes>::FloatTensorPrimitive;
/// A value on a decorator's machine.
pub(super) type Live<D> = Val<<D as Decorator>::Machine>;

pub(super) trait Decorator: BackendTypes {
    type Inner: Backend;
    type Machine: Machine;

    fn live(tensor: Own<Self>) -> Live<Self>;
    fn tensor(value: Live<Self>) -> Own<Self>;

    /// An operand that can have no derivative, and a result that has none.
    fn fixed(value: Val<Eager<Self::Inner>>) -> Live<Self>;
    fn bare(value: Live<Self>) -> Val<Eager<Self::Inner>>;

    /// A tensor without a derivative, of which `mark` is known.
    fn marked(primitive: FloatTensor<Self::Inner>, mark: Mark) -> Own<Self>;
    fn inner(tensor: Own<Self>) -> FloatTensor<Self::Inner>;

    /// Whether a tensor has no derivative, and no op that makes infinities took part in it.
    fn is_bounded_constant(tensor: &Own<Self>) -> bool;

    /// What is known of a tensor, and the result of rearranging it with that knowledge.
    fn mark(tensor: &Own<Self>) -> Mark;
    fn remarked(tensor: Own<Self>, mark: Mark) -> Own<Self>;

    fn detach(tensor: Own<Self>) -> Own<Self>;
    fn set_require_grad(tensor: Own<Self>, require_grad: bool) -> Own<Self>;
    fn is_require_grad(tensor: &Own<Self>) -> bool;

    #[inline]
    fn lift(primitive: FloatTensor<Self::Inner>) -> Own<Self> {
        Self::marked(primitive, Mark::Plain)
    }

    only_in_0_21! {
        /// Whether [`product`](Self::product) takes `gate` for the sigmoid of `x`.
        #[inline]
        fn is_gate(_gate: &Own<Self>, _x: &Own<Self>) -> bool {
            false
        }
    }

    #[inline]
    fn product(a: Live<Self>, b: Live<Self>) -> Live<Self> {
        a * b
    }

    fn indices(value: Live<Self>) -> IntTensor<Self::Inner> {
        Self::bare(value).int()
    }

    /// The two results of an op that picks values, with the positions in the type that was asked for.
    fn picked([values, indices]: [Live<Self>; 2], dtype: IntDType) -> (Own<Self>, IntTensor<Self::Inner>) {
        let indices = Self::indices(indices);
        (
            Self::tensor(values),
            if indices.dtype() == dtype.into() { indices } else { Self::Inner::int_cast(indices, dtype) },
        )
    }

    /// The first result of an op that picks values.
    fn values([values, _]: [Live<Self>; 2]) -> Live<Self> {
        values
    }
}

impl<B: Backend, S: CheckpointStrategy> Decorator for Autodiff<B, S> {
    type Inner = B;
    type Machine = Recording<Eager<B>, S>;

    #[inline]
    fn live(tensor: AutodiffTensor<B>) -> Live<Self> {
        Val(tensor.into_tracked())
    }

    #[inline]
    fn tensor(value: Live<Self>) -> AutodiffTensor<B> {
        AutodiffTensor::from_tracked(value.0)
    }

    fn fixed(value: Val<Eager<B>>) -> Live<Self> {
        Val(Tracked::anonymous(value))
    }

    fn bare(value: Live<Self>) -> Val<Eager<B>> {
        value.0.value
    }

    #[inline]
    fn marked(primitive: FloatTensor<B>, mark: Mark) -> AutodiffTensor<B> {
        AutodiffTensor::from_tracked(Tracked::marked(Value::float(primitive), mark))
    }

    #[inline]
    fn inner(tensor: AutodiffTensor<B>) -> FloatTensor<B> {
        tensor.primitive
    }

    #[inline]
    fn is_bounded_constant(tensor: &AutodiffTensor<B>) -> bool {
        !tensor.is_tracked() && !tensor.node.is_unbounded()
    }

    #[inline]
    fn mark(tensor: &AutodiffTensor<B>) -> Mark {
        tensor.node.mark()
    }

    #[inline]
    fn remarked(mut tensor: AutodiffTensor<B>, mark: Mark) -> AutodiffTensor<B> {
        tensor.node.set_mark(mark);
        tensor
    }

    only_in_0_21! {
        #[inline]
        fn is_gate(gate: &AutodiffTensor<B>, x: &AutodiffTensor<B>) -> bool {
            gate.dtype() != x.dtype() && gate.node.is_only_sigmoid_of(&x.node)
        }
    }

    #[inline]
    fn product(a: Live<Self>, mut b: Live<Self>) -> Live<Self> {
        if b.0.dissolve_sigmoid_of(&a.0) { Silu.of([a, b]) } else { a * b }
    }

    /// A program that is being traced must hold the cut too, since it can be differentiated later.
    fn detach(mut tensor: AutodiffTensor<B>) -> AutodiffTensor<B> {
        if is_traced::<B>() {
            tensor.primitive = B::float_detach(tensor.primitive);
        }
        AutodiffTensor::from_tracked(tensor.into_tracked().detached())
    }

    /// Under `no_grad`, which holds for every level of nested decorators, freezing reaches every level too.
    fn set_require_grad(mut tensor: AutodiffTensor<B>, require_grad: bool) -> AutodiffTensor<B> {
        if require_grad {
            return AutodiffTensor::from_tracked(tensor.into_tracked().into_leaf());
        }
        if scope::is_paused() || is_traced::<B>() {
            tensor.primitive = B::float_set_require_grad(tensor.primitive, false);
        }
        AutodiffTensor::from_tracked(tensor.into_tracked().frozen())
    }

    fn is_require_grad(tensor: &AutodiffTensor<B>) -> bool {
        tensor.node.is_leaf()
    }
}
