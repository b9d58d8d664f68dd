//! The memory of a plan, and the search for one that fits a budget.

use alloc::vec::Vec;

use super::Request;
use super::rewrite::{self, Aim};
use super::schedule::{Allocation, Call, Recipes, Schedule, Storage, Task, lowered};
use super::stages::{Span, spans};
use crate::lower::cpu::kernels::routine::{Arena, Kernel};
use crate::ops::Op;
use crate::program::{Program, ProgramError, ValueId};

/// Each limit that is tried is this share of the last.
const TIGHTENING: f64 = 0.95;

/// So many limits in a row that gain nothing end the search.
const PATIENCE: usize = 12;

/// A program for the step, with the feeds that it has gradients for.
pub struct Rewritten {
    pub program: Program,
    pub reached: Vec<ValueId>,
}

/// A schedule with its memory.
pub struct Layout {
    pub schedule: Schedule,
    pub allocation: Allocation,
    pub spans: Vec<Span>,
    /// The most that the temporaries of kernels take.
    pub workspace: usize,
    /// That, the arena, the constants, and the most that tensors take.
    pub peak: usize,
    /// The modelled time and the number of the calls that make a buffer again.
    pub recomputed: (u64, usize),
}

/// The fastest plan that fits the budget of `request`, or else the smallest. Any budget that the latter fits is met.
pub fn fitted(program: &Program, request: &Request) -> Result<(Rewritten, Layout), ProgramError> {
    let all = request.rewrites.on(request.target.has_kernels);
    let attempt = |aim: Aim| {
        let rewrites = all.aimed_at(aim);
        let (program, reached) = rewrite::step(program, request, rewrites)?;
        let rewritten = Rewritten { program, reached };
        let layout = Layout::of(lowered(&rewritten.program, request, rewrites), &rewritten, request, aim == Aim::Speed);
        Ok::<_, ProgramError>((rewritten, layout))
    };
    let fastest = attempt(Aim::Speed)?;
    if fastest.1.peak <= request.budget {
        return Ok(fastest);
    }

    let (rewritten, plain) = attempt(Aim::Memory)?;
    let (schedule, mut limit) = (plain.schedule.clone(), plain.peak);
    let (recipes, mut best, mut idle) = (Recipes::of(&schedule, &rewritten.program), plain, 0);
    while best.peak > request.budget && idle < PATIENCE {
        limit = (limit as f64 * TIGHTENING) as usize;
        let Some(tighter) = recipes.within(limit) else { break };
        let recomputed =
            (tighter.time() - schedule.time().min(tighter.time()), tighter.calls.len() - schedule.calls.len());
        match Layout::of(tighter, &rewritten, request, false) {
            layout if layout.peak < best.peak => (best, idle) = (Layout { recomputed, ..layout }, 0),
            _ => idle += 1,
        }
    }
    Ok(if fastest.1.peak <= best.peak { fastest } else { (rewritten, best) })
}

impl Layout {
    fn of(schedule: Schedule, Rewritten { program, reached }: &Rewritten, request: &Request, nests: bool) -> Self {
        let (allocation, spans) = (Allocation::of(&schedule, program, nests), spans(&schedule, request, reached));
        let most = |bytes: &dyn Fn(&Call) -> usize| schedule.calls.iter().map(bytes).max().unwrap_or(0);
        let workspace = most(&room) + most(&|call| temporaries(call, program, request));
        let peak = allocation.bytes + workspace + constants(&schedule, &spans) + peak_of_tensors(&schedule, &spans);
        Self { schedule, allocation, spans, workspace, peak, recomputed: (0, 0) }
    }
}

/// What the arena keeps for `call`, beside its block.
fn room(call: &Call) -> usize {
    match call.task {
        Task::Native(Kernel::Product) => {
            Arena::room_for([call.reads[0].shape[0], call.reads[1].shape[1], call.reads[1].shape[0]])
        }
        _ => 0,
    }
}

/// What the kernel of `call` takes and gives back.
fn temporaries(call: &Call, program: &Program, request: &Request) -> usize {
    let step = &program.steps[call.steps[0]];
    let (args, processor) = (|| step.operands(&program.metas), request.target.processor);
    match (&call.task, &step.op) {
        (Task::Native(Kernel::Other(_)), Op::ConvInputGrad(op)) => {
            Op::from(op.conv.clone()).workspace(processor, &args())
        }
        (Task::Native(Kernel::Other(_)), Op::Attention(_) | Op::AttentionGrad(_)) => {
            let [queries, keys] = [0, 1].map(|arg| &call.reads[arg].shape);
            Arena::room_for([queries[2], keys[2], keys[3]]) + 2 * Arena::room_for([queries[2], keys[3], keys[2]])
        }
        (Task::Native(Kernel::Other(_)) | Task::Backend, op) => op.workspace(processor, &args()),
        _ => 0,
    }
}

/// The bytes of the constants that are read, which the plan keeps.
fn constants(schedule: &Schedule, spans: &[Span]) -> usize {
    let read: hashbrown::HashSet<_> = spans.iter().flat_map(|span| &span.operands).collect();
    let buffers = read.into_iter().map(|&buffer| &schedule.buffers[buffer]);
    buffers.filter(|buffer| matches!(buffer.storage, Storage::Constant(_))).map(|buffer| buffer.meta.bytes()).sum()
}

/// A stage holds all its operands and results at once.
fn peak_of_tensors(schedule: &Schedule, spans: &[Span]) -> usize {
    let mut last_uses = alloc::vec![0; schedule.buffers.len()];
    for (number, span) in spans.iter().enumerate() {
        span.operands.iter().chain(&span.results).for_each(|&buffer| last_uses[schedule.base(buffer)] = number);
    }
    let (mut freed, mut alive, mut peak) = (alloc::vec![0; spans.len()], 0, 0);
    for (number, span) in spans.iter().enumerate() {
        for &buffer in span.results.iter().filter(|&&buffer| schedule.buffers[buffer].storage == Storage::Tensor) {
            alive += schedule.buffers[buffer].bytes();
            freed[last_uses[buffer]] += schedule.buffers[buffer].bytes();
        }
        peak = alive.max(peak);
        alive -= freed[number];
    }
    peak
}
