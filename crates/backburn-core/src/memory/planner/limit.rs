//! Holding to the limit, and raising it when the budget proves out of reach.
//!
//! It rises in small steps, and only while the backward pass is too slow. So it ends near the least budget that
//! would have been met, however far below that the budget was.

use super::{Planner, Pressure};

/// How far the backward pass has come, and at what cost, since the limit last rose.
#[derive(Default)]
pub(super) struct Pace {
    /// The reads of a whole pass, and those made.
    reads: usize,
    served: usize,
    /// The cost of recomputation when the limit rose, if it has.
    extra_at_rise: Option<u64>,
}

impl Pace {
    /// The pace of a pass that has `reads` ahead of it.
    pub fn before(reads: usize) -> Self {
        Self { reads, ..Self::default() }
    }

    pub fn expect(&mut self, reads: usize) {
        self.reads = self.reads.max(reads);
    }

    pub fn serve(&mut self) {
        self.served += 1;
    }
}

impl Planner {
    /// The forward passes' worth of recomputation that a whole backward pass may take, beside a start.
    const SLOWEST_PACE: f64 = 6.0;

    /// Takes `bytes`, after evicting what must go. If nothing can, the limit rises.
    pub(super) fn allocate(&mut self, bytes: usize) {
        let limit = self.limit;
        while self.bytes.saturating_add(bytes) > self.limit {
            if let Some(victim) = self.victim() {
                self.pressure = Pressure::Tight;
                self.drop_value(victim);
            } else if !self.forget_spares() {
                // A little more than is wanted, or each further allocation would cost a scan.
                let wanted = self.bytes.saturating_add(bytes);
                self.limit = wanted.saturating_add(wanted / 32);
            }
        }
        self.bytes = self.bytes.saturating_add(bytes);
        (self.latest, self.peak) = ((self.bytes, self.limit > limit), self.peak.max(self.bytes));
    }

    /// Gives more room to the values that can be evicted, if recomputation has outrun the pass.
    pub(super) fn bound_recomputation(&mut self) {
        let Pace { reads, served, extra_at_rise } = self.pace;
        let (spent, start) = extra_at_rise.map_or((self.extra, 3.0), |before| (self.extra - before, 1.0));
        let (passes, progress) = (spent as f64 / self.tape_cost.max(1) as f64, served as f64 / reads.max(1) as f64);
        if passes > start + Self::SLOWEST_PACE * progress {
            let room: usize = self.pool.iter().map(|&id| self.entries[id].bytes).sum();
            let is_far_off = passes > 4.0 * Self::SLOWEST_PACE * progress;
            self.limit = self.limit.saturating_add(room / if is_far_off { 3 } else { 8 });
            self.pace = Pace { reads, served: 0, extra_at_rise: Some(self.extra) };
        }
    }
}
