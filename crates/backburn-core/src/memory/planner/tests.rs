//! The planner's decisions on small tapes, whose right answers follow by hand.

use alloc::vec::Vec;

use super::{Action, Capacity, EntryKind, Event, Id, Planner, Settings, Spec};

/// The size of every value.
const UNIT: usize = 1024;

/// Tells a planner of a step, as a ledger would.
struct Tape {
    planner: Planner,
    next: Id,
}

impl Tape {
    fn within(units: usize) -> Self {
        let capacity = Capacity { budget: units * UNIT, offloads: false };
        Self { planner: Planner::new(capacity, Settings::DEFAULT, super::Pressure::Slack), next: 0 }
    }

    fn post<const N: usize>(&mut self, events: [Event; N]) {
        events.iter().for_each(|event| self.planner.apply(event));
    }

    /// A value that a tensor holds.
    fn make(&mut self, kind: EntryKind, cost: u64, inputs: &[Id]) -> Id {
        let (id, bytes) = (self.next, if kind == EntryKind::View { 0 } else { UNIT });
        self.next += 1;
        self.post([Event::Admit(id, Spec { inputs: inputs.into(), ..Spec::new(bytes, (kind, cost)) })]);
        id
    }

    /// A value that only a backward step wants.
    fn saved(&mut self, kind: EntryKind, cost: u64, inputs: &[Id]) -> Id {
        let id = self.make(kind, cost, inputs);
        self.post([Event::Read(id, None), Event::Unlock(id)]);
        id
    }

    /// Both passes of a chain of ops that cost one each, and that each read their own result.
    fn train_chain(&mut self, len: usize) {
        let mut chain = Vec::from([self.make(EntryKind::Source, 0, &[])]);
        for last in 0..len {
            let id = self.make(EntryKind::Computed, 1, &[chain[last]]);
            self.post([Event::Read(id, None), Event::Unlock(chain[last])]);
            chain.push(id);
        }
        self.post([Event::Unlock(chain[len])]);
        for &id in chain[1..].iter().rev() {
            self.post([Event::Step(id, None), Event::Fetch(id)]);
            assert!(self.planner.is_resident(id));
            self.post([Event::Unread(id), Event::Unlock(id)]);
        }
    }
}

#[test]
fn a_step_that_fits_recomputes_nothing_and_leaves_nothing() {
    let mut tape = Tape::within(32);
    tape.train_chain(32);
    assert_eq!((tape.planner.peak, tape.planner.extra), (32 * UNIT, 0), "the input is not kept beside the results");
    assert!(tape.planner.is_empty() && tape.planner.bytes == 0);
}

#[test]
fn a_chain_fits_twice_its_square_root_for_about_one_more_forward_pass() {
    let mut tape = Tape::within(32);
    tape.train_chain(256);
    assert!(tape.planner.peak <= 32 * UNIT, "{}", tape.planner.peak);
    // Whatever is not among the 32 at the end of the forward pass must be computed again.
    assert!((256 - 32..=384).contains(&tape.planner.extra), "{}", tape.planner.extra);
    assert!(tape.planner.is_empty() && tape.planner.bytes == 0);
}

#[test]
fn a_budget_out_of_reach_is_exceeded_before_recomputation_turns_quadratic() {
    let mut tape = Tape::within(3);
    tape.train_chain(512);
    assert!(tape.planner.peak > 3 * UNIT);
    assert!(tape.planner.extra < 16 * 512, "{}", tape.planner.extra);
}

#[test]
fn the_cheaper_of_two_values_is_evicted() {
    for costs in [[1, 100], [100, 1]] {
        let mut tape = Tape::within(3);
        let input = tape.make(EntryKind::Source, 0, &[]);
        let values = costs.map(|cost| tape.saved(EntryKind::Computed, cost, &[input]));
        tape.post([Event::Hold(UNIT)]);
        assert_eq!(values.map(|id| tape.planner.is_resident(id)), costs.map(|cost| cost == 100));
    }
}

#[test]
fn neither_a_held_value_nor_a_source_is_evicted() {
    let mut tape = Tape::within(2);
    let source = tape.saved(EntryKind::Source, 0, &[]);
    let held = tape.make(EntryKind::Computed, 1, &[source]);
    tape.post([Event::Hold(UNIT)]);
    assert!(tape.planner.is_resident(source) && tape.planner.is_resident(held));
    assert_eq!(tape.planner.peak, 3 * UNIT);
}

#[test]
fn a_view_keeps_its_base_until_it_is_dropped() {
    let mut tape = Tape::within(8);
    let input = tape.make(EntryKind::Source, 0, &[]);
    let base = tape.make(EntryKind::Computed, 1, &[input]);
    let view = tape.make(EntryKind::View, 0, &[base]);
    tape.post([Event::Unlock(base)]);
    assert!(tape.planner.is_resident(base));
    tape.post([Event::Unlock(view)]);
    assert_eq!((tape.planner.is_resident(base), tape.planner.bytes), (false, UNIT));
}

#[test]
fn an_evicted_mask_leaves_its_packed_bytes() {
    let mut tape = Tape::within(2);
    let mask = tape.saved(EntryKind::Stowable { rest: 32 }, 1, &[]);
    tape.post([Event::Hold(UNIT + 1)]);
    assert!(matches!(tape.planner.actions[..], [Action::Stow(id)] if id == mask));
    assert_eq!(tape.planner.bytes, UNIT + 1 + 32);
}

#[test]
fn missing_values_are_replayed_in_the_order_of_the_tape() {
    let mut tape = Tape::within(3);
    let input = tape.make(EntryKind::Source, 0, &[]);
    let first = tape.make(EntryKind::Computed, 1, &[input]);
    let second = tape.saved(EntryKind::Computed, 1, &[first]);
    tape.post([Event::Unlock(first), Event::Hold(2 * UNIT), Event::Release(2 * UNIT)]);
    assert_eq!(tape.planner.plan(second), [first, second]);
}
