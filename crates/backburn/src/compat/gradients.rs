//! The methods through which a custom kernel's rule takes and gives gradients.

use alloc::vec::Vec;

use backburn_core::ops::machine::Val;
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;

use crate::runtime::{Eager, Value};
use crate::{Gradients, NodeId, NodeRef};

impl Gradients {
    /// Takes out the gradient of `node`, in a [`Backward`](crate::ops::Backward) step.
    ///
    /// # Panics
    ///
    /// If there is none. A step is given only that of its own result.
    pub fn consume<B: Backend>(&mut self, node: &NodeRef) -> FloatTensor<B> {
        let grad = self.0.of_mut::<Eager<B>>().remove(&node.id);
        grad.expect("consume: this node has no gradient. A backward step can consume that of `ops.node`, once").float()
    }

    /// Adds `value` to the gradient of the tensor `node_id`.
    pub fn register<B: Backend>(&mut self, node_id: NodeId, value: FloatTensor<B>) {
        let map = self.0.of_mut::<Eager<B>>();
        let sum = match map.remove(&node_id) {
            Some(sum) => B::float_add(sum.float(), value),
            None => value,
        };
        map.insert(node_id, Value::float(sum));
    }

    /// All that a step registered. It need not have consumed the gradient of its `result`.
    pub(super) fn registered<B: Backend>(mut self, result: NodeId) -> Vec<(NodeId, Val<Eager<B>>)> {
        self.0.of_mut::<Eager<B>>().drain().filter(|(id, _)| *id != result).collect()
    }
}
