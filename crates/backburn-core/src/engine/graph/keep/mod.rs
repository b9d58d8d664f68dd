//! How forward values are kept for the backward pass: as they are, as cells, or in a ledger.
//!
//! The choice is made before the kernel runs, and everything else is let go, so that the kernel finds its operands
//! unshared and can work in place.

mod budgeted;
mod regional;
mod strategic;

use alloc::boxed::Box;
use alloc::sync::Arc;

use budgeted::Budgeted;
use regional::{RegionHold, Regional};

use strategic::Strategic;

use super::{Cell, Label, Tracked};
use crate::memory::Replay;
use crate::memory::ledger::{Account, EntryLock, Reader};
use crate::memory::{BudgetScope, Open, Recipe, Region};
use crate::meta::Meta;
use crate::ops::Op;
use crate::ops::machine::{Machine, Val, Values};
use crate::ops::rule::Needs;
use crate::scope::{Mode, Modes};
use crate::strategy::Policy;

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

/// A tensor's link to whatever could stand in for its value in a backward pass.
pub struct Backing<M: Values>(BackingKind<M>);

enum BackingKind<M: Values> {
    None,
    Strategy(Arc<Cell<M>>),
    Region(Arc<RegionHold<M>>),
    Ledger(Arc<EntryLock<M>>),
    /// The label of a leaf or a constant. Nothing stands in for those, and a constant has no node to carry it.
    Label(Label),
}

impl<M: Values> Backing<M> {
    /// Whether it links to anything.
    #[inline]
    pub fn is_some(&self) -> bool {
        !matches!(self.0, BackingKind::None)
    }

    pub(super) const NONE: Self = Self(BackingKind::None);

    pub(crate) fn ledger(lock: EntryLock<M>) -> Self {
        Self(BackingKind::Ledger(Arc::new(lock)))
    }

    pub(super) fn labelled(label: Label) -> Self {
        Self(BackingKind::Label(label))
    }

    #[inline]
    pub(super) fn label(&self) -> Option<&Label> {
        if let BackingKind::Label(label) = &self.0 { Some(label) } else { None }
    }
}

impl<M: Values> Clone for Backing<M> {
    #[inline]
    fn clone(&self) -> Self {
        Self(match &self.0 {
            BackingKind::None => BackingKind::None,
            BackingKind::Strategy(cell) => BackingKind::Strategy(cell.clone()),
            BackingKind::Region(hold) => BackingKind::Region(hold.clone()),
            BackingKind::Ledger(lock) => BackingKind::Ledger(lock.clone()),
            BackingKind::Label(label) => BackingKind::Label(label.clone()),
        })
    }
}

/// The op that is being recorded.
pub(super) struct Call<'a, M: Values> {
    pub op: &'a Op,
    pub metas: &'a [Meta],
    pub needs: Needs,
    pub replay: Replay<M>,
}

impl<M: Values> Call<'_, M> {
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

    /// Gives float result `index` its backing.
    fn back(&mut self, index: usize, output: &mut Tracked<M>);

    /// Keeps a result for the op's backward step.
    fn keep_output(&mut self, output: &Tracked<M>) -> Kept<M>;

    /// The ledger that is to be charged for the backward step.
    fn account(&mut self) -> Option<Box<Account>> {
        None
    }
}

/// The keeper for an op on `first` and further operands. A budget wins over a region, and a region over the strategy.
pub(super) fn keeper<M: Machine>(policy: &Policy, modes: Modes, first: &Val<M>) -> Option<Box<dyn Keeper<M>>> {
    let (open, of_strategy) = (Open::under(modes), policy.budget.filter(|_| !modes.has(Mode::Unbudgeted)));
    Some(match (open.budget.or_else(|| of_strategy.map(BudgetScope::of_strategy)), open.region) {
        (Some(budget), region) => Box::new(Budgeted::new(budget, region, first)),
        (None, Some(region)) => Box::new(Regional::new(region)),
        (None, None) if policy.keeps_everything() => return None,
        (None, None) => Box::new(Strategic::new(*policy)),
    })
}

impl<M: Values> Tracked<M> {
    /// The value as an op in `region` holds it: as a recipe if it has one that holds there, and else as it is.
    fn share(&self, region: Option<&Region>) -> Kept<M> {
        let cell = match &self.backing.0 {
            BackingKind::Strategy(cell) => Some(Kept::Cell(cell.clone(), None)),
            BackingKind::Region(hold) => hold.share(region),
            BackingKind::None | BackingKind::Ledger(_) | BackingKind::Label(_) => None,
        };
        cell.unwrap_or_else(|| Kept::Value(self.value.clone()))
    }
}
