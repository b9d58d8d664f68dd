//! Computations as values: feeds, a list of steps, and outputs.
//!
//! A program is only ever assembled from [`Symbol`]s or read from a file, and both ways check each step. Every
//! transform evaluates the program on symbols and assembles the result, so there is one interpreter.

mod assemble;

mod batch;
#[cfg(feature = "cpu")]
pub mod compile;
mod cost;
mod error;
mod eval;
mod factors;
mod feeds;
mod gradient;
mod infer;

mod names;
mod numbering;
mod outputs;
mod pictures;
mod simplify;
#[cfg(feature = "serde")]
mod store;
mod symbol;
#[cfg(feature = "std")]
pub mod tracing;
#[cfg(feature = "std")]
mod writer;

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

pub use assemble::Builder;
pub use error::ProgramError;
pub use feeds::{Feeds, NameList};
pub use gradient::Seeds;
pub(crate) use gradient::{Sweep, SymbolicOp};
pub use infer::{FixedDims, Inference};

pub use names::Names;
pub use outputs::Outputs;
use smallvec::SmallVec;
pub use symbol::{Symbol, Symbolic};
#[cfg(feature = "std")]
pub use writer::{Number, Writer};

use crate::meta::{Meta, Metas, within_limits};
use crate::ops::Op;

/// The number of a value. Feeds come first, and then the results of each step in turn.
type ValueId = usize;

/// A computation, in which each step reads only values before its own.
#[derive(Clone)]
pub struct Program {
    feeds: Names,
    /// For each feed, the lengths that must stay as they are because the traced function read them.
    fixed: Vec<Option<FixedDims>>,
    steps: Vec<Step>,
    outputs: Names,
    /// The value of each output.
    results: Vec<ValueId>,
    /// The meta of each value.
    metas: Vec<Meta>,
    /// The first step of a backward pass, if there is one. Rules are written out for the shapes at hand, so such a
    /// program takes no others.
    backward_from: Option<usize>,
}

#[derive(Clone)]
struct Step {
    op: Op,
    args: SmallVec<[ValueId; 2]>,
    results: Range<ValueId>,
}

impl Step {
    /// The metas of its operands, among those of all values.
    fn operands(&self, metas: &[Meta]) -> Metas {
        self.args.iter().map(|&arg| metas[arg].clone()).collect()
    }
}

impl Program {
    fn with_feeds(feeds: impl IntoIterator<Item = (String, Meta)>) -> Result<Self, ProgramError> {
        let (names, metas): (Vec<String>, Vec<Meta>) = feeds.into_iter().unzip();
        if let Some(feed) = metas.iter().position(|meta| within_limits(&meta.shape).is_err()) {
            return Err(ProgramError::unfit(
                "feed",
                &names[feed],
                "of 1 to 16 axes and 2^40 elements at most",
                &metas[feed],
            ));
        }
        let (feeds, outputs) = (Names::new("feed", names)?, Names::new("output", Vec::new())?);
        Ok(Self {
            fixed: alloc::vec![None; metas.len()],
            feeds,
            steps: Vec::new(),
            outputs,
            results: Vec::new(),
            metas,
            backward_from: None,
        })
    }

    /// Adds a step whose results are known to be like `metas`. Gives the first of them.
    fn push(&mut self, op: Op, args: SmallVec<[ValueId; 2]>, metas: impl IntoIterator<Item = Meta>) -> ValueId {
        let first = self.metas.len();
        self.metas.extend(metas);
        self.steps.push(Step { op, args, results: first..self.metas.len() });
        first
    }

    fn with_outputs(self, outputs: impl IntoIterator<Item = (String, ValueId)>) -> Result<Self, ProgramError> {
        let (names, results) = outputs.into_iter().unzip();
        Ok(Self { outputs: Names::new("output", names)?, results, ..self })
    }

    /// The names of the feeds.
    pub fn feeds(&self) -> &Names {
        &self.feeds
    }

    /// The names of the outputs.
    pub fn outputs(&self) -> &Names {
        &self.outputs
    }

    /// The name of each step's op, in order.
    pub fn ops(&self) -> impl ExactSizeIterator<Item = &'static str> {
        self.steps.iter().map(|step| step.op.name())
    }

    /// The most axes that any value has.
    pub fn highest_rank(&self) -> usize {
        self.metas.iter().map(|meta| meta.shape.len()).max().unwrap_or(0)
    }

    fn is_backward(&self, step: usize) -> bool {
        self.backward_from.is_some_and(|first| step >= first)
    }
}
