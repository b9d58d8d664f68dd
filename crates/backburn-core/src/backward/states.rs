//! The forward values of one backward pass.
//!
//! Every read is counted before the first step runs, reads by recomputation included. So each value is computed at
//! most once, leaves on its last read, and nothing remains at the end.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use smallvec::{SmallVec, smallvec};

use crate::graph::{Backing, Cell, Kept, NodeId, Replay, Source, Tracked};
use crate::machine::{Val, Values};
use crate::memory::Region;
use crate::memory::ledger::Reader;
use crate::ops::Op;

type Slot = usize;
/// A cell whose inputs have no slots yet, and the region for which it is computed.
type Unlinked<M> = (Slot, Arc<Cell<M>>, Option<Region>);

enum State<M: Values> {
    Computed {
        value: Val<M>,
        uses: usize,
    },
    Recompute {
        recipe: Box<Recipe<M>>,
        uses: usize,
    },
    /// A ledger decides, from moment to moment, which of the two it is.
    Booked(Reader<M>),
    Spent,
}

struct Recipe<M: Values> {
    op: Op,
    replay: Replay<M>,
    output: usize,
    inputs: SmallVec<[Slot; 2]>,
}

/// The values that the remaining steps read, each either at hand or to be recomputed.
pub struct BackwardStates<M: Values> {
    states: Vec<State<M>>,
    /// What the steps read, in the order in which they run.
    reads: VecDeque<Slot>,
    /// A cell gets a slot for each region on whose behalf it is computed. So when an outer region is replayed, the
    /// inner ones keep nothing, and are replayed again for their own steps.
    cells: HashMap<(NodeId, Option<Region>), Slot>,
    /// The ledger entries that the running step has read.
    in_use: Vec<Reader<M>>,
}

impl<M: Values> BackwardStates<M> {
    pub fn new() -> Self {
        Self { states: Vec::new(), reads: VecDeque::new(), cells: HashMap::new(), in_use: Vec::new() }
    }

    pub fn reserve(&mut self, reads: usize) {
        self.states.reserve_exact(reads);
        self.reads.reserve_exact(reads);
    }

    /// Announces the next read.
    pub fn expect(&mut self, kept: Kept<M>) {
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

    /// The value of the next read that was announced.
    pub fn next(&mut self) -> Val<M> {
        let slot = self.reads.pop_front().expect("every read was announced");
        if self.is_missing(slot) {
            self.recompute(slot);
        }
        self.take(slot)
    }

    /// Like [`next`](Self::next), as a constant that a ledger knows for its own entry.
    pub fn next_backed(&mut self) -> Tracked<M> {
        let mut tracked = Tracked::constant(self.next());
        if let Some(reader) = self.in_use.pop() {
            tracked.backing = Backing::ledger(reader.handle());
        }
        tracked
    }

    /// Lets ledgers go of what the step has read, once they have made room for it, so that its rule can work in place.
    pub fn end_reads(&mut self) {
        self.in_use.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.states.iter().all(|state| matches!(state, State::Spent))
    }

    fn count_use(&mut self, kept: Kept<M>, unlinked: &mut Vec<Unlinked<M>>) -> Slot {
        let slot = self.states.len();
        let (cell, region) = match kept {
            Kept::Cell(cell, region) => (cell, region),
            Kept::Booked(reader) => {
                self.states.push(State::Booked(reader));
                return slot;
            }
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
                let (op, replay, output) = (source.op.clone(), source.replay, source.output);
                let recipe = Recipe { op, replay, output, inputs: SmallVec::new() };
                State::Recompute { recipe: Box::new(recipe), uses: 1 }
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
            State::Recompute { recipe, uses } => {
                let mut args = recipe.inputs.iter().map(|&input| self.take(input));
                let value = (recipe.replay)(&recipe.op, recipe.output, &mut args);
                State::Computed { value, uses }
            }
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
            State::Booked(mut reader) => {
                let value = reader.fetch();
                self.in_use.push(reader);
                value
            }
            _ => unreachable!("a value is computed before its first read, and stays until its last"),
        }
    }
}
