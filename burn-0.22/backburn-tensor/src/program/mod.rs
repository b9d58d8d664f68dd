//! Computations as values, which can be inspected, run, transformed, batched and stored.
//!
//! With the feature `trace`, `trace` and `Tracer` capture a function or a whole step. [`capture_backward`] takes the
//! backward pass of a graph that has run.

#[cfg(feature = "trace")]
mod compiled;
mod eval;
mod feeds;
mod groups;
mod named;
mod outputs;
#[cfg(feature = "trace")]
mod per_sample;
#[path = "../../../../crates/backburn/src/program/portable.rs"]
mod portable;
#[cfg(feature = "trace")]
mod stage;
#[cfg(feature = "serde")]
#[path = "../../../../crates/backburn/src/program/store.rs"]
mod store;
#[cfg(feature = "trace")]
mod tracer;
#[cfg(feature = "trace")]
mod twin;

pub use backburn_core::meta::DType as ElementType;
pub use backburn_core::program::{Inference, ProgramError};
#[cfg(feature = "linalg")]
pub(crate) use eval::evaluating;
pub use feeds::{Feeds, capture_backward};
pub use groups::{Group, Shared};
pub use outputs::Outputs;
pub use portable::Program;
#[cfg(feature = "trace")]
pub use {
    backburn_core::program::compile::{Plan, Rewrite},
    backburn_core::transform::StepCache,
    compiled::{CompiledStep, StepSource, Stored, Twin, compile},
    per_sample::{PerSampleGrad, PerSampleGradients, per_sample_grad, vmap},
    tracer::{Tracer, trace},
};
