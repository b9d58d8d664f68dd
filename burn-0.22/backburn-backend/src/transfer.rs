//! One graph on several backends.

use core::fmt::Debug;

use backburn_core::ops::machine::Val;
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, TensorMetadata};

use crate::runtime::{Eager, Value};
use crate::{Autodiff, AutodiffTensor, CheckpointStrategy};

/// A way for floats from the backend `Src` to `Dst`, and for their gradients back. Both keep shape and type.
pub trait DifferentiableTransfer<Src: Backend, Dst: Backend>: Send + Debug + 'static {
    /// Moves values to `device`.
    fn forward(tensor: FloatTensor<Src>, device: &Dst::Device) -> FloatTensor<Dst>;

    /// Moves their gradient to the `device` that they came from.
    fn backward(tensor: FloatTensor<Dst>, device: &Src::Device) -> FloatTensor<Src>;
}

impl<Src: Backend, S: CheckpointStrategy> Autodiff<Src, S> {
    /// Moves `tensor` to a device of another backend, with its history. `Tensor::to_device` calls this.
    ///
    /// The move is never replayed, and has first derivatives only.
    pub fn to_backend<Dst: Backend, Way: DifferentiableTransfer<Src, Dst>>(
        tensor: AutodiffTensor<Src>,
        device: &Dst::Device,
    ) -> AutodiffTensor<Dst> {
        let home = tensor.device();
        let there = |value: Val<Eager<Src>>| Value::float(Way::forward(value.for_users(), device));
        let back = move |grad: Val<Eager<Dst>>| Value::float(Way::backward(grad.for_users(), &home));
        AutodiffTensor::from_tracked(tensor.into_tracked().cross("to_backend", there, back))
    }
}
