//! [`Autodiff`] as a decorator: its floats have a history, and all else is the inner backend's own.

use backburn_core::decorator::Decorator;
use backburn_core::engine::graph::{Mark, Provenance, Recording, Tracked};
use backburn_core::ops::Silu;
use backburn_core::ops::machine::{Fixed, Signature, Val};
use backburn_core::scope::autocast;
use burn_backend::tensor::{BoolTensor, FloatTensor, IntTensor};
use burn_backend::{Backend, TensorMetadata};

use crate::runtime::{Concrete, Eager, Value};
use crate::{Autodiff, AutodiffTensor, CheckpointStrategy};

impl<B: Backend, S: CheckpointStrategy> Autodiff<B, S> {
    /// An operand that can have no derivative.
    pub(super) fn fixed(value: Concrete<B>) -> Val<Recording<Eager<B>, S>> {
        Val(Tracked::anonymous(value))
    }

    #[inline]
    pub(super) fn lift(primitive: FloatTensor<B>) -> AutodiffTensor<B> {
        Self::receive(primitive, Provenance::New).cut_if_paused()
    }

    #[inline]
    pub(crate) fn receive(primitive: FloatTensor<B>, from: Provenance) -> AutodiffTensor<B> {
        AutodiffTensor::from_tracked(Recording::<_, S>::receive(Value::float(primitive), from))
    }

    /// The constant or the draw that `op` makes on `device`, of which `mark` is known.
    pub(super) fn source<O>(op: O, device: &B::Device, mark: Mark) -> AutodiffTensor<B>
    where
        O: Signature<Args = Fixed<1>, Outputs = Fixed<1>>,
    {
        let [mut made] = op.apply([Self::fixed(Value::on(device.clone()))].into_iter());
        made.0.node.set_mark(mark);
        Self::into_float(made)
    }

    #[inline(always)]
    pub(super) fn are_bare<const N: usize>(tensors: [&AutodiffTensor<B>; N]) -> bool {
        let dtype = tensors[0].dtype();
        tensors.iter().all(|x| x.node.is_bounded_constant() && x.dtype() == dtype)
            && autocast::current().is_none()
            && Recording::<Eager<B>, S>::ignores_constants()
    }

    #[inline(always)]
    pub(super) fn into_bare(tensor: AutodiffTensor<B>) -> Concrete<B> {
        Value::float(tensor.primitive)
    }

    #[inline(always)]
    pub(super) fn from_bare(value: Concrete<B>) -> AutodiffTensor<B> {
        AutodiffTensor::new(value.float()).cut_if_paused()
    }
}

impl<B: Backend, S: CheckpointStrategy> Decorator for Autodiff<B, S> {
    type Machine = Recording<Eager<B>, S>;
    type Float = AutodiffTensor<B>;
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

    #[inline(always)]
    fn from_float(tensor: AutodiffTensor<B>) -> Val<Self::Machine> {
        Val(tensor.into_tracked())
    }

    #[inline(always)]
    fn into_float(value: Val<Self::Machine>) -> AutodiffTensor<B> {
        AutodiffTensor::from_tracked(value.0).cut_if_paused()
    }

    #[inline]
    fn product(a: Val<Self::Machine>, mut b: Val<Self::Machine>) -> Val<Self::Machine> {
        if b.0.dissolve_sigmoid_of(&a.0) { Silu.of([a, b]) } else { a * b }
    }
}
