//! burn-autodiff's interface for custom kernels, on top of custom ops.
//!
//! The crate root exports these items at the paths that burn-autodiff has them at.

mod backward;

mod prep;

pub use backburn_core::compat::{BackwardStates, Checkpointer, RetroForward};

/// Custom kernels as burn-autodiff has them written. New code is better served by [`custom`](crate::custom).
///
/// Such an op runs backward once: a second pass through it is an error, and so are higher derivatives and forward mode.
pub mod ops {
    pub use super::backward::{Backward, Ops, binary, broadcast_shape, unary};
    pub use super::prep::{
        ComputePropertyDone, Init, MemoryBound, MemoryBoundRetroForward, OpsKind, OpsPrep, Tracked, UnTracked,
    };
}

/// The gradients of a backward pass, at burn-autodiff's path.
pub mod grads {
    pub use crate::Gradients;
}
