//! The container that a backward pass returns.

use core::fmt;

use backburn_core::engine::backward::GradientMaps;
use backburn_core::ops::machine::Val;
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, TensorMetadata};

use crate::runtime::{Eager, Value};
use crate::{AutodiffTensor, NodeId, NodeRef};

/// The gradients of the leaves that a backward pass reached. It is one type for all backends.
///
/// Read it with `Tensor::grad`, or hand it to `GradientsParams::from_grads`.
#[derive(Default)]
pub struct Gradients(pub(crate) GradientMaps);

impl Gradients {
    /// Takes out the gradient of `node`, in a [`Backward`](crate::ops::Backward) step.
    ///
    /// # Panics
    ///
    /// If there is none. A step is given only that of its own result.
    pub fn consume<B: Backend>(&mut self, node: &NodeRef) -> FloatTensor<B> {
        self.0.consume::<Eager<B>>(node.id).float()
    }

    /// Adds `value` to the gradient of the tensor `node_id`.
    pub fn register<B: Backend>(&mut self, node_id: NodeId, value: FloatTensor<B>) {
        self.0.register(node_id, Value::<B>::float(value));
    }

    pub(crate) fn get<B: Backend>(&self, tensor: &AutodiffTensor<B>) -> Option<FloatTensor<B>> {
        self.0.get::<Eager<B>>(&tensor.node).map(Val::for_users)
    }

    pub(crate) fn remove<B: Backend>(&mut self, tensor: &AutodiffTensor<B>) -> Option<FloatTensor<B>> {
        self.0.remove::<Eager<B>>(&tensor.node).map(Val::for_users)
    }

    pub(crate) fn replace<B: Backend>(&mut self, tensor: &AutodiffTensor<B>, grad: FloatTensor<B>) {
        self.0.replace(&tensor.node, &tensor.shape(), Value::<B>::float(grad));
    }
}

impl fmt::Debug for Gradients {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gradients").finish_non_exhaustive()
    }
}
