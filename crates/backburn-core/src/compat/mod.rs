//! What burn-autodiff's interface for custom kernels does, on top of custom ops. An adapter gives it Burn's types.

mod call;
mod fourier;
mod states;

use alloc::vec::Vec;

pub use call::{Edges, KernelCall, KernelRule};
pub use fourier::Fourier;
pub use states::{BackwardStates, Checkpointer, RetroForward};

use crate::NodeId;
use crate::engine::backward::GradientMaps;
use crate::ops::machine::{Machine, Val};

impl GradientMaps {
    /// Takes out the gradient of `id`, for a custom kernel's rule.
    ///
    /// # Panics
    ///
    /// If there is none.
    pub fn consume<M: Machine>(&mut self, id: NodeId) -> Val<M> {
        let gradient = self.of_mut::<M>().remove(&id);
        gradient.expect("consume: this node has no gradient. A backward step can consume that of `ops.node`, once")
    }

    /// Adds `term` to the gradient of `id`, for a custom kernel's rule.
    pub fn register<M: Machine>(&mut self, id: NodeId, term: Val<M>) {
        let map = self.of_mut::<M>();
        let sum = match map.remove(&id) {
            Some(sum) => sum + term,
            None => term,
        };
        map.insert(id, sum);
    }

    /// All that a rule registered. It need not have consumed the gradient of its `result`.
    fn registered<M: Machine>(mut self, result: NodeId) -> Vec<(NodeId, Val<M>)> {
        self.of_mut::<M>().drain().filter(|(id, _)| *id != result).collect()
    }
}

/// Undoes a broadcast from `shape` by summing `grad`.
///
/// # Panics
///
/// If `shape` does not broadcast to that of `grad`.
pub fn broadcast_shape<M: Machine>(grad: Val<M>, shape: &[usize]) -> Val<M> {
    let whole = grad.shape();
    assert!(
        whole.len() == shape.len() && whole.iter().zip(shape).all(|(whole, &len)| len == *whole || len == 1),
        "broadcast_shape: {shape:?} does not broadcast to {whole:?}. Give the shape that the input had in the forward \
         pass",
    );
    grad.sum_to(&shape.into())
}
