//! The untyped half of a ledger: its planner, with the journal and the report that follow it.

use alloc::vec::Vec;
use core::mem;

use super::BudgetKind;
use crate::Phase;
use crate::memory::MemoryReport;
use crate::memory::journal::Journal;
use crate::memory::planner::{Capacity, Event, Id, Planner, Pressure, Settings, Spec};
use crate::memory::report::Site;

pub(super) struct UsageTracker {
    pub planner: Planner,
    pub report: MemoryReport,
    /// The report of the latest finished step, for a budget that reports step by step.
    pub latest: MemoryReport,
    /// Kept only where there is something to tune.
    journal: Option<Journal>,
    next_id: Id,
    site: Option<Site>,
}

impl UsageTracker {
    pub fn new(capacity: Capacity, (settings, pressure): (Settings, Pressure)) -> Self {
        let budget = capacity.budget;
        Self {
            planner: Planner::new(capacity, settings, pressure),
            report: MemoryReport::new(budget),
            latest: MemoryReport::new(budget),
            journal: (budget != usize::MAX).then(Journal::default),
            next_id: 0,
            site: None,
        }
    }

    pub fn announce(&mut self, site: Site, cost: u64) {
        self.report.note_work(cost);
        self.site = Some(site);
    }

    pub fn admit(&mut self, spec: Spec) -> Id {
        // Passes that never run backward would otherwise add up in one journal.
        if self.planner.is_empty() {
            self.take_journal();
        }
        let id = self.next_id;
        self.next_id += spec.bytes as u64 + 1;
        self.post(Event::Admit(id, spec));
        id
    }

    pub fn post(&mut self, event: Event) {
        self.write(&event);
        self.planner.apply(&event);
        if matches!(event, Event::Admit(..) | Event::Hold(_)) {
            self.sample(None);
        }
    }

    /// Begins [`Event::Fetch`], whose replays the caller makes one by one.
    pub fn plan(&mut self, id: Id) -> Vec<Id> {
        self.write(&Event::Fetch(id));
        self.planner.plan(id)
    }

    pub fn replay(&mut self, id: Id) {
        let before = self.planner.extra;
        self.planner.replay(id);
        if self.planner.is_work(id) {
            self.report.note_recomputed(self.planner.extra - before);
            self.sample(Some(Phase::Recompute));
        }
    }

    /// Ends a step. Gives its journal, and whether the budget made it recompute.
    pub fn close_step(&mut self, kind: BudgetKind) -> (Journal, bool) {
        if kind == BudgetKind::Strategy {
            let next = MemoryReport::new(self.report.budget_bytes());
            self.latest = mem::replace(&mut self.report, next);
        }
        (self.take_journal(), self.planner.pressure == Pressure::Tight && self.planner.extra > 0)
    }

    fn take_journal(&mut self) -> Journal {
        let origin = self.next_id;
        self.journal.as_mut().map(|journal| mem::replace(journal, Journal::starting_at(origin))).unwrap_or_default()
    }

    fn write(&mut self, event: &Event) {
        if let Some(journal) = &mut self.journal {
            journal.write(event);
        }
    }

    fn sample(&mut self, phase: Option<Phase>) {
        if let Some(site) = &self.site {
            self.report.note_bytes(self.planner.latest, phase.unwrap_or(site.phase), site);
        }
    }
}
