//! What backburn offers beyond Burn's `AutodiffBackend`.

use backburn_core::backward::backward;
use burn_backend::tensor::FloatTensor;
use burn_backend::{AutodiffBackend, Backend};
use burn_tensor::Tensor;

use crate::{Autodiff, CheckpointStrategy, Error, Gradients};

mod sealed {
    pub trait Sealed {}
}

/// The one bound that generic training code needs. Every [`Autodiff`] has it, and no other type can.
pub trait Differentiable: AutodiffBackend<Gradients = Gradients> + sealed::Sealed {
    /// [`DifferentiableTensor::try_backward`], on a primitive.
    fn try_backward(root: FloatTensor<Self>) -> Result<Gradients, Error>;
}

impl<B: Backend, S: CheckpointStrategy> sealed::Sealed for Autodiff<B, S> {}

impl<B: Backend, S: CheckpointStrategy> Differentiable for Autodiff<B, S> {
    fn try_backward(root: FloatTensor<Self>) -> Result<Gradients, Error> {
        backward(root.into_tracked()).map(Gradients::new)
    }
}

/// Methods of the float tensors of a [`Differentiable`] backend.
pub trait DifferentiableTensor<A: Differentiable, const D: usize>: sealed::Sealed {
    /// Like `backward`, but gives the error with which that would panic.
    ///
    /// # Errors
    ///
    /// If this tensor is not tracked, or an earlier pass consumed part of its graph. Nothing is changed then.
    fn try_backward(&self) -> Result<Gradients, Error>;
}

impl<A: Differentiable, const D: usize> sealed::Sealed for Tensor<A, D> {}

impl<A: Differentiable, const D: usize> DifferentiableTensor<A, D> for Tensor<A, D> {
    fn try_backward(&self) -> Result<Gradients, Error> {
        A::try_backward(self.clone().into_primitive().tensor())
    }
}
