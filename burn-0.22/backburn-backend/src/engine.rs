//! What `backburn-tensor` builds on. It is no stable interface.

pub use backburn_core::engine::backward;
use backburn_core::engine::backward::GradientMaps;
use backburn_core::engine::graph::Tracked;
pub use backburn_core::{Error, Phase, errors, memory, ops, scope};
use burn_backend::Backend;

pub use crate::runtime::Eager;
use crate::{AutodiffTensor, Gradients};

/// A tensor as the core knows it.
pub fn tracked<B: Backend>(tensor: AutodiffTensor<B>) -> Tracked<Eager<B>> {
    tensor.into_tracked()
}

/// The inverse of [`tracked`], for a tensor that goes to the user.
pub fn tensor<B: Backend>(tracked: Tracked<Eager<B>>) -> AutodiffTensor<B> {
    AutodiffTensor::for_users(tracked)
}

/// The result of a pass as Burn knows it.
pub fn gradients(maps: GradientMaps) -> Gradients {
    Gradients(maps)
}
