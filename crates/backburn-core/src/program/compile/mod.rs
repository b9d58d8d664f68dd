//! Plans: a training step for feeds of one shape, prepared so that a run has nothing left to decide.
//!
//! `rewrite` makes a faster program with the gradients, `schedule` turns its steps into calls on buffers, `memory` fits
//! those into a budget, and `stages` gives them the form that `run` takes. A plan is never stored.

mod memory;
mod rewrite;
mod run;
mod schedule;
mod stages;
mod step;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt::{self, Display};
use std::sync::OnceLock;

use memory::{Layout, Rewritten};
pub use rewrite::{Rewrite, Rewrites};
use schedule::{Call, Task};
use stages::Stages;

use super::pictures::{ArenaBlock, Planned};
use super::{Program, ProgramError, Step, ValueId};
use crate::lower::cpu::kernels::routine::Kernel;
use crate::lower::cpu::kernels::{Function, Strides};
use crate::meta::{Metas, byte_size};
use crate::ops::{OpKind, Processor};

/// What a plan depends on of its backend.
pub(crate) struct Target {
    /// Whether our kernels can read its tensors.
    pub has_kernels: bool,
    pub relu: Function,
    pub processor: Processor,
}

/// What a plan is to give of a program, and from which feeds.
pub(crate) struct Request {
    /// The places of the outputs that come before the gradients. The first is the loss.
    pub results: Vec<usize>,
    /// The feeds that get a gradient, if the loss reaches them.
    pub trained: Vec<ValueId>,
    /// For each feed, the first that is the same tensor.
    pub same: Vec<ValueId>,
    /// Those of each feed that does not lie in row-major order.
    pub strides: Vec<Option<Strides>>,
    /// Whether each gradient is given as soon as it is final, and not at the end.
    pub gives_early: bool,
    pub budget: usize,
    pub rewrites: Rewrites,
    pub target: Target,
}

/// How a compiled step runs for one model and one shape of batch. It prints as a summary.
pub struct Plan {
    program: Program,
    stages: Stages,
    /// The values of the constants, from the first run on.
    constants: OnceLock<Box<dyn Any + Send + Sync>>,
    picture: Planned,
    /// The feeds whose gradients are the last outputs.
    pub(crate) reached: Vec<ValueId>,
    pub(crate) figures: Figures,
}

pub(crate) struct Figures {
    pub peak: usize,
    pub workspace: usize,
    /// The modelled time without recomputation, and that of recomputation with the number of its calls.
    pub time: u64,
    pub recomputed: (u64, usize),
    /// The op that holds the most memory at once, and its operands and results.
    pub largest: Option<(OpKind, Metas)>,
}

impl Plan {
    /// The plan that `request` asks for. If none fits its budget, it is the smallest.
    pub(crate) fn new(program: &Program, request: &Request) -> Result<Self, ProgramError> {
        let (Rewritten { program, reached }, layout) = memory::fitted(program, request)?;
        let Layout { schedule, allocation, spans, workspace, peak, recomputed } = layout;
        let held = |call: &&Call| {
            call.reads.iter().chain(&call.writes).map(|place| schedule.buffers[place.buffer].bytes()).sum::<usize>()
        };
        let describe = |step: &Step| {
            let mut metas = step.operands(&program.metas);
            metas.extend(program.metas[step.results.clone()].iter().cloned());
            (step.op.kind(), metas)
        };
        let largest = schedule.calls.iter().max_by_key(held).map(|call| describe(&program.steps[call.steps[0]]));
        let figures = Figures { peak, workspace, time: schedule.time() - recomputed.0, recomputed, largest };
        let stages = Stages::of(&program, request, &schedule, &allocation, spans);
        let block =
            |block: schedule::Block| ArenaBlock { bytes: block.offset..block.offset + block.bytes, calls: block.calls };
        let calls = schedule.calls.into_iter().map(|call| (call.kind(), call.steps)).collect();
        let picture =
            Planned { calls, blocks: allocation.blocks.into_iter().map(block).collect(), arena: allocation.bytes };
        Ok(Self { program, stages, constants: OnceLock::new(), picture, reached, figures })
    }

    /// The most memory that a run takes, as a budget counts it. The model, the batch and what the run gives are left out.
    pub fn peak_bytes(&self) -> usize {
        self.figures.peak
    }

    /// The part of that which is one block, and stays allocated between runs.
    pub fn arena_bytes(&self) -> usize {
        self.picture.arena
    }

    /// The modelled cost of recomputation, as a share of that of the forward and backward passes.
    pub fn recompute_ratio(&self) -> f64 {
        self.figures.recomputed.0 as f64 / self.figures.time.max(1) as f64
    }

    /// What each call is, in order: `"loop"`, `"product"`, `"pack"`, `"copy"`, or the name of an op.
    pub fn calls(&self) -> impl ExactSizeIterator<Item = &'static str> {
        self.picture.calls.iter().map(|(kind, steps)| kind.unwrap_or_else(|| self.program.steps[steps[0]].op.name()))
    }

    /// The page of its program, with the steps that share a call and a map of the arena.
    pub fn html(&self) -> impl Display {
        self.program.planned_html(&self.picture)
    }
}

impl Call {
    /// Its name, unless it has that of its op.
    fn kind(&self) -> Option<&'static str> {
        Some(match self.task {
            Task::Native(Kernel::Loop(_)) => "loop",
            Task::Native(Kernel::Product | Kernel::PackedProduct) => "product",
            Task::Native(Kernel::Pack) => "pack",
            Task::Native(Kernel::Copy) => "copy",
            Task::Native(Kernel::Other(_)) | Task::Backend => return None,
        })
    }
}

impl Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (steps, calls, extra) = (self.program.steps.len(), self.calls().len(), 100.0 * self.recompute_ratio());
        let [peak, arena] = [self.peak_bytes(), self.arena_bytes()].map(byte_size);
        write!(f, "{steps} steps in {calls} calls, a peak of {peak} with an arena of {arena}, {extra:.1} % extra work")
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plan({self})")
    }
}
