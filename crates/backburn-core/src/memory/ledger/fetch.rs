//! Getting a value back from a ledger, by replaying whatever is missing.

use alloc::vec::Vec;

use super::{Books, Event, Id, Input, Ledger, Pages, Recipe, WayBack};
use crate::graph::Replay;
use crate::machine::{Val, Values};
use crate::meta::Meta;
use crate::ops::Op;

/// One replay, with its operands in hand.
enum Job<M: Values> {
    Run { op: Op, replay: Replay<M>, output: usize, args: Vec<Val<M>> },
    Unpack(Val<M>, Meta),
    Done(Val<M>),
}

/// The replays still to be made. If a kernel panics, they are booked without being run, which releases their locks.
struct Plan<'a, M: Values> {
    ledger: &'a Ledger<M>,
    target: Id,
    missing: alloc::vec::IntoIter<Id>,
}

impl<M: Values> Drop for Plan<'_, M> {
    fn drop(&mut self) {
        self.ledger.transact(|pages| {
            self.missing.by_ref().for_each(|id| pages.book.planner.replay(id));
            pages.book.post(Event::Unlock(self.target));
        });
    }
}

impl<M: Values> Ledger<M> {
    /// The value of `id`, which is left with one more lock.
    pub(super) fn fetch(&self, id: Id) -> Val<M> {
        let _replaying = self.replaying.lock();
        let missing = self.transact(|pages| pages.book.plan(id)).into_iter();
        let mut plan = Plan { ledger: self, target: id, missing };
        for id in plan.missing.by_ref() {
            // The ledger lets go of spent operands before the kernel runs, so that it can work in place.
            let job = self.transact(|pages| {
                pages.book.replay(id);
                pages.job(id)
            });
            self.enforce();
            let value = match job {
                Job::Run { op, replay, output, args } => replay(&op, output, &mut args.into_iter()),
                Job::Unpack(words, meta) => (self.unpack)(words, &meta),
                Job::Done(value) => value,
            };
            self.fill(id, value);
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
        let lost = "backward: a value was lost when an earlier backward pass was cut short. Run the forward pass again";
        self.slots[&id].value.as_deref().expect(lost).clone()
    }

    fn job(&self, id: Id) -> Job<M> {
        let slot = &self.slots[&id];
        match &slot.way_back {
            WayBack::Recipe(Recipe { op, replay, output, inputs }) => {
                let args = inputs.iter().map(|input| match input {
                    Input::Entry(id) => self.value(*id),
                    Input::Free(value) => Val::clone(value),
                });
                Job::Run { op: op.clone(), replay: *replay, output: *output, args: args.collect() }
            }
            WayBack::Packed(words) => Job::Unpack(Val::clone(words), slot.meta.clone()),
            WayBack::Packing(mask) => Job::Done(Val::clone(mask)),
            WayBack::None => unreachable!("a value without a way back is never evicted"),
        }
    }
}
