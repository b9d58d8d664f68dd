//! Cells: values that are shared by whatever reads them in a backward pass, and may be recipes instead of data.

use alloc::sync::Arc;
use alloc::vec::Vec;

use portable_atomic::{AtomicBool, Ordering::Relaxed};
use smallvec::{SmallVec, smallvec};

use super::Kept;
use crate::NodeId;
use crate::memory::Recipe;
use crate::ops::machine::{Val, Values};
use crate::strategy::Footprint;

pub(crate) type CellRecipe<M> = Recipe<M, Vec<Kept<M>>>;

pub(crate) enum Source<M: Values> {
    Stored(Val<M>),
    Recipe(CellRecipe<M>),
}

/// One forward value, or the way to recompute it.
pub(crate) struct Cell<M: Values> {
    pub(crate) id: NodeId,
    pub(crate) source: Source<M>,
    footprint: Footprint,
    /// Whether a backward step holds this cell, so that another reader costs no bytes. It only guides strategies.
    pinned: AtomicBool,
}

impl<M: Values> Cell<M> {
    pub(super) fn stored(id: NodeId, value: Val<M>, bytes: usize) -> Arc<Self> {
        Self::new(id, Source::Stored(value), Footprint { pinned_bytes: bytes, exclusive_bytes: bytes, replay_len: 0 })
    }

    pub(super) fn new(id: NodeId, source: Source<M>, footprint: Footprint) -> Arc<Self> {
        Arc::new(Self { id, source, footprint, pinned: AtomicBool::new(false) })
    }

    /// What it takes for one more recipe to read this cell, through the last handle to it or not.
    pub(super) fn footprint(&self, last_handle: bool) -> Footprint {
        match self.pinned.load(Relaxed) {
            true => Footprint { replay_len: self.footprint.replay_len, ..Footprint::default() },
            false if last_handle => self.footprint,
            false => Footprint { exclusive_bytes: 0, ..self.footprint },
        }
    }

    /// Notes that a backward step holds this cell, and so all that its recipe reads.
    pub(super) fn pin(&self) {
        let mut cells: SmallVec<[&Self; 4]> = smallvec![self];
        while let Some(cell) = cells.pop() {
            if let (false, Source::Recipe(Recipe { inputs, .. })) = (cell.pinned.swap(true, Relaxed), &cell.source) {
                cells.extend(inputs.iter().filter_map(|input| match input {
                    Kept::Cell(cell, _) => Some(&**cell),
                    Kept::Value(_) | Kept::Budgeted(_) => None,
                }));
            }
        }
    }
}

/// Unlinks through a worklist, since a strategy may chain recipes without end.
impl<M: Values> Drop for Cell<M> {
    fn drop(&mut self) {
        let Source::Recipe(Recipe { inputs: orphans, .. }) = &mut self.source else { return };
        while let Some(orphan) = orphans.pop() {
            if let Kept::Cell(cell, _) = orphan
                && let Some(mut cell) = Arc::into_inner(cell)
                && let Source::Recipe(Recipe { inputs, .. }) = &mut cell.source
            {
                orphans.append(inputs);
            }
        }
    }
}
