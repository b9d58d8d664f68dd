//! A decorator that makes any Burn backend differentiable.
//!
//! [`Autodiff<B, S>`](Autodiff) records the forward pass on the backend `B`, lets the strategy `S` choose which
//! values to keep, and replays the steps backward. It takes the place of `burn::backend::Autodiff`.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod backend;
mod differentiable;
mod gradients;
mod kernels;
mod tensor;

pub use backburn_core::Error;
pub use backburn_core::graph::{NodeId, NodeRef};
pub use backburn_core::memory::{MemoryReport, Phase, Sample, SavedBy};
pub use backburn_core::memory::{checkpoint, last_report, set_budget, with_budget, with_strict_budget};
pub use backburn_core::ops::OpKind;
pub use backend::Autodiff;
pub use checkpoint::strategy::{BalancedCheckpointing, Budget, CheckpointStrategy, NoCheckpointing};
pub use differentiable::{Differentiable, DifferentiableTensor};
pub use gradients::Gradients;
pub use tensor::AutodiffTensor;

/// Trading time for memory.
pub mod checkpoint {
    /// Which forward values are kept for the backward pass, and which are computed again.
    pub mod strategy {
        pub use backburn_core::ops::OpKind;
        pub use backburn_core::strategy::{
            BalancedCheckpointing, Budget, Candidate, CheckpointStrategy, Cost, NoCheckpointing,
        };
    }
}

/// The traits that add methods to Burn's `Tensor`.
pub mod prelude {
    pub use crate::{Differentiable, DifferentiableTensor};
}
