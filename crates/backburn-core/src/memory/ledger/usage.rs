//! The untyped half of a ledger: its planner, with the journal and the report that follow it.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem;

use hashbrown::HashSet;

use super::BudgetKind;
use crate::Phase;
use crate::memory::MemoryReport;
use crate::memory::journal::Journal;
use crate::memory::planner::{Capacity, Event, Id, Planner, Pressure, Settings, Spec};
use crate::memory::report::Site;

/// A weight that an op reads.
pub(crate) struct Parameter {
    /// The address of its buffer where that shows, and else its id.
    pub identity: u64,
    pub bytes: usize,
}

/// What a pass leaves behind.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PassEnd {
    Gradients,
    /// More graph, or nothing if it failed. The tuner learns only from a step that is whole.
    Unfinished,
}

/// How far a strategy's step has come.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Begun,
    HasNodes,
    Ended,
}

pub(super) struct UsageTracker {
    pub planner: Planner,
    pub report: MemoryReport,
    /// The report of the latest finished step, for a budget that reports step by step.
    pub latest: Option<Box<MemoryReport>>,
    /// Kept only where there is something to tune.
    journal: Option<Journal>,
    next_id: Id,
    site: Option<Site>,
    progress: Progress,
    parameters: HashSet<u64>,
    /// Whether the graph lies in the memory that the budget is for, and the bytes held for it there.
    charges_graph: bool,
    graph_charge: usize,
    graph_bytes: usize,
    /// The bytes of the nodes that no account stands for yet.
    unbilled: usize,
}

impl UsageTracker {
    /// A graph is charged for what it takes beyond this, in steps of a sixteenth of this.
    const NEGLIGIBLE_GRAPH: usize = 128 << 10;

    pub fn new(capacity: Capacity, (settings, pressure): (Settings, Pressure), charges_graph: bool) -> Self {
        let budget = capacity.budget;
        Self {
            planner: Planner::new(capacity, settings, pressure),
            report: MemoryReport::new(budget),
            latest: None,
            journal: (budget != usize::MAX).then(Journal::default),
            next_id: 0,
            site: None,
            progress: Progress::Begun,
            parameters: HashSet::new(),
            charges_graph,
            graph_charge: 0,
            graph_bytes: 0,
            unbilled: 0,
        }
    }

    /// Says which op the next events belong to, what it costs, and what the nodes and entries take by now.
    pub fn announce(&mut self, site: Site, cost: u64, graph_bytes: usize) {
        self.report.note_work(cost);
        self.report.note_graph(graph_bytes);
        (self.site, self.graph_bytes) = (Some(site), graph_bytes);
        let due = graph_bytes.saturating_sub(Self::NEGLIGIBLE_GRAPH).next_multiple_of(Self::NEGLIGIBLE_GRAPH / 16);
        match mem::replace(&mut self.graph_charge, if self.charges_graph { due } else { 0 }) {
            before if before < self.graph_charge => self.post(Event::Hold(due - before)),
            before if before > self.graph_charge => self.post(Event::Release(before - due)),
            _ => {}
        }
    }

    pub fn has_negligible_graph(&self) -> bool {
        self.graph_bytes < Self::NEGLIGIBLE_GRAPH
    }

    pub fn note_parameter(&mut self, Parameter { identity, bytes }: Parameter) {
        if self.parameters.insert(identity) {
            self.report.note_parameter(bytes);
        }
    }

    /// Adds a node of so many `bytes`. Gives all that no account stands for, if this node is to have one.
    pub fn bill(&mut self, bytes: usize, has_entry: bool) -> Option<usize> {
        self.unbilled += bytes;
        let is_first = mem::replace(&mut self.progress, Progress::HasNodes) != Progress::HasNodes;
        let is_due = self.has_negligible_graph() || self.unbilled >= Self::NEGLIGIBLE_GRAPH / 16;
        (has_entry || is_first || is_due).then(|| mem::take(&mut self.unbilled))
    }

    pub fn admit(&mut self, spec: Spec) -> Id {
        // Passes that never run backward would otherwise add up in one journal.
        if self.planner.is_empty() {
            self.take_journal();
        }
        self.report.note_workspace(spec.workspace);
        let id = self.next_id;
        self.next_id += 1;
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

    /// Ends a step. Gives its journal, and whether the budget made it recompute, if it is one to learn from.
    pub fn end_pass(&mut self, kind: BudgetKind, end: PassEnd) -> Option<(Journal, bool)> {
        if kind == BudgetKind::Strategy {
            self.end_report();
        }
        if end == PassEnd::Unfinished {
            self.planner.restart((self.planner.settings, self.planner.pressure));
            return None;
        }
        Some((self.take_journal(), self.planner.pressure == Pressure::Tight && self.planner.extra > 0))
    }

    /// Whether a pass has ended the step, or all that it made is gone.
    pub fn has_ended(&self, has_nodes: bool) -> bool {
        match self.progress {
            Progress::Begun => self.site.is_some() && self.planner.is_empty(),
            Progress::HasNodes => !has_nodes,
            Progress::Ended => true,
        }
    }

    pub fn resume(&mut self) -> bool {
        let is_read = self.planner.reads > 0;
        if is_read {
            self.progress = Progress::HasNodes;
        }
        is_read
    }

    /// The report that a user gets.
    pub fn finished(&mut self, kind: BudgetKind, has_nodes: bool) -> &mut MemoryReport {
        if kind != BudgetKind::Strategy {
            return &mut self.report;
        }
        if self.progress == Progress::HasNodes && !has_nodes {
            self.end_report();
        }
        self.latest.get_or_insert_with(|| Box::new(MemoryReport::new(self.report.budget_bytes())))
    }

    /// Gives that report away, with all the room that the step took.
    pub fn close(&mut self, kind: BudgetKind, has_nodes: bool) -> MemoryReport {
        self.planner.shrink();
        self.parameters = HashSet::new();
        let empty = MemoryReport::new(self.report.budget_bytes());
        mem::replace(self.finished(kind, has_nodes), empty)
    }

    fn end_report(&mut self) {
        let next = MemoryReport::new(self.report.budget_bytes());
        (self.latest, self.progress) = (Some(Box::new(mem::replace(&mut self.report, next))), Progress::Ended);
        self.parameters.clear();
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
