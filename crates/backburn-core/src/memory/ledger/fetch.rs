//! Getting a value back from a ledger, by replaying whatever is missing.

use alloc::vec::Vec;

use super::{AnyLedger, Event, Id, Input, Ledger, LedgerState, Restore};
use crate::memory::Recipe;
use crate::ops::machine::{Stowed, Val, Values};

/// One replay, with its operands in hand.
enum ReadyReplay<M: Values> {
    Run(Recipe<M, Vec<Val<M>>>),
    Stowed(Stowed<M::Repr>),
    Done(Val<M>),
}

/// The replays still to be made. If a kernel panics or a strict budget ends the step, they are called off, and the
/// values can be fetched again later.
struct PendingReplays<'a, M: Values> {
    ledger: &'a Ledger<M>,
    target: Id,
    /// The one that the planner counts as resident, and that has no value yet.
    running: Option<Id>,
    missing: alloc::vec::IntoIter<Id>,
}

impl<M: Values> Drop for PendingReplays<'_, M> {
    fn drop(&mut self) {
        self.ledger.transact(|state| {
            state.tracker.planner.call_off(self.missing.as_slice());
            state.tracker.post(Event::Unlock(self.target));
            self.running.into_iter().for_each(|id| state.tracker.planner.undo_replay(id));
        });
    }
}

impl<M: Values> Ledger<M> {
    /// The value of `id`, which is left with one more lock.
    pub(super) fn fetch(&self, id: Id) -> Val<M> {
        let _replaying = self.replaying.lock();
        let missing = {
            let mut state = self.state.lock();
            let missing = state.tracker.plan(id);
            if missing.is_empty() {
                return state.value(id);
            }
            missing.into_iter()
        };
        let mut plan = PendingReplays { ledger: self, target: id, running: None, missing };
        for id in plan.missing.by_ref() {
            // The ledger lets go of spent operands before the kernel runs, so that it can work in place.
            let replay = self.transact(|state| {
                state.tracker.replay(id);
                state.ready_replay(id)
            });
            plan.running = Some(id);
            self.enforce();
            let value = match replay {
                ReadyReplay::Run(recipe) => recipe.run(|value| value),
                ReadyReplay::Stowed(bring_back) => Val(bring_back()),
                ReadyReplay::Done(value) => value,
            };
            self.fill(id, value);
            plan.running = None;
        }
        self.transact(|state| {
            let value = state.value(id);
            state.tracker.post(Event::Lock(id));
            value
        })
    }
}

impl<M: Values> LedgerState<M> {
    fn value(&self, id: Id) -> Val<M> {
        self.slots[id].value.as_deref().expect("a resident entry has its value").clone()
    }

    fn ready_replay(&self, id: Id) -> ReadyReplay<M> {
        match &self.slots[id].restore {
            Restore::Recipe(recipe) => {
                let args = recipe.inputs.iter().map(|input| match input {
                    Input::Entry(id) => self.value(*id),
                    Input::Free(value) => Val::clone(value),
                });
                ReadyReplay::Run(recipe.with_inputs(args.collect()))
            }
            Restore::Stowed(stowed) => ReadyReplay::Stowed(stowed.clone()),
            Restore::Stowing(value) => ReadyReplay::Done(Val::clone(value)),
            Restore::None => unreachable!("a value that cannot be restored is never evicted"),
        }
    }
}
