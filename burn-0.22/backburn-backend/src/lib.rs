//! backburn for Burn 0.22.
//!
//! An application selects it with one `[patch.crates-io]` entry for `burn-autodiff`, and goes on using `Tensor` and
//! `Device::autodiff`. `backburn-tensor` adds all that goes beyond that. Code that names [`Autodiff`] finds this
//! crate at `burn::backend::autodiff`.

#![no_std]
#![deny(unsafe_code)]
#![cfg_attr(not(feature = "std"), forbid(unsafe_code))]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

#[macro_use]
mod backend;

#[cfg(feature = "trace")]
mod capture;
mod compat;
mod courier;
#[doc(hidden)]
pub mod engine;
mod gradients;
#[cfg(feature = "std")]
mod reduction;
mod runtime;
mod strategy;
mod tensor;
mod transfer;

use backburn_core::engine::graph::NodeRef;
pub use backburn_core::{NodeId, retro_binary, retro_unary, retro_unary_scalar};
pub use backend::Autodiff;
use checkpoint::strategy::{CheckpointStrategy, NoCheckpointing};

pub use gradients::Gradients;
pub use runtime::BackendFamily;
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
    pub use crate::compat::backward::{Backward, Ops, binary, broadcast_shape, unary};
    pub use crate::compat::prep::{
        ComputePropertyDone, Init, MemoryBound, MemoryBoundRetroForward, OpsKind, OpsPrep, Tracked, UnTracked,
    };
    pub use crate::transfer::DifferentiableTransfer;

    /// A tensor's place in the graph, which keeps its history alive.
    pub type NodeGuard = crate::NodeRef;
}

/// The gradients of a backward pass, at burn-autodiff's path.
pub mod grads {
    pub use crate::Gradients;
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
        pub use backburn_core::strategy::CheckpointStrategy;

        pub use crate::strategy::{BalancedCheckpointing, NoCheckpointing};
    }
}
