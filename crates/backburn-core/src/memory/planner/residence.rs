//! How entries come into memory and leave it, and how need spreads from the missing ones.

use smallvec::smallvec;

use super::{Action, Entry, EntryKind, Id, Planner, Pressure, Worklist};
use crate::memory::Region;

impl Planner {
    /// A result that the user still holds at its own backward step forgets its recipe. Otherwise a live loss would
    /// keep the whole tape, and every input and mask on it.
    pub(super) fn cut_if_held(&mut self, id: Id) {
        let is_held = |entry: &Entry| entry.kind == EntryKind::Computed && entry.resident && entry.locks > 0;
        if self.entries.get(id).is_some_and(is_held) {
            self.cut(id);
        }
    }

    pub(super) fn make_resident(&mut self, id: Id) {
        let place = self.pool.len() as u32;
        let entry = self.entry(id);
        entry.resident = true;
        if let Some(base) = entry.base() {
            return self.entry(base).locks += 1;
        }
        let kind = entry.kind;
        if kind != EntryKind::Source {
            entry.place_in_pool = Some(place);
            self.pool.push(id);
        }
        if matches!(kind, EntryKind::Source | EntryKind::Stowable { .. }) {
            self.sources.insert(id);
        }
    }

    fn leave_pool(&mut self, id: Id) {
        let entry = self.entry(id);
        let (place, has_recipe) = (entry.place_in_pool.take(), entry.kind.has_recipe());
        if let Some(place) = place {
            self.pool.swap_remove(place as usize);
            self.pool
                .get(place as usize)
                .copied()
                .into_iter()
                .for_each(|moved| self.entry(moved).place_in_pool = Some(place));
        }
        if !has_recipe {
            self.sources.remove(&id);
        }
    }

    pub(super) fn unlock(&mut self, id: Id) {
        self.entry(id).locks -= 1;
        self.settle(smallvec![id]);
    }

    /// Drops or removes those of `unsettled` that have no reason to stay, and whatever stayed only for them.
    pub(super) fn settle(&mut self, mut unsettled: Worklist) {
        while let Some(id) = unsettled.pop() {
            let Some(entry) = self.entries.get(id).filter(|entry| entry.locks == 0) else { continue };
            if entry.readers.is_empty() && entry.live_consumers == 0 {
                self.remove(id, &mut unsettled);
            } else if entry.resident && !self.is_worth_keeping(entry, entry.need) {
                unsettled.extend(self.drop_value(id));
            } else if entry.is_spare() {
                self.spare = self.spare.saturating_add(entry.bytes);
            }
        }
    }

    pub(super) fn is_worth_keeping(&self, entry: &Entry, need: u32) -> bool {
        match (entry.kind, entry.home.as_ref()) {
            (EntryKind::Source | EntryKind::Stowable { .. }, _) => true,
            // Its need passes to its input, from which it comes back for little or nothing.
            (EntryKind::View | EntryKind::Converted, _) => false,
            (_, Some(home)) => need > 0 && Region::common(Some(home), self.region.as_ref()) == Some(home),
            // A value with several uses may be the best place to restart from, though no step reads it.
            (_, None) => {
                need > 0 || entry.enters_region || self.pressure == Pressure::Tight && entry.consumers.len() > 1
            }
        }
    }

    /// Takes a value out of memory. Gives its base, if it is a view, which it no longer locks.
    pub(super) fn drop_value(&mut self, id: Id) -> Option<Id> {
        let entry = self.entry(id);
        entry.resident = false;
        let (mut freed, mut action) = (entry.bytes, Action::Drop(id));
        if let EntryKind::Stowable { rest } = entry.kind {
            (entry.kind, action, freed) = (EntryKind::Stowed { rest }, Action::Stow(id), freed - rest);
        }
        let (base, owed) = (entry.base(), (entry.need > 0).then(|| entry.inputs.clone()));
        self.bytes = self.bytes.saturating_sub(freed);
        self.leave_pool(id);
        self.actions.push(action);
        if let Some(inputs) = owed {
            self.join_group(id);
            self.demand(&inputs);
        }
        base.inspect(|&base| self.entry(base).locks -= 1)
    }

    fn remove(&mut self, id: Id, unsettled: &mut Worklist) {
        self.leave_pool(id);
        let entry = self.entries.remove(id).expect("it was just seen");
        let rest = if let EntryKind::Stowed { rest } = entry.kind { rest } else { 0 };
        self.bytes = self.bytes.saturating_sub(rest + if entry.resident { entry.bytes } else { 0 });
        self.live_cost -= entry.cost;
        if let (true, Some(base)) = (entry.resident, entry.base()) {
            self.entry(base).locks -= 1;
        }
        for &input in &entry.inputs {
            self.entry(input).live_consumers -= 1;
        }
        unsettled.extend(entry.inputs);
        self.actions.push(Action::Remove(id));
    }

    /// Takes the recipe from a resident entry, which then no longer keeps its inputs.
    pub(super) fn cut(&mut self, id: Id) {
        let offloads = self.capacity.offloads;
        let entry = self.entry(id);
        let (inputs, cost_before) = (core::mem::take(&mut entry.inputs), entry.cost);
        (entry.kind, entry.cost) = EntryKind::without_recipe(entry.bytes, offloads);
        (entry.shares, entry.unread_run) = (None, 0);
        self.live_cost = self.entry(id).cost + self.live_cost - cost_before;
        self.leave_pool(id);
        self.make_resident(id);
        self.actions.push(Action::Cut(id));
        for &input in &inputs {
            self.entry(input).live_consumers -= 1;
        }
        self.settle(inputs.into_iter().chain([id]).collect());
    }

    /// Adds one to the need of each of `ids`. One that is missing, and was not needed, needs its inputs in turn.
    pub(super) fn demand(&mut self, ids: &[Id]) {
        let mut needed = Worklist::from_slice(ids);
        while let Some(id) = needed.pop() {
            let entry = self.entry(id);
            entry.need += 1;
            if entry.need == 1 && !entry.resident {
                needed.extend_from_slice(&entry.inputs);
                self.join_group(id);
            }
        }
    }

    /// Undoes [`demand`](Self::demand).
    pub(super) fn withdraw(&mut self, ids: &[Id]) {
        let (mut relieved, mut unsettled) = (Worklist::from_slice(ids), Worklist::new());
        while let Some(id) = relieved.pop() {
            let entry = self.entry(id);
            entry.need -= 1;
            if entry.need == 0 && !entry.resident {
                relieved.extend_from_slice(&entry.inputs);
                self.leave_group(id);
            }
            unsettled.push(id);
        }
        self.settle(unsettled);
    }
}
