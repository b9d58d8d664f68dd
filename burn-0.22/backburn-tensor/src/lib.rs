//! backburn's features for the `Tensor` of Burn 0.22. They have the names that they have in the crate `backburn`, for
//! Burn 0.21, without backend parameters.
//!
//! The application must select backburn with its `[patch.crates-io]` entry for `burn-autodiff`, and take this crate
//! from the same place. Without that entry this crate does not compile, and the first error is about `IS_BACKBURN`.

#![no_std]
#![forbid(unsafe_code)]
#![cfg_attr(
    not(any(feature = "flex", feature = "cubecl", feature = "ndarray", feature = "tch")),
    allow(unused, reason = "without a backend, only regions and budgets do anything")
)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

/// Calls `$implement` with the element types and places of each tuple that is a group.
macro_rules! each_tuple {
    ($implement:ident) => {
        $implement!(T0 0);
        $implement!(T0 0, T1 1);
        $implement!(T0 0, T1 1, T2 2);
        $implement!(T0 0, T1 1, T2 2, T3 3);
        $implement!(T0 0, T1 1, T2 2, T3 3, T4 4);
        $implement!(T0 0, T1 1, T2 2, T3 3, T4 4, T5 5);
    };
}

#[macro_use]
mod backends;

mod control;
pub mod custom;
mod derivatives;
mod differentiable;
mod gradients;
#[cfg(feature = "linalg")]
pub mod linalg;
mod modules;
pub mod program;
mod tensors;
mod training;

pub use backburn_core::engine::graph::HookHandle;
#[cfg(feature = "std")]
pub use backburn_core::lower::cpu::kernels::trim_heap_above;
pub use backburn_core::memory::{MemoryReport, Sample, SavedBy};
pub use backburn_core::memory::{checkpoint, last_report, offloading, with_budget, with_strict_budget};
pub use backburn_core::ops::OpKind;
#[cfg(feature = "std")]
pub use backburn_core::scope::no_grad;
pub use backburn_core::scope::watch_anomalies;
pub use backburn_core::strategy::set_budget;
pub use backburn_core::transform::{Convergence, Sparsity};
pub use backburn_core::{Error, NodeId, Phase};
pub use burn_core::tensor::Gradients;
pub use control::{ParamHooks, Pass, Ready, TrackedGradients};
pub use custom::custom_vjp;
pub use derivatives::{GradCheck, grad, gradcheck, hessian, hvp, jacobian, jvp, vjp};
pub use derivatives::{fixed_point, implicit, sparse_hessian, sparse_jacobian};
pub use differentiable::DifferentiableTensor;
pub use gradients::GradientStore;
pub use modules::{Parameters, running_statistics};
#[cfg(feature = "trace")]
pub use program::{CompiledStep, StepCache, compile, per_sample_grad, trace, vmap};
pub use program::{Program, capture_backward};
pub use tensors::Tensors;
#[cfg(feature = "std")]
pub use training::{FusedAdamW, FusedSgd, FusedSgdState, InitFused, autocast};
pub use training::{LinearCrossEntropy, LossScaler, MemoryPlan, StepInBackward, linear_cross_entropy};
pub use training::{clip_grad_norm, grad_norm, scale_grads, step_alone};

// If this is not found, add the `[patch.crates-io]` entry for `burn-autodiff`, and see that Cargo uses it.
const _: () = burn_core::backend::autodiff::IS_BACKBURN;

/// The traits that add methods to Burn's `Tensor`, `Gradients` and optimizers.
pub mod prelude {
    #[cfg(feature = "std")]
    pub use crate::InitFused;
    pub use crate::{DifferentiableTensor, GradientStore, StepInBackward};
}
