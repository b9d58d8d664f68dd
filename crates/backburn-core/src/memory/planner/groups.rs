//! Groups of adjacent entries that are both needed and missing. One replay brings a whole group back, so the saved
//! bytes that it spans are the room that the replay will want. Groups only grow, which errs toward short replays.

use alloc::vec::Vec;

use super::{Id, Planner};

/// A stretch of tape, in saved bytes since its start.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub start: u64,
    pub end: u64,
}

impl Stretch {
    pub fn at(position: u64) -> Self {
        Self { start: position, end: position }
    }

    pub fn join(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

/// A union-find forest.
#[derive(Default)]
pub(super) struct Groups {
    parents: Vec<usize>,
    stretches: Vec<Stretch>,
    members: usize,
}

impl Groups {
    pub fn shrink(&mut self) {
        self.parents.shrink_to_fit();
        self.stretches.shrink_to_fit();
    }

    fn root(&mut self, mut group: usize) -> usize {
        while self.parents[group] != group {
            self.parents[group] = self.parents[self.parents[group]];
            group = self.parents[group];
        }
        group
    }
}

impl Planner {
    /// The stretch that `id` and the groups beside it cover together. With `merged`, those groups become that one.
    pub(super) fn stretch_around(&mut self, id: Id, merged: Option<usize>) -> Stretch {
        let entry = &self.entries[id];
        let mut stretch = Stretch::at(entry.saved_before);
        for group in entry.inputs.iter().chain(&entry.consumers).filter_map(|&other| self.entries.get(other)?.group) {
            let root = self.groups.root(group);
            stretch = stretch.join(self.groups.stretches[root]);
            self.groups.parents[root] = merged.unwrap_or(root);
        }
        stretch
    }

    pub(super) fn join_group(&mut self, id: Id) {
        let group = self.groups.parents.len();
        self.groups.parents.push(group);
        self.groups.stretches.push(Stretch::at(self.entries[id].saved_before));
        self.groups.stretches[group] = self.stretch_around(id, Some(group));
        self.groups.members += 1;
        self.entry(id).group = Some(group);
    }

    pub(super) fn leave_group(&mut self, id: Id) {
        self.entry(id).group = None;
        self.groups.members -= 1;
        if self.groups.members == 0 {
            self.groups.parents.clear();
            self.groups.stretches.clear();
        }
    }
}
