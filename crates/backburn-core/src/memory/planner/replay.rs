//! Bringing a missing entry back.

use alloc::vec::Vec;

use super::{EntryKind, Id, Planner};

impl Planner {
    /// Locks `target` and gives the entries to [`replay`](Self::replay) for it, in the order of the tape. Their
    /// inputs are locked until then.
    pub fn plan(&mut self, target: Id) -> Vec<Id> {
        self.pace.serve();
        self.cursor = self.entries[target].readers.last().copied().unwrap_or(self.cursor);
        if self.is_resident(target) {
            self.entry(target).locks += 1;
            return Vec::new();
        }
        let (mut wanted, mut missing) = (Vec::from([target]), Vec::new());
        while let Some(id) = wanted.pop() {
            let entry = self.entry(id);
            entry.locks += 1;
            if !entry.resident && !core::mem::replace(&mut entry.is_planned, true) {
                missing.push(id);
                wanted.extend_from_slice(&entry.inputs);
            }
        }
        missing.iter().for_each(|&id| self.entry(id).is_planned = false);
        missing.sort_unstable();
        missing
    }

    /// Makes room for a planned entry, counts it as resident, and lets go of its inputs.
    pub fn replay(&mut self, id: Id) {
        let entry = &self.entries[id];
        let (cost, inputs) = (entry.cost, entry.inputs.clone());
        self.allocate_result(entry.bytes, entry.workspace, entry.shares.filter(|_| entry.base().is_none()), 1);
        // Within a backward pass it is worth keeping, since one weight may serve many steps.
        if self.entries[id].kind == EntryKind::Converted {
            self.entry(id).kind = EntryKind::Computed;
        }
        self.extra += cost;
        self.bound_recomputation();
        self.make_resident(id);
        self.leave_group(id);
        self.withdraw(&inputs);
        inputs.into_iter().for_each(|input| self.unlock(input));
    }

    /// Lets go of the inputs of planned entries that will not be replayed after all.
    pub fn call_off(&mut self, missing: &[Id]) {
        let inputs: Vec<Id> = missing.iter().flat_map(|&id| self.entries[id].inputs.clone()).collect();
        inputs.into_iter().for_each(|input| self.unlock(input));
    }

    /// Counts an entry as missing again, because its kernel did not finish.
    pub fn undo_replay(&mut self, id: Id) {
        if self.is_resident(id) {
            let base = self.drop_value(id);
            self.settle(base.into_iter().collect());
        }
    }

    /// Whether replaying the entry runs a kernel.
    pub fn is_work(&self, id: Id) -> bool {
        self.entries[id].kind != EntryKind::View
    }
}
