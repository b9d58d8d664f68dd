//! Derivatives and batches of functions. A function takes and gives a list of values, and an adapter sees to the types.

mod check;
mod custom;
mod derivatives;
mod evaluation;
mod matrix;
mod per_sample;
mod rows;
mod samples;

pub use check::GradCheck;
pub use custom::{any_order, first_order};
pub use derivatives::{hvp, jvp, vjp};
pub use matrix::{hessian, jacobian, numbered};
pub use per_sample::{PerSampleGrad, SampleGradients};
pub use samples::Samples;

use crate::engine::graph::Tracked;

/// The floats that a function takes or gives.
pub type List<M> = alloc::vec::Vec<Tracked<M>>;
