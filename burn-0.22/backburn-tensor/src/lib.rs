//! Regions, budgets, passes and higher derivatives for the `Tensor` of Burn 0.22, when it runs on backburn.
//!
//! The application must select backburn with its `[patch.crates-io]` entry for `burn-autodiff`. Without that entry this
//! crate does not compile, and the first error is about `IS_BACKBURN`.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod backends;
mod gradients;
mod pass;

// If this is not found, add the `[patch.crates-io]` entry for `burn-autodiff`, and see that Cargo uses it.
use burn_core::backend::autodiff::{IS_BACKBURN, engine};
pub use engine::Error;
pub use engine::Phase;
pub use engine::memory::{MemoryReport, Sample, SavedBy, checkpoint, offloading, with_budget, with_strict_budget};
pub use engine::ops::OpKind;
#[cfg(feature = "std")]
pub use engine::scope::no_grad;
pub use engine::scope::watch_anomalies;
pub use gradients::{Gradients, TrackedGradients};
pub use pass::{DifferentiableTensor, Pass, grad};

const _: () = IS_BACKBURN;

/// The trait that adds methods to Burn's `Tensor`.
pub mod prelude {
    pub use crate::DifferentiableTensor;
}
