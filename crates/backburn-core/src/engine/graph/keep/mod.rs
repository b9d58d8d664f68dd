//! How forward values are kept for the backward pass: as they are, as cells, or in a ledger.
//!
//! The choice is made before the kernel runs, and everything else is let go, so that the kernel finds its operands
//! unshared and can work in place.

mod backing;
mod budgeted;
mod choice;
mod converting;
mod regional;
mod strategic;
mod views;

use alloc::boxed::Box;
use alloc::sync::Arc;

pub use backing::Backing;
use backing::BackingKind;
pub use choice::Provenance;
pub(super) use choice::{constant_keeper, keeper, receive, watches_constants};

use super::{Cell, Tracked};
use crate::memory::ledger::{Account, Reader};
use crate::memory::{Recipe, Region, Replay};
use crate::meta::Meta;
use crate::ops::Op;
use crate::ops::machine::{Machine, Val, Values};
use crate::ops::rule::Needs;
use crate::scope::{Mode, Modes};

/// A forward value as a backward step or a recipe holds it.
pub(crate) enum Kept<M: Values> {
    Value(Val<M>),
    /// With the innermost region that contains both the cell and its reader.
    Cell(Arc<Cell<M>>, Option<Region>),
    Budgeted(Reader<M>),
}

impl<M: Values> Clone for Kept<M> {
    fn clone(&self) -> Self {
        match self {
            Self::Value(value) => Self::Value(value.clone()),
            Self::Cell(cell, region) => Self::Cell(cell.clone(), region.clone()),
            Self::Budgeted(reader) => Self::Budgeted(reader.clone()),
        }
    }
}

/// The op that is being recorded.
pub(super) struct Call<'a, M: Values> {
    pub op: &'a Op,
    pub metas: &'a [Meta],
    pub needs: Needs,
    replay: Replay<M>,
    /// Whether the kernel writes over an operand that nothing else holds.
    overwrites: bool,
    is_tracked: bool,
    /// Whether running the op again gives the same.
    is_repeatable: bool,
}

/// How a machine runs one op.
pub(super) struct Runner<M: Values> {
    pub replay: Replay<M>,
    pub overwrites: bool,
}

impl<'a, M: Values> Call<'a, M> {
    /// A tracked op, whose rule `needs` some values.
    pub fn tracked(op: &'a Op, metas: &'a [Meta], Runner { replay, overwrites }: Runner<M>, needs: Needs) -> Self {
        Self { op, metas, needs, replay, overwrites, is_tracked: true, is_repeatable: true }
    }

    /// An untracked op. Under `no_grad` a replay would not be paused, so an inner decorator would record it.
    pub fn untracked(op: &'a Op, metas: &'a [Meta], runner: Runner<M>, modes: Modes) -> Self {
        let is_paused = modes.has(Mode::NoGrad) && M::is_differentiable();
        let is_repeatable =
            !is_paused && !matches!(op, Op::Random(_) | Op::Floats(_) | Op::Integers(_) | Op::Custom(_));
        Self { is_tracked: false, is_repeatable, ..Self::tracked(op, metas, runner, Needs::NOTHING) }
    }

    fn recipe<Inputs>(&self, output: usize, inputs: Inputs) -> Recipe<M, Inputs> {
        Recipe { op: self.op.clone(), replay: self.replay, output, inputs }
    }
}

/// Keeps the values of one op in some other way than as they are.
pub(super) trait Keeper<M: Machine> {
    /// Sees the operands before the kernel runs.
    fn prepare(&mut self, call: &Call<M>, args: &[Tracked<M>]);

    /// Keeps operand `index` for the op's backward step.
    fn keep_arg(&mut self, index: usize, arg: &Tracked<M>) -> Kept<M>;

    /// Lets go of the operands. The kernel runs next.
    fn release_args(&mut self) {}

    /// Gives result `index` its backing.
    fn back(&mut self, index: usize, output: &mut Tracked<M>);

    /// Keeps a result for the op's backward step.
    fn keep_output(&mut self, output: &Tracked<M>) -> Kept<M>;

    /// The ledger that is to be charged for the backward step.
    fn account(&mut self) -> Option<Box<Account>> {
        None
    }
}

/// Whether another value is seen to share the buffer of `value`.
pub(super) fn is_shared<M: Values>(value: &Val<M>) -> bool {
    M::storage(&value.0).is_some_and(|storage| storage.handles > 1)
}
