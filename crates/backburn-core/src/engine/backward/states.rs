//! The forward values of one backward pass.
//!
//! Every read is counted before the first step runs, reads by recomputation included. So each value is computed at
//! most once, leaves on its last read, and nothing remains at the end.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::{self, Vec};
use core::mem;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use smallvec::{SmallVec, smallvec};

use super::SavedValues;
use crate::NodeId;
use crate::engine::graph::{Backing, Cell, Kept, Source, Tracked};
use crate::memory::Recipe;
use crate::memory::Region;
use crate::memory::ledger::Reader;
use crate::ops::machine::{Val, Values};
use crate::ops::rule::{Needs, Slots};

type Slot = usize;
/// A cell whose inputs have no slots yet, and the region for which it is computed.
type Unlinked<M> = (Slot, Arc<Cell<M>>, Option<Region>);

enum State<M: Values> {
    Computed { value: Val<M>, uses: usize },
    Recompute { recipe: Box<Recipe<M, SmallVec<[Slot; 2]>>>, uses: usize },
    Spent,
}

/// The values that the remaining steps read, each either at hand or to be recomputed.
pub struct BackwardStates<M: Values> {
    /// The saved values of each step that reads, with their roles and the roles that are read. A value that was kept as
    /// it is, or by a ledger, has this one use, and needs no further state.
    claimed: VecDeque<(SavedValues<M>, Needs, Needs)>,
    states: Vec<State<M>>,
    /// The states that the steps read, in the order in which they run.
    reads: VecDeque<Slot>,
    /// A cell gets a slot for each region on whose behalf it is computed. So when an outer region is replayed, the
    /// inner ones keep nothing, and are replayed again for their own steps.
    cells: HashMap<(NodeId, Option<Region>), Slot>,
    /// The ledger entries that the running step has read.
    in_use: Vec<Reader<M>>,
}

impl<M: Values> BackwardStates<M> {
    pub fn new() -> Self {
        Self {
            claimed: VecDeque::new(),
            states: Vec::new(),
            reads: VecDeque::new(),
            cells: HashMap::new(),
            in_use: Vec::new(),
        }
    }

    /// Takes in the saved values of the next step, which have the roles `saved`.
    pub fn receive(&mut self, kept_values: SavedValues<M>, saved: Needs, read: Needs) {
        self.claimed.push_back((kept_values, saved, read));
    }

    /// Undoes the latest [`receive`](Self::receive).
    pub fn give_back(&mut self) -> Option<SavedValues<M>> {
        self.claimed.pop_back().map(|(kept_values, ..)| kept_values)
    }

    /// Counts the reads of all steps. After this, nothing can be given back.
    pub fn count_reads(&mut self) {
        let mut claimed = mem::take(&mut self.claimed);
        for (kept_values, saved, read) in &mut claimed {
            if saved != read {
                let roles = mem::take(kept_values).into_iter().zip(saved.each());
                *kept_values = roles.filter_map(|(kept, role)| read.meets(role).then_some(kept)).collect();
            }
            for place in kept_values {
                if let Some(kept) = place.take_if(|kept| matches!(kept, Kept::Cell(..))) {
                    self.expect(kept);
                }
            }
        }
        self.claimed = claimed;
    }

    /// Appends the values that the next step reads, which are its `needs`, to `values`.
    #[inline]
    pub fn next(&mut self, needs: Needs, values: &mut Slots<M>) {
        if needs != Needs::NOTHING {
            self.next_claimed().for_each(|place| values.push(Some(self.value_of(place))));
        }
    }

    /// Like [`next`](Self::next), as constants that a ledger knows for its own entries.
    pub fn next_backed(&mut self, needs: Needs) -> Vec<Tracked<M>> {
        let kept_values = (needs != Needs::NOTHING).then(|| self.next_claimed());
        let backed = |place| {
            let mut tracked = Tracked::constant(self.value_of(place));
            if let Some(reader) = self.in_use.pop() {
                tracked.backing = Backing::ledger(reader.lock());
            }
            tracked
        };
        kept_values.into_iter().flatten().map(backed).collect()
    }

    /// Lets ledgers go of what the step has read, once they have made room for it, so that its rule can work in place.
    pub fn end_reads(&mut self) {
        self.in_use.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.claimed.is_empty() && self.states.iter().all(|state| matches!(state, State::Spent))
    }

