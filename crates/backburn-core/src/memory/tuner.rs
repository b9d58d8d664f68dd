//! Tuning the planner on a step that repeats.
//!
//! The events of each step are written down. When the same step has come twice, it is rehearsed without tensors under
//! each setting, and the best is used from then on. A setting is only a preference, so a step that changes stays
//! right and within its budget.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap};

use super::budget::DeviceKey;
use super::journal::Journal;
use super::planner::{Capacity, Event, Planner, Pressure, Settings};
use crate::lock::Lock;

/// The tuner of each machine and device on one thread.
#[derive(Default)]
pub(crate) struct Tuners(HashMap<DeviceKey, Arc<Lock<Tuner>>>);

impl Tuners {
    pub(super) fn of(&mut self, place: DeviceKey) -> Arc<Lock<Tuner>> {
        self.0.entry(place).or_default().clone()
    }
}

/// The overshoot and the recomputation of a step under `settings`.
fn rehearse(journal: &Journal, capacity: Capacity, settings: Settings) -> (usize, u64) {
    let mut planner = Planner::new(capacity, settings, Pressure::Tight);
    for event in journal.events() {
        // These settings have forgotten an input that the step comes back to, so the journal does not fit them.
        if matches!(event, Event::Lock(id) if !planner.is_resident(id)) {
            return (usize::MAX, u64::MAX);
        }
        planner.apply(&event);
        planner.actions.clear();
    }
    (planner.peak.saturating_sub(capacity.budget), planner.extra)
}

#[derive(Default)]
pub(crate) struct Tuner {
    hasher: DefaultHashBuilder,
    /// The fingerprints of recent steps, each with its best settings once it has repeated.
    recent: Vec<(u64, Option<Settings>)>,
    /// The budget of the latest step that had to evict, and the settings for the next.
    advice: Option<(usize, Settings)>,
}

impl Tuner {
    /// A few, so that a shorter last batch or two alternating models do not undo the tuning.
    const REMEMBERED: usize = 8;

    /// The settings for the next step under `budget`, and whether to expect evictions in it.
    pub(super) fn advice(&self, budget: usize) -> (Settings, Pressure) {
        match self.advice {
            Some((advised, settings)) if advised == budget => (settings, Pressure::Tight),
            _ => (Settings::DEFAULT, Pressure::Slack),
        }
    }

    /// Takes note of a finished step.
    pub(super) fn learn(&mut self, capacity: Capacity, journal: &Journal, recomputed: bool) {
        let budget = capacity.budget;
        if !recomputed || journal.overflowed {
            self.advice = None;
            return;
        }
        let fingerprint = self.hasher.hash_one((budget, journal));
        let tuned = self.recent.iter().position(|(known, _)| *known == fingerprint).and_then(|index| {
            let best = || Settings::all().min_by_key(|&settings| rehearse(journal, capacity, settings));
            self.recent.remove(index).1.or_else(best)
        });
        self.recent.insert(0, (fingerprint, tuned));
        self.recent.truncate(Self::REMEMBERED);
        self.advice = Some((budget, tuned.unwrap_or(self.advice(budget).0)));
    }
}
