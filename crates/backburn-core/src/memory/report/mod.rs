//! What a step took under a budget.

mod svg;
mod text;

use alloc::vec::Vec;
use core::cmp::Reverse;

use crate::meta::{Meta, Shape};
use crate::ops::OpKind;
use crate::{Error, Phase};

/// What the budget counted during a step. It prints as a summary, and [`svg`](Self::svg) draws it.
///
/// The budget holds for each device by itself. With several, the peak and the timeline are those of the fullest.
#[derive(Clone, Debug)]
pub struct MemoryReport {
    budget: usize,
    peak: usize,
    peak_site: Option<Site>,
    work: u64,
    extra: u64,
    recomputed_ops: usize,
    packed_masks: usize,
    offloaded: usize,
    graph: usize,
    workspace: usize,
    parameters: usize,
    gradients: usize,
    saved: Vec<SavedBy>,
    timeline: Timeline,
}

/// The bytes in use at one point of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sample {
    /// The bytes that the budget counts.
    pub bytes: usize,
    /// What was running.
    pub phase: Phase,
}

/// The values that ops of one kind saved for their backward steps. A value counts for the first op to save it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SavedBy {
    /// The kind of op.
    pub op: OpKind,
    /// How many values.
    pub count: usize,
    /// Their bytes, whether or not they were evicted later.
    pub bytes: usize,
    /// The bytes of the largest.
    pub largest_bytes: usize,
    /// The shape of the largest.
    pub largest_shape: Vec<usize>,
}

/// An op at work.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub op: OpKind,
    pub phase: Phase,
    /// The shape of its largest operand.
    pub shape: Shape,
}

impl Site {
    pub fn new(op: OpKind, phase: Phase, operands: &[Meta]) -> Self {
        let largest = operands.iter().max_by_key(|meta| meta.bytes());
        Self { op, phase, shape: largest.expect("an op has an operand or a result").shape.clone() }
    }
}

/// Samples at an even pace. When they grow too many, each pair gives way to its higher half.
#[derive(Clone, Debug, Default)]
struct Timeline {
    samples: Vec<Sample>,
    halvings: u32,
    events: u64,
}

impl Timeline {
    const LONGEST: usize = 1024;

    fn push(&mut self, sample: Sample) {
        let higher = |a: Sample, b: Sample| if b.bytes > a.bytes { b } else { a };
        if self.events >> self.halvings == Self::LONGEST as u64 {
            self.samples = self.samples.chunks_exact(2).map(|pair| higher(pair[0], pair[1])).collect();
            self.halvings += 1;
        }
        match self.samples.get_mut((self.events >> self.halvings) as usize) {
            Some(open) => *open = higher(*open, sample),
            None => self.samples.push(sample),
        }
        self.events += 1;
    }
}

impl MemoryReport {
    /// The budget that was asked for.
    pub fn budget_bytes(&self) -> usize {
        self.budget
    }

    /// What the budget counts, at its highest.
    pub fn peak_bytes(&self) -> usize {
        self.peak
    }

    /// How far the peak lay above the budget; zero when the budget held.
    pub fn overshoot_bytes(&self) -> usize {
        self.peak.saturating_sub(self.budget)
    }

    /// The op that forced the overshoot or, without one, ran at the peak. `None` if no op made a value.
    pub fn peak_op(&self) -> Option<OpKind> {
        self.peak_site.as_ref().map(|site| site.op)
    }

    /// The modelled cost of recomputation, as a share of that of the forward and backward passes.
    pub fn recompute_ratio(&self) -> f64 {
        self.extra as f64 / self.work.max(1) as f64
    }

    /// How many times an op was run again, or a mask unpacked. Views do not count.
    pub fn recomputed_ops(&self) -> usize {
        self.recomputed_ops
    }

    /// How many dropout masks were packed to bits.
    pub fn packed_masks(&self) -> usize {
        self.packed_masks
    }

    /// The bytes that were moved to the host.
    pub fn offloaded_bytes(&self) -> usize {
        self.offloaded
    }

    /// What the graph's nodes and the budget's own books took at most. They lie on the host, so only a CPU's budget
    /// counts them, and only beyond 128 KiB.
    pub fn graph_bytes(&self) -> usize {
        self.graph
    }

    /// The most that one kernel or backward step took beside its operands and results. The budget counts it.
    pub fn workspace_bytes(&self) -> usize {
        self.workspace
    }

    /// The parameters that the step read, trained or frozen. The budget does not count them.
    pub fn parameter_bytes(&self) -> usize {
        self.parameters
    }

    /// The gradients that the step made for parameters. The budget does not count them.
    pub fn gradient_bytes(&self) -> usize {
        self.gradients
    }