    #[inline]
    fn next_claimed(&mut self) -> vec::IntoIter<Option<Kept<M>>> {
        self.claimed.pop_front().expect("every step's values were claimed").0.into_iter()
    }

    #[inline]
    fn value_of(&mut self, place: Option<Kept<M>>) -> Val<M> {
        match place {
            Some(Kept::Value(value)) => value,
            Some(Kept::Budgeted(reader)) => self.fetch(reader),
            Some(Kept::Cell(..)) | None => self.next_value(),
        }
    }

    fn fetch(&mut self, mut reader: Reader<M>) -> Val<M> {
        let value = reader.fetch();
        self.in_use.push(reader);
        value
    }

    fn expect(&mut self, kept: Kept<M>) {
        let mut unlinked = Vec::new();
        let slot = self.count_use(kept, &mut unlinked);
        self.reads.push_back(slot);
        while let Some((slot, cell, region)) = unlinked.pop() {
            let Source::Recipe(recipe) = &cell.source else { continue };
            let on_behalf = |mut input| {
                if let Kept::Cell(_, reach) = &mut input {
                    *reach = Region::common(reach.as_ref(), region.as_ref()).cloned();
                }
                self.count_use(input, &mut unlinked)
            };
            let slots = recipe.inputs.iter().cloned().map(on_behalf).collect();
            if let State::Recompute { recipe, .. } = &mut self.states[slot] {
                recipe.inputs = slots;
            }
        }
    }

    fn next_value(&mut self) -> Val<M> {
        let slot = self.reads.pop_front().expect("every read was counted");
        if self.is_missing(slot) {
            self.recompute(slot);
        }
        self.take(slot)
    }

    fn count_use(&mut self, kept: Kept<M>, unlinked: &mut Vec<Unlinked<M>>) -> Slot {
        let slot = self.states.len();
        let (cell, region) = match kept {
            Kept::Cell(cell, region) => (cell, region),
            Kept::Budgeted(_) => unreachable!("under a budget, the ledger holds the recipes"),
            Kept::Value(value) => {
                self.states.push(State::Computed { value, uses: 1 });
                return slot;
            }
        };
        match self.cells.entry((cell.id, region.clone())) {
            Entry::Vacant(entry) => entry.insert(slot),
            Entry::Occupied(entry) => {
                if let State::Computed { uses, .. } | State::Recompute { uses, .. } = &mut self.states[*entry.get()] {
                    *uses += 1;
                }
                return *entry.get();
            }
        };
        self.states.push(match &cell.source {
            Source::Stored(value) => State::Computed { value: value.clone(), uses: 1 },
            Source::Recipe(source) => {
                State::Recompute { recipe: Box::new(source.with_inputs(SmallVec::new())), uses: 1 }
            }
        });
        unlinked.push((slot, cell, region));
        slot
    }

    fn is_missing(&self, slot: Slot) -> bool {
        matches!(self.states[slot], State::Recompute { .. })
    }

    /// Computes `target`, and before it each missing value that it depends on.
    fn recompute(&mut self, target: Slot) {
        let mut waiting: SmallVec<[Slot; 8]> = smallvec![target];
        while let Some(&slot) = waiting.last() {
            let depth = waiting.len();
            if let State::Recompute { recipe, .. } = &self.states[slot] {
                waiting.extend(recipe.inputs.iter().copied().filter(|&input| self.is_missing(input)));
            }
            if waiting.len() == depth {
                waiting.pop();
                self.replay(slot);
            }
        }
    }

    fn replay(&mut self, slot: Slot) {
        self.states[slot] = match mem::replace(&mut self.states[slot], State::Spent) {
            State::Recompute { recipe, uses } => State::Computed { value: recipe.run(|input| self.take(input)), uses },
            // Another path got here first.
            done => done,
        };
    }

    fn take(&mut self, slot: Slot) -> Val<M> {
        if let State::Computed { value, uses: uses @ 2.. } = &mut self.states[slot] {
            *uses -= 1;
            return value.clone();
        }
        match mem::replace(&mut self.states[slot], State::Spent) {
            State::Computed { value, .. } => value,
            _ => unreachable!("a value is computed before its first read, and stays until its last"),
        }
    }
}
