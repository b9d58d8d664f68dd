//! Getting a value back from a ledger, by replaying whatever is missing.

use alloc::vec::Vec;

use super::{Books, Event, Id, Input, Ledger, Pages, WayBack};
use crate::memory::Recipe;
use crate::meta::Meta;
use crate::ops::machine::{Val, Values};

/// One replay, with its operands in hand.
enum Job<M: Values> {
    Run(Recipe<M, Vec<Val<M>>>),
    Unpack(Val<M>, Meta),
    Done(Val<M>),
}

/// The replays still to be made. If a kernel panics or a strict budget ends the step, they are called off, and the
/// values can be fetched again later.
struct Plan<'a, M: Values> {
    ledger: &'a Ledger<M>,
    target: Id,
    /// The one that is booked, and has no value yet.
    running: Option<Id>,
    missing: alloc::vec::IntoIter<Id>,
}

impl<M: Values> Drop for Plan<'_, M> {
    fn drop(&mut self) {
        self.ledger.transact(|pages| {
            pages.book.planner.call_off(self.missing.as_slice());
            pages.book.post(Event::Unlock(self.target));
            self.running.into_iter().for_each(|id| pages.book.planner.undo_replay(id));
        });
    }
}

impl<M: Values> Ledger<M> {
    /// The value of `id`, which is left with one more lock.
    pub(super) fn fetch(&self, id: Id) -> Val<M> {
        let _replaying = self.replaying.lock();
        let missing = self.transact(|pages| pages.book.plan(id)).into_iter();
        let mut plan = Plan { ledger: self, target: id, running: None, missing };
        for id in plan.missing.by_ref() {
            // The ledger lets go of spent operands before the kernel runs, so that it can work in place.
            let job = self.transact(|pages| {
                pages.book.replay(id);
                pages.job(id)
            });
            plan.running = Some(id);
            self.enforce();
            let value = match job {
                Job::Run(recipe) => recipe.run(|value| value),
                Job::Unpack(words, meta) => (self.unpack)(words, &meta),
                Job::Done(value) => value,
            };
            self.fill(id, value);
            plan.running = None;
        }
        self.transact(|pages| {
            let value = pages.value(id);
            pages.book.post(Event::Lock(id));
            value
        })
    }
}

impl<M: Values> Pages<M> {
    fn value(&self, id: Id) -> Val<M> {
        self.slots[&id].value.as_deref().expect("a resident entry has its value").clone()
    }

    fn job(&self, id: Id) -> Job<M> {
        let slot = &self.slots[&id];
        match &slot.way_back {
            WayBack::Recipe(recipe) => {
                let args = recipe.inputs.iter().map(|input| match input {
                    Input::Entry(id) => self.value(*id),
                    Input::Free(value) => Val::clone(value),
                });
                Job::Run(recipe.with_inputs(args.collect()))
            }
            WayBack::Packed(words) => Job::Unpack(Val::clone(words), slot.meta.clone()),
            WayBack::Packing(mask) => Job::Done(Val::clone(mask)),
            WayBack::None => unreachable!("a value without a way back is never evicted"),
        }
    }
}
