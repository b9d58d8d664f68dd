//! How forward values are kept for the backward pass: as they are, as cells, or in a ledger.
//!
//! The choice is made before the kernel runs, and everything else is let go, so that the kernel finds its operands
//! unshared and can work in place.

mod budgeted;
mod converting;
mod regional;
mod strategic;
mod views;

use alloc::boxed::Box;
use alloc::sync::Arc;

use budgeted::{Arrival, Budgeted};
use converting::Converting;
use regional::{RegionHold, Regional};
use strategic::Strategic;

use super::{Cell, Label, Tracked};
use crate::memory::Replay;
use crate::memory::ledger::{Account, EntryLock, Ledger, Reader};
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
    Arrival(Arc<Arrival<M>>),
    /// A quantized weight as floats.
    Conversion(Arc<Cell<M>>),
    /// The label of a leaf or a constant. Nothing stands in for those, and a constant has no node to carry it.
    Label(Label),
}

impl<M: Values> Backing<M> {
    /// Whether it links to anything.
    #[inline]
    pub fn is_some(&self) -> bool {
        !matches!(self.0, BackingKind::None)
    }

    /// No link.
    pub const NONE: Self = Self(BackingKind::None);

    #[inline]
    pub(super) fn is_conversion(&self) -> bool {
        matches!(self.0, BackingKind::Conversion(_))
    }

    /// What is left of it for the same value under a new identity. A recipe that no scope ends does not go along, since
    /// the value may have been detached to outlive its inputs.
    #[inline]
    pub(super) fn renewed(self) -> Self {
        if matches!(self.0, BackingKind::Strategy(_) | BackingKind::Conversion(_)) { Self::NONE } else { self }
    }

    /// What is left of it for a parameter. One that is initialised or loaded in the middle of a step is not that step's.
    pub(super) fn for_parameter(self) -> Self {
        match &self.0 {
            BackingKind::Label(_) => self,
            BackingKind::Ledger(lock) if lock.facts.is_activation => self,
            _ => Self::NONE,
        }
    }

    pub(crate) fn ledger(lock: EntryLock<M>) -> Self {
        Self(BackingKind::Ledger(Arc::new(lock)))
    }

    pub(super) fn labelled(label: Label) -> Self {
        Self(BackingKind::Label(label))
    }

    /// The label of a leaf or a constant.
    #[inline]
    pub fn label(&self) -> Option<&Label> {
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
            BackingKind::Arrival(arrival) => BackingKind::Arrival(arrival.clone()),
            BackingKind::Conversion(cell) => BackingKind::Conversion(cell.clone()),
            BackingKind::Label(label) => BackingKind::Label(label.clone()),
        })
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

/// The keeper for a tracked op on `first` and further operands. A budget wins over a region, and a region over the
/// strategy. Only a budget has a use for a view of a parameter.
pub(super) fn keeper<M: Machine>(
    op: &Op,
    first: &Val<M>,
    (policy, modes): (&Policy, Modes),
    is_view_of_parameter: bool,
) -> Option<Box<dyn Keeper<M>>> {
    let open = Open::under(modes);
    Some(match (open.budget.or_else(|| standing(policy, modes).map(BudgetScope::of_strategy)), open.region) {
        (Some(budget), region) => Box::new(Budgeted::new(budget.clone(), budget.ledger(first), region, op.kind())),
        _ if is_view_of_parameter => return None,
        (None, Some(region)) => Box::new(Regional::new(region)),
        (None, None) if policy.keeps_everything() => return None,
        (None, None) => Box::new(Strategic::new(*policy)),
    })
}

/// Whether a scope may want to hear of untracked values.
#[inline]
pub(super) fn watches_constants(policy: &Policy, modes: Modes) -> bool {
    modes.has_keeper() || policy.budget.is_some()
}

/// Like [`keeper`], for an untracked op.
///
/// Between a strategy's steps such ops prepare inputs, which are free. A weight's conversion, like any work in a region,
/// begins the next step.
pub(super) fn constant_keeper<M: Machine>(
    op: &Op,
    first: &Tracked<M>,
    (policy, modes): (&Policy, Modes),
) -> Option<Box<dyn Keeper<M>>> {
    let (Open { budget, region }, converting) = (Open::under(modes), Converting::of(op, first));
    let begins_step = !modes.has(Mode::NoGrad) && (region.is_some() || converting.is_some());
    let scope = |bytes| {
        if begins_step { Some(BudgetScope::of_strategy(bytes)) } else { BudgetScope::of_running_strategy(bytes) }
    };
    if let Some(budget) = budget.or_else(|| scope(standing(policy, modes)?)) {
        let ledger = if begins_step { budget.ledger(&first.value) } else { budget.running_ledger(&first.value)? };
        return Some(Box::new(Budgeted::new(budget, ledger, region, op.kind())));
    }
    match converting {
        Some(converting) => Some(Box::new(converting)),
        None => Some(Box::new(Regional::new(region?))),
    }
}

/// Where floats come from that no op has made.
#[derive(Clone, Copy)]
pub enum Provenance {
    /// They are data or draws, and were just made.
    New,
    /// From the inner backend, as an optimizer's new weights do. A budget counts them only once an op takes them.
    Inner,
}

/// Tells the open budget or region of floats that came from no op. They are not the step's if something else holds them.
pub(super) fn receive<M: Machine>(tracked: &mut Tracked<M>, from: Provenance, (policy, modes): (&Policy, Modes)) {
    let Open { budget, region } = Open::under(modes);
    match (budget.or_else(|| BudgetScope::of_running_strategy(standing(policy, modes)?)), region) {
        _ if is_shared(&tracked.value) => {}
        (Some(budget), _) => {
            let backing = |ledger: Arc<Ledger<M>>| match from {
                Provenance::New => ledger.receive(&tracked.value).map(Backing::ledger),
                Provenance::Inner => Some(Backing(BackingKind::Arrival(Arc::new(Arrival::new(ledger))))),
            };
            tracked.backing = budget.running_ledger(&tracked.value).and_then(backing).unwrap_or(Backing::NONE);
        }
        (None, Some(region)) => Regional::new(region).hold(0, tracked),
        (None, None) => {}
    }
}

/// The size of the strategy's budget.
fn standing(policy: &Policy, modes: Modes) -> Option<usize> {
    policy.budget.filter(|_| !modes.has(Mode::Unbudgeted))
}

/// Whether another value is seen to share the buffer of `value`.
fn is_shared<M: Values>(value: &Val<M>) -> bool {
    M::storage(&value.0).is_some_and(|storage| storage.handles > 1)
}

impl<M: Values> Tracked<M> {
    /// The value as a step holds it that keeps everything.
    #[inline]
    pub(super) fn keep(&self) -> Kept<M> {
        match &self.backing.0 {
            BackingKind::Conversion(cell) => Kept::Cell(cell.clone(), None),
            _ => Kept::Value(self.value.clone()),
        }
    }

    /// The value as an op in `region` holds it: as a recipe if it has one that holds there, and else as it is.
    fn share(&self, region: Option<&Region>) -> Kept<M> {
        let cell = match &self.backing.0 {
            BackingKind::Strategy(cell) => Some(Kept::Cell(cell.clone(), None)),
            BackingKind::Region(hold) => hold.share(region),
            _ => None,
        };
        cell.unwrap_or_else(|| self.keep())
    }
}
