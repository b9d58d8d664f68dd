//! backburn for Burn 0.22, under the name by which Burn asks for its autodiff.
//!
//! An application selects it with one `[patch.crates-io]` entry, and goes on using `Tensor` and `Device::autodiff`.
//! `backburn-tensor` adds regions, budgets and passes. Code that names [`Autodiff`] finds this crate at
//! `burn::backend::autodiff`.
//!
//! The modules with a `#[path]` are those of the `backburn` crate. They reach what differs through `release`.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

#[macro_use]
mod release;

mod backend;
#[path = "../../../crates/backburn/src/compat/mod.rs"]
mod compat;
#[doc(hidden)]
pub mod engine;
#[path = "../../../crates/backburn/src/gradients.rs"]
#[expect(dead_code, reason = "it also serves the passes of Burn 0.21")]
mod gradients;
#[path = "../../../crates/backburn/src/kernels/mod.rs"]
mod kernels;
mod tensor;
mod transfer;

pub use backburn_core::NodeId;
use backburn_core::engine::graph::NodeRef;
pub use backend::Autodiff;
use checkpoint::strategy::{CheckpointStrategy, NoCheckpointing};
pub use compat::grads;
pub use gradients::Gradients;
pub use tensor::AutodiffTensor;

/// Makes sure of the patch, of which Cargo only warns if it is unused. Without it, this line does not compile:
///
/// ```ignore
/// const _: () = burn::backend::autodiff::IS_BACKBURN;
/// ```
pub const IS_BACKBURN: () = ();

/// Custom kernels and transfers, as Burn's own crates and its extensions write them.
///
/// A [`Backward`](ops::Backward) op runs backward once: a second pass through it is an error, and so are higher
/// derivatives.
pub mod ops {
    pub use crate::compat::ops::*;
    pub use crate::transfer::DifferentiableTransfer;

    /// A tensor's place in the graph, which keeps its history alive.
    pub type NodeGuard = crate::NodeRef;
}

/// Trading time for memory.
pub mod checkpoint {
    /// The saved values of a [custom kernel](crate::ops), in its backward step.
    pub mod base {
        pub use crate::compat::Checkpointer;
    }

    /// Computing the result of a [custom kernel](crate::ops) again.
    pub mod retro_forward {
        pub use crate::compat::RetroForward;
    }

    /// What a [custom kernel](crate::ops) computes its result again from.
    pub mod state {
        pub use crate::compat::BackwardStates;
    }

    /// Which forward values are kept. `Device::gradient_checkpointing` chooses the balanced strategy.
    pub mod strategy {
        pub use backburn_core::strategy::{BalancedCheckpointing, CheckpointStrategy, NoCheckpointing};
    }
}