    /// What each kind of op saved, most bytes first.
    pub fn saved(&self) -> &[SavedBy] {
        &self.saved
    }

    /// The bytes in use from allocation to allocation. A long step is thinned to about a thousand local peaks.
    pub fn timeline(&self) -> &[Sample] {
        &self.timeline.samples
    }
}

impl MemoryReport {
    pub(crate) fn new(budget: usize) -> Self {
        Self {
            budget,
            peak: 0,
            peak_site: None,
            work: 0,
            extra: 0,
            recomputed_ops: 0,
            packed_masks: 0,
            offloaded: 0,
            graph: 0,
            workspace: 0,
            parameters: 0,
            gradients: 0,
            saved: Vec::new(),
            timeline: Timeline::default(),
        }
    }

    /// That of a compiled step, which takes its peak throughout.
    #[cfg(feature = "cpu")]
    pub(crate) fn of_plan(
        budget: usize,
        peak_site: Option<Site>,
        [peak, workspace]: [usize; 2],
        work: u64,
        (extra, recomputed_ops): (u64, usize),
    ) -> Self {
        let mut report = Self { peak, peak_site, work, extra, recomputed_ops, workspace, ..Self::new(budget) };
        [Phase::Forward, Phase::Backward]
            .into_iter()
            .for_each(|phase| report.timeline.push(Sample { bytes: peak, phase }));
        report
    }

    pub(crate) fn has_ops(&self) -> bool {
        self.peak_site.is_some()
    }

    pub(crate) fn note_work(&mut self, cost: u64) {
        self.work = self.work.saturating_add(cost);
    }

    pub(crate) fn note_recomputed(&mut self, cost: u64) {
        self.extra = self.extra.saturating_add(cost);
        self.recomputed_ops += 1;
    }

    pub(crate) fn note_stowed(&mut self, is_packed: bool, bytes: usize) {
        if is_packed { self.packed_masks += 1 } else { self.offloaded += bytes }
    }

    pub(crate) fn note_graph(&mut self, bytes: usize) {
        self.graph = self.graph.max(bytes);
    }

    pub(crate) fn note_workspace(&mut self, bytes: usize) {
        self.workspace = self.workspace.max(bytes);
    }

    pub(crate) fn note_parameter(&mut self, bytes: usize) {
        self.parameters += bytes;
    }

    pub(crate) fn note_gradients(&mut self, bytes: usize) {
        self.gradients += bytes;
    }

    /// `forced` says that nothing could be evicted to make this room.
    pub(crate) fn note_bytes(&mut self, (bytes, forced): (usize, bool), phase: Phase, site: &Site) {
        self.timeline.push(Sample { bytes, phase });
        // Above the budget, the blame stays with the op that had to raise the limit, not with those that fill it.
        let sets_peak = bytes > self.peak && (forced || self.peak <= self.budget);
        if sets_peak || self.peak_site.is_none() {
            self.peak_site = Some(Site { phase, ..site.clone() });
        }
        self.peak = self.peak.max(bytes);
    }

    pub(crate) fn note_saved(&mut self, op: OpKind, shape: &[usize], bytes: usize) {
        self.add_saved(SavedBy { op, count: 1, bytes, largest_bytes: bytes, largest_shape: shape.to_vec() });
    }

    fn add_saved(&mut self, more: SavedBy) {
        match self.saved.iter_mut().find(|row| row.op == more.op) {
            None => self.saved.push(more),
            Some(row) => {
                (row.count, row.bytes) = (row.count + more.count, row.bytes + more.bytes);
                if more.largest_bytes > row.largest_bytes {
                    (row.largest_bytes, row.largest_shape) = (more.largest_bytes, more.largest_shape);
                }
            }
        }
    }

    /// The report of two devices together.
    pub(crate) fn merge(self, other: Self) -> Self {
        let (mut fuller, other) = if other.peak >= self.peak { (other, self) } else { (self, other) };
        fuller.note_work(other.work);
        fuller.extra = fuller.extra.saturating_add(other.extra);
        fuller.recomputed_ops += other.recomputed_ops;
        fuller.packed_masks += other.packed_masks;
        fuller.offloaded += other.offloaded;
        other.saved.into_iter().for_each(|row| fuller.add_saved(row));
        fuller.saved.sort_by_key(|row| Reverse(row.bytes));
        fuller
    }

    /// The error of a strict budget, if the budget did not hold.
    pub(crate) fn refusal(&self) -> Option<Error> {
        let site = self.peak_site.as_ref().filter(|_| self.overshoot_bytes() > 0)?;
        Some(Error::OverBudget { budget: self.budget, needed: self.peak, op: site.op, shape: site.shape.to_vec() })
    }
}
