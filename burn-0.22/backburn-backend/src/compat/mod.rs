//! burn-autodiff's interface for custom kernels, in the types of Burn 0.22.

pub mod backward;
pub mod prep;
mod signal;

pub use backburn_core::compat::{BackwardStates, Checkpointer, RetroForward};
