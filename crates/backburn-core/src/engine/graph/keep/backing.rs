//! What a tensor carries so that a backward step need not hold its value.

use alloc::sync::Arc;

use super::Kept;
use super::budgeted::Arrival;
use super::regional::RegionHold;
use crate::engine::graph::{Cell, Label, Tracked};
use crate::memory::Region;
use crate::memory::ledger::EntryLock;
use crate::ops::machine::Values;

/// A tensor's link to whatever could stand in for its value in a backward pass.
pub struct Backing<M: Values>(pub(super) BackingKind<M>);

pub(super) enum BackingKind<M: Values> {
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
    pub(in crate::engine::graph) fn is_conversion(&self) -> bool {
        matches!(self.0, BackingKind::Conversion(_))
    }

    /// What is left of it for the same value under a new identity. A recipe that no scope ends does not go along, since
    /// the value may have been detached to outlive its inputs.
    #[inline]
    pub(in crate::engine::graph) fn renewed(self) -> Self {
        if matches!(self.0, BackingKind::Strategy(_) | BackingKind::Conversion(_)) { Self::NONE } else { self }
    }

    /// What is left of it for a parameter. One that is initialised or loaded in the middle of a step is not that step's.
    pub(in crate::engine::graph) fn for_parameter(self) -> Self {
        match &self.0 {
            BackingKind::Label(_) => self,
            BackingKind::Ledger(lock) if lock.facts.is_activation => self,
            _ => Self::NONE,
        }
    }

    pub(crate) fn ledger(lock: EntryLock<M>) -> Self {
        Self(BackingKind::Ledger(Arc::new(lock)))
    }

    pub(in crate::engine::graph) fn labelled(label: Label) -> Self {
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

impl<M: Values> Tracked<M> {
    /// The value as a step holds it that keeps everything.
    #[inline]
    pub(in crate::engine::graph) fn keep(&self) -> Kept<M> {
        match &self.backing.0 {
            BackingKind::Conversion(cell) => Kept::Cell(cell.clone(), None),
            _ => Kept::Value(self.value.clone()),
        }
    }

    /// The value as an op in `region` holds it: as a recipe if it has one that holds there, and else as it is.
    pub(super) fn share(&self, region: Option<&Region>) -> Kept<M> {
        let cell = match &self.backing.0 {
            BackingKind::Strategy(cell) => Some(Kept::Cell(cell.clone(), None)),
            BackingKind::Region(hold) => hold.share(region),
            _ => None,
        };
        cell.unwrap_or_else(|| self.keep())
    }
}
