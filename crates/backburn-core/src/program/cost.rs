//! The work and the memory of an evaluation, from its shapes alone.
//!
//! The model is that of the CPU backends: a view shares its operand's buffer, reshaping a strided view copies it, and
//! many kernels write over an operand that nothing else holds.

use alloc::vec::Vec;
use core::fmt;

use super::{Program, Step, ValueId};
use crate::lower::overwrites_on_cpu;
use crate::meta::{Meta, byte_size};
use crate::ops::{Aliasing, Processor, Work};

pub(super) struct Costs {
    pub flops: u64,
    /// The bytes of the feeds.
    pub feeds: usize,
    /// The bytes that are alive while each step runs.
    pub timeline: Vec<usize>,
}

/// Where a value's elements are.
#[derive(Clone, Copy)]
struct Location {
    /// The value for which the buffer was allocated.
    buffer: ValueId,
    /// Whether the value fills it in row-major order.
    dense: bool,
}

impl Costs {
    pub fn of(program: &Program, metas: &[Meta]) -> Self {
        let feeds = program.feeds.len();
        let mut locations: Vec<_> = (0..metas.len()).map(|buffer| Location { buffer, dense: true }).collect();
        let reads = program.reads(&program.results);
        // The reads to come of each buffer. The caller's hold on a feed is one that never comes.
        let mut holds: Vec<u32> =
            (0..metas.len()).map(|value| if value < feeds { reads[value] + 1 } else { 0 }).collect();
        let fed: u128 = metas[..feeds].iter().map(|meta| meta.bytes() as u128).sum();
        let (mut alive, mut flops, mut timeline) = (fed, 0u64, Vec::with_capacity(program.steps.len()));
        let bytes = |alive: u128| usize::try_from(alive).unwrap_or(usize::MAX);

        for step in &program.steps {
            if step.results.clone().all(|result| reads[result] == 0) {
                timeline.push(bytes(alive));
                continue;
            }
            let args = step.operands(metas);
            flops = flops.saturating_add(step.flops(&args, &metas[step.results.start]));
            for result in step.results.clone() {
                match step.reused(metas, &locations, &holds).filter(|_| result + 1 == step.results.end) {
                    Some(location) => locations[result] = location,
                    None => alive += metas[result].bytes() as u128,
                }
                holds[locations[result].buffer] += reads[result] + 1;
            }
            timeline.push(bytes(alive + step.op.workspace(Processor::Vector, &args) as u128));
            for value in step.args.iter().copied().chain(step.results.clone()) {
                let buffer = locations[value].buffer;
                holds[buffer] -= 1;
                if holds[buffer] == 0 {
                    alive -= metas[buffer].bytes() as u128;
                }
            }
        }
        Self { flops, feeds: bytes(fed), timeline }
    }

    pub fn peak(&self) -> usize {
        self.timeline.iter().copied().fold(self.feeds, usize::max)
    }
}

impl Step {
    /// The place of the last result, if it needs no buffer of its own.
    fn reused(&self, metas: &[Meta], locations: &[Location], holds: &[u32]) -> Option<Location> {
        let first = *self.args.first()?;
        let (location, result) = (locations[first], &metas[self.results.end - 1]);
        match self.op.facts().aliasing {
            Aliasing::Identity => Some(location),
            Aliasing::IfDense => location.dense.then_some(location),
            Aliasing::Permuted | Aliasing::Strided => Some(Location { dense: false, ..location }),
            Aliasing::Never => {
                let is_spent = |&(arg, &value): &(usize, &ValueId)| {
                    let Location { buffer, dense } = locations[value];
                    dense && holds[buffer] == 1 && metas[value] == *result && overwrites_on_cpu(&self.op, arg)
                };
                self.args.iter().enumerate().find(is_spent).map(|(_, &value)| locations[value])
            }
        }
    }

    fn flops(&self, args: &[Meta], result: &Meta) -> u64 {
        let products = self.op.flops(args, result);
        let computes = !self.op.facts().is_view() && !matches!(self.op.facts().work, Work::Copy | Work::BulkCopy);
        match args.first() {
            Some(first) if products == 0 && first.dtype.is_float() && computes => {
                first.shape.count().max(result.shape.count()) as u64
            }
            _ => products,
        }
    }
}

impl fmt::Display for Costs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.flops.max(1).ilog(1000) as usize).min(4);
        let (amount, prefix) = (self.flops as f64 / 1000u64.pow(power as u32) as f64, ["", "k", "M", "G", "T"][power]);
        let (digits, peak, feeds) = (power.min(1), byte_size(self.peak()), byte_size(self.feeds));
        write!(f, "{amount:.digits$} {prefix}FLOP, a peak of {peak} with {feeds} of feeds")
    }
}
