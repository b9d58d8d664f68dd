//! A decorator that makes any Burn backend differentiable.
//!
//! [`Autodiff<B, S>`](Autodiff) records the forward pass on the backend `B`, lets the strategy `S` choose which
//! values to keep, and replays the steps backward. It takes the place of `burn::backend::Autodiff`.
//!
//! # Memory
//!
//! [`checkpoint()`] recomputes one part of a model. [`with_budget`] recomputes whatever it must to fit a size, and
//! [`with_strict_budget`] gives an error if it cannot.
//!
//! ```
//! # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
//! let x = Vector::ones([4096], &Default::default()).require_grad();
//! let block = |x: Vector| backburn::checkpoint(|| x.sin().sin());
//! let step = || (0..64).fold(x.clone(), |x, _| block(x)).sum().backward();
//!
//! let (grads, report) = backburn::with_budget(256 << 10, step);
//! assert!(x.grad(&grads).is_some() && report.peak_bytes() <= 256 << 10);
//! assert!(backburn::with_strict_budget(1024, step).is_err());
//! ```
//!
//! # Recording
//!
//! `no_grad` makes constants of its results, and [`watch_anomalies`] lets a pass name the op that made a NaN.
//!
//! ```
//! # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
//! use backburn::{Error, OpKind, prelude::*};
//!
//! let x = Vector::from([-3.0]).require_grad();
//! let y = backburn::no_grad(|| x.clone().square()) * x.clone();
//! assert_eq!(x.grad(&y.backward()).unwrap().into_scalar(), 9.0);
//!
//! let loss = backburn::watch_anomalies(|| x.sqrt().sum());
//! assert!(matches!(loss.pass().detect_anomalies().run(), Err(Error::Anomaly { op: OpKind::Sqrt, .. })));
//! ```

#![no_std]
#![deny(unsafe_code)]
#![cfg_attr(not(any(feature = "cpu", feature = "distributed")), forbid(unsafe_code))]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

#[macro_use]
mod backend;

mod compat;
mod control;
pub mod custom;
mod derivatives;
mod differentiable;
#[cfg(feature = "distributed")]
mod distributed;
mod forward;
mod gradients;
#[cfg(feature = "linalg")]
pub mod linalg;
mod modules;
pub mod program;
mod runtime;
mod tensor;
mod tensors;
mod training;

pub use backburn_core::engine::graph::{HookHandle, NodeRef};
#[cfg(feature = "cpu")]
pub use backburn_core::lower::cpu::kernels::trim_heap_above;
pub use backburn_core::memory::{MemoryReport, Sample, SavedBy};
pub use backburn_core::memory::{checkpoint, last_report, offloading, with_budget, with_strict_budget};
pub use backburn_core::ops::OpKind;
#[cfg(feature = "std")]
pub use backburn_core::scope::no_grad;
pub use backburn_core::scope::watch_anomalies;
pub use backburn_core::strategy::set_budget;
pub use backburn_core::transform::{Convergence, Sparsity};
pub use backburn_core::{Error, NodeId, Phase, retro_binary, retro_unary, retro_unary_scalar};
pub use backend::Autodiff;
pub use checkpoint::strategy::{BalancedCheckpointing, Budget, CheckpointStrategy, NoCheckpointing};
pub use compat::{grads, ops};
pub use control::{ParamHooks, Pass, Ready, TrackedGradients};
#[cfg(feature = "std")]
pub use custom::custom_vjp;
pub use derivatives::{GradCheck, grad, gradcheck, hessian, hvp, jacobian, jvp, vjp};
pub use derivatives::{fixed_point, implicit, sparse_hessian, sparse_jacobian};
pub use differentiable::{Differentiable, DifferentiableTensor};
pub use forward::{DualTensor, Forward};
pub use gradients::Gradients;
pub use modules::Parameters;
#[cfg(feature = "cpu")]
pub use program::{CompiledStep, StepCache, compile};
pub use program::{Program, capture_backward};
#[cfg(feature = "std")]
pub use program::{Trace, per_sample_grad, trace, vmap};
pub use runtime::BackendFamily;
pub use tensor::AutodiffTensor;
pub use tensors::Tensors;
#[cfg(feature = "std")]
pub use training::autocast;
#[cfg(feature = "cpu")]
pub use training::{FusedAdamW, FusedSgd, FusedSgdState, InitFused};
pub use training::{LinearCrossEntropy, LossScaler, MemoryPlan, StepInBackward, linear_cross_entropy};
pub use training::{clip_grad_norm, grad_norm, scale_grads};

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

    /// Which forward values are kept for the backward pass, and which are computed again.
    pub mod strategy {
        pub use backburn_core::ops::OpKind;
        pub use backburn_core::strategy::{
            BalancedCheckpointing, Budget, Candidate, CheckpointStrategy, Cost, NoCheckpointing,
        };
    }
}

/// The traits that add methods to Burn's `Tensor` and optimizers.
pub mod prelude {
    #[cfg(feature = "cpu")]
    pub use crate::InitFused;
    pub use crate::{Differentiable, DifferentiableTensor, StepInBackward};
}
