//! Computations as values, which can be inspected, run, transformed, batched and stored.
//!
//! [`trace`] and [`Tracer`] capture a function or a whole step, and [`capture_backward`] the backward pass of a graph
//! that has run. Tracing needs `std`.

mod captured;
#[cfg(feature = "cpu")]
mod compiled;
mod eval;
mod feeds;
mod groups;
mod literals;
mod named;
mod outputs;
#[cfg(feature = "std")]
mod per_sample;
mod portable;
#[cfg(feature = "serde")]
mod store;
#[cfg(feature = "std")]
mod trace;
#[cfg(feature = "std")]
mod tracer;
#[cfg(feature = "std")]
mod vmap;

pub use backburn_core::meta::DType as ElementType;
pub use backburn_core::program::{Inference, ProgramError};
pub use captured::capture_backward;
pub use feeds::Feeds;
pub use groups::{Group, Kind, Shared};
pub use outputs::{Outputs, Over};
pub use portable::Program;
#[cfg(feature = "std")]
pub(crate) use trace::{note_hook, with_custom_rule};
#[cfg(feature = "cpu")]
pub use {
    backburn_core::program::compile::{Plan, Rewrite},
    backburn_core::transform::StepCache,
    compiled::{CompiledStep, StepSource, Stored, Twin, compile},
};
#[cfg(feature = "std")]
pub use {
    per_sample::{PerSampleGrad, PerSampleGradients, per_sample_grad},
    trace::{Trace, TracedTensor},
    tracer::{Traceable, Tracer, trace},
    vmap::vmap,
};
