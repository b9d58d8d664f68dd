//! The ops. Each is a struct of attributes with its facts and its rule beside it; one table lists them all.
//!
//! [`machine`] and [`rule`] are part of this module, because the three are defined in terms of each other: a machine
//! runs every op, and an op's rule runs on any machine.
//!
//! Where a derivative is a convention (a tie, a kink, a singular point), the comment on the rule states it.

// Attributes are described by the op that holds them.
#![allow(missing_docs)]

#[macro_use]
pub(crate) mod attributes;
#[macro_use]
mod facts;
#[macro_use]
mod structure;

pub mod machine;
pub mod rule;

mod activation;
mod arithmetic;
mod attention;
mod batch;
mod conv;
mod cost;
mod ctc;
mod custom;
mod deform;
mod discrete;
mod elementary;
mod fourier;
mod grid;
mod index;
mod linalg;
mod masking;
mod normalize;
mod order;
mod pieces;
mod pool;
mod reduce;
mod resample;
mod sampling;
mod scan;
mod shape;
mod slice;
mod sources;
mod spectral;
mod systems;
mod table;
mod transfer;
mod windows;

pub use activation::*;
pub use arithmetic::*;
pub use attention::*;
pub use batch::{Batch, Lane, Stacks};
pub use conv::*;
pub use cost::{Cost, Processor};
pub use ctc::*;
pub use custom::*;
pub use deform::*;
pub use discrete::*;
pub use elementary::*;
pub use facts::*;
pub use fourier::*;
pub use grid::*;
pub use index::*;
pub use linalg::*;
pub use masking::*;
pub use normalize::*;
pub use order::*;
pub use pool::*;
pub use reduce::*;
pub use resample::*;
pub use scan::*;
pub use shape::*;
pub use slice::*;
pub use sources::*;
pub use spectral::*;
pub use structure::Structure;
pub use systems::*;
pub(crate) use table::{Listed, Recorded, each_op, each_rule};
pub use table::{Machine, Op, OpKind};
pub use transfer::*;
pub use windows::*;
