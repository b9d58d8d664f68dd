//! Derivatives and batches of functions. A function takes and gives a list of values, and an adapter sees to the types.

mod check;
#[cfg(feature = "cpu")]
mod compiled;
mod custom;
mod derivatives;
mod evaluation;
mod implicit;
mod matrix;
mod parts;
mod per_sample;
mod recorded;
mod rows;
mod samples;
mod sparsity;
mod stated;

pub use check::GradCheck;
#[cfg(feature = "cpu")]
pub use compiled::{
    Compiler, Delivery, Leaf, StepCache, StepInputs, StepResults, TakeGradient, Traced, Tracing, name_results,
};
pub use custom::{Converted, any_order, complete, expect_at, first_order};
pub use derivatives::{hvp, jvp, straight_through, vjp};
pub use implicit::{Convergence, fixed_point, implicit};
pub use matrix::{hessian, jacobian, numbered};
pub use parts::{Grouping, Parts};
pub use per_sample::{PerSampleGrad, SampleGradients};
pub use recorded::{RecordedGradients, capture_backward};
pub use samples::Samples;
pub use sparsity::Sparsity;
pub use stated::{Attach, StatedRule, converted_rule, with_rule};

use crate::engine::graph::Tracked;

/// The floats that a function takes or gives.
pub type List<M> = alloc::vec::Vec<Tracked<M>>;

/// A pair for each further tensor that stands for one of a list: that one, and the other.
pub type Ties<M> = alloc::vec::Vec<(Tracked<M>, Tracked<M>)>;
