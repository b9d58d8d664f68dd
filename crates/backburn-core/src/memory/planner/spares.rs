//! What stays only in case something computed from it is evicted: inputs, draws and the recipes in between.
//!
//! A step without a budget holds none of that, so it may grow only to a small share until the budget binds.

use alloc::vec::Vec;

use hashbrown::HashSet;

use super::{Entry, EntryKind, Id, Planner, Pressure};

impl Planner {
    /// After so many entries that no step reads, the next gets no recipe.
    pub const LONGEST_UNREAD_RUN: u8 = 128;

    /// The peak over the bytes that may be spare.
    const SPARE_SHARE: usize = 16;

    /// The run that an entry with these inputs would end.
    pub fn unread_run(&self, inputs: &[Id]) -> u8 {
        inputs.iter().map(|input| self.entries[*input].unread_run.saturating_add(1)).max().unwrap_or(0)
    }

    /// Forgets the largest spare entries, if there are too many. Half the allowance stays, so that scans are rare.
    pub(super) fn limit_spares(&mut self) {
        let allowance = self.peak / Self::SPARE_SHARE;
        if self.spare <= allowance || self.pressure == Pressure::Tight {
            return;
        }
        let mut spares: Vec<(usize, Id)> = self.spares().map(|id| (self.entries[id].bytes, id)).collect();
        spares.sort_unstable();
        self.spare = 0;
        let stays = |&&(bytes, _): &&(usize, Id)| {
            let fits = self.spare + bytes <= allowance / 2;
            self.spare += if fits { bytes } else { 0 };
            fits
        };
        let staying = spares.iter().take_while(stays).count();
        self.forget(spares[staying..].iter().map(|&(_, id)| id).collect());
    }

    /// Frees all spare entries. Tells whether there were any.
    pub(super) fn forget_spares(&mut self) -> bool {
        self.spare = 0;
        self.forget(self.spares().collect())
    }

    fn spares(&self) -> impl Iterator<Item = Id> {
        self.sources.iter().copied().filter(|&id| self.entries[id].is_spare())
    }

    /// Frees the `doomed` entries. The resident ones that were computed from them lose their recipes instead.
    fn forget(&mut self, mut doomed: Vec<Id>) -> bool {
        let (mut seen, mut survivors) = (HashSet::new(), Vec::new());
        while let Some(id) = doomed.pop() {
            for &consumer in &self.entries[id].consumers {
                match self.entries.get(consumer).filter(|entry| entry.kind.has_recipe() && seen.insert(consumer)) {
                    Some(entry) if entry.resident => survivors.push(consumer),
                    Some(_) => doomed.push(consumer),
                    None => {}
                }
            }
        }
        survivors.sort_unstable();
        for &id in survivors.iter().rev() {
            if self.is_resident(id) {
                self.cut(id);
            }
        }
        !survivors.is_empty()
    }
}

impl Entry {
    /// Whether it has no recipe, and stays only in case something computed from it is evicted.
    pub(super) fn is_spare(&self) -> bool {
        matches!(self.kind, EntryKind::Source | EntryKind::Stowable { .. }) && self.locks == 0 && self.need == 0
    }
}
