//! The masks and integers that a step has made. Their tensors are the backend's own and carry no lock, so the ledger
//! holds one for them, knows them again by their buffers, and looks now and then whether they are gone.

use alloc::sync::Arc;
use alloc::vec::Vec;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{EntryLock, Event, Id, Ledger, LedgerState};
use crate::ops::machine::{Val, Values};

#[derive(Default)]
pub(super) struct Unowned {
    /// The entries in each buffer. The ledger holds their values, so no other buffer can come to have that address.
    entries: HashMap<usize, SmallVec<[Id; 2]>>,
    /// The addresses, oldest first, and how many were looked at in turn.
    order: Vec<usize>,
    turns: usize,
}

impl<M: Values> Ledger<M> {
    /// Locks the entry `id`, which has its `value`, until no tensor is left in that buffer.
    pub fn lock_for_tensors(&self, id: Id, value: &Val<M>) {
        let Some(storage) = M::storage(&value.0) else { return };
        let LedgerState { tracker, unowned, .. } = &mut *self.state.lock();
        let entries = unowned.entries.entry(storage.address).or_default();
        unowned.order.extend(entries.is_empty().then_some(storage.address));
        entries.push(id);
        tracker.post(Event::Lock(id));
    }

    /// The entry of that very `value`, if it was locked for its tensors.
    pub fn recognise(self: &Arc<Self>, value: &Val<M>) -> Option<EntryLock<M>> {
        let storage = M::storage(&value.0)?;
        let LedgerState { tracker, unowned, slots } = &mut *self.state.lock();
        let is_same = |own: &Val<M>| M::storage(&own.0) == Some(storage) && own.meta() == value.meta();
        let mut entries = unowned.entries.get(&storage.address)?.iter().rev();
        let id = *entries.find(|&&id| slots[id].value.as_deref().is_some_and(is_same))?;
        tracker.post(Event::Lock(id));
        Some(EntryLock::new(self.clone(), id, storage.bytes))
    }
}

impl<M: Values> LedgerState<M> {
    /// Unlocks those whose tensors are gone. Most are dropped at once, so it looks at the newest, and at one more.
    pub(super) fn release_dropped(&mut self) {
        const NEWEST: usize = 3;
        let older = self.unowned.order.len().saturating_sub(NEWEST);
        self.unowned.turns += 1;
        for place in (older..self.unowned.order.len()).rev().chain(self.unowned.turns.checked_rem(older)) {
            let entries = &self.unowned.entries[&self.unowned.order[place]];
            let storage = self.slots[entries[0]].value.as_ref().and_then(|value| M::storage(&value.0));
            if storage.is_some_and(|storage| storage.handles <= entries.len()) {
                let address = self.unowned.order.remove(place);
                self.release(address);
            }
        }
    }

    pub(super) fn release_unowned(&mut self) {
        core::mem::take(&mut self.unowned.order).into_iter().for_each(|address| self.release(address));
        self.unowned = Unowned::default();
    }

    fn release(&mut self, address: usize) {
        for id in self.unowned.entries.remove(&address).into_iter().flatten() {
            self.tracker.post(Event::Unlock(id));
        }
    }
}
