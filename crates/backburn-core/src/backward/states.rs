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

use crate::graph::{Cell, Kept, NodeId, Replay, Source};
use crate::machine::{Val, Values};
use crate::ops::Op;

type Slot = usize;

enum State<M: Values> {
    Computed { value: Val<M>, uses: usize },
    Recompute { recipe: Box<Recipe<M>>, uses: usize },
    Spent,
}

struct Recipe<M: Values> {
    op: Op,
    replay: Replay<M>,
    inputs: SmallVec<[Slot; 2]>,
}

/// The values that the remaining steps read, each either at hand or to be recomputed.
pub struct BackwardStates<M: Values> {
    states: Vec<State<M>>,
    /// What the steps read, in the order in which they run.
    reads: VecDeque<Slot>,
    cells: HashMap<NodeId, Slot>,
}

impl<M: Values> BackwardStates<M> {
    pub fn new() -> Self {
        Self { states: Vec::new(), reads: VecDeque::new(), cells: HashMap::new() }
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
        while let Some((slot, cell)) = unlinked.pop() {
            let Source::Recipe { inputs, .. } = &cell.source else { continue };
            let slots = inputs.iter().map(|input| self.count_use(input.clone(), &mut unlinked)).collect();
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

    pub fn is_empty(&self) -> bool {
        self.states.iter().all(|state| matches!(state, State::Spent))
    }

    /// A cell that is new gets a slot, and joins `unlinked` until the slots of its inputs are known.
    fn count_use(&mut self, kept: Kept<M>, unlinked: &mut Vec<(Slot, Arc<Cell<M>>)>) -> Slot {
        let slot = self.states.len();
        let cell = match kept {
            Kept::Cell(cell) => cell,
            Kept::Value(value) => {
                self.states.push(State::Computed { value, uses: 1 });
                return slot;
            }
        };
        match self.cells.entry(cell.id) {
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
            Source::Recipe { op, replay, .. } => {
                let recipe = Recipe { op: op.clone(), replay: *replay, inputs: SmallVec::new() };
                State::Recompute { recipe: Box::new(recipe), uses: 1 }
            }
        });
        unlinked.push((slot, cell));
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
                let value = (recipe.replay)(&recipe.op, &mut recipe.inputs.iter().map(|&input| self.take(input)));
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
            _ => unreachable!("a value is computed before its first read, and stays until its last"),
        }
    }
}
