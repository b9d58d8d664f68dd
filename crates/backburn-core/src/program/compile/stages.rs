//! A schedule as it runs: routines of our kernels, and between them the ops of the backend, on a table of tensors.

use alloc::vec::Vec;
use core::ops::Range;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::Request;
use super::schedule::{Allocation, BufferId, Call, Place, Schedule, Storage, Task};
use crate::lower::cpu::kernels::Element;
use crate::lower::cpu::kernels::routine::{self, Home, Kernel, Parameter, Routine};
use crate::meta::DType;
use crate::program::{Program, ValueId};

/// Where a stage finds a tensor.
#[derive(Clone, Copy)]
pub enum Source {
    Constant(usize),
    /// In this slot of the table, whose first slots hold the feeds.
    Shared(usize),
    /// The same, for the last time.
    Moved(usize),
}

pub enum Action {
    /// The op of this step.
    Op(usize),
    Routine(Routine),
    /// Hands its operand to the caller, as this output.
    Give(usize),
}

pub struct Stage {
    pub action: Action,
    pub operands: SmallVec<[Source; 2]>,
    /// The slot of each result that is read.
    pub results: SmallVec<[Option<usize>; 2]>,
}

/// The calls of one stage, or none for an output, and the tensors that it reads and makes.
pub struct Span {
    pub calls: Range<usize>,
    output: Option<usize>,
    pub operands: Vec<BufferId>,
    pub results: Vec<BufferId>,
}

/// The stages of `schedule`. The last outputs are the gradients of the feeds `reached`.
pub fn spans(schedule: &Schedule, request: &Request, reached: &[ValueId]) -> Vec<Span> {
    let calls = &schedule.calls;
    let mut last_uses = alloc::vec![0; schedule.buffers.len()];
    for (number, call) in calls.iter().enumerate() {
        call.reads.iter().chain(&call.writes).for_each(|place| last_uses[schedule.base(place.buffer)] = number + 1);
    }
    // An optimizer can write over a weight once the step has let go of it.
    let moment = |output: usize| match output.checked_sub(request.results.len()).filter(|_| request.gives_early) {
        Some(gradient) => {
            last_uses[schedule.base(schedule.outputs[output])].max(last_uses[request.same[reached[gradient]]])
        }
        None => calls.len(),
    };
    let mut gifts: Vec<_> = (0..schedule.outputs.len()).map(|output| (moment(output), output)).collect();
    gifts.sort_unstable();

    let (mut spans, mut start, is_native) = (Vec::new(), 0, |call: &Call| matches!(call.task, Task::Native(_)));
    for (moment, output) in gifts {
        for together in calls[start..moment].chunk_by(|a, b| is_native(a) && is_native(b)) {
            let tensors = |places: fn(&Call) -> &Vec<Place>| {
                let buffers = together.iter().flat_map(places).map(|place| place.buffer);
                buffers.filter(|&buffer| schedule.buffers[buffer].storage != Storage::Arena).collect::<Vec<_>>()
            };
            let (mut operands, results) = (tensors(|call| &call.reads), tensors(|call| &call.writes));
            if is_native(&together[0]) {
                let mut known: hashbrown::HashSet<_> = results.iter().copied().collect();
                operands.retain(|&buffer| known.insert(buffer));
            }
            spans.push(Span { calls: start..start + together.len(), output: None, operands, results });
            start += together.len();
        }
        spans.push(Span {
            calls: start..start,
            output: Some(output),
            operands: [schedule.outputs[output]].into(),
            results: Vec::new(),
        });
    }
    spans
}

/// All that a run needs but the program's ops.
pub struct Stages {
    pub stages: Vec<Stage>,
    /// The values that are computed once.
    pub constants: Vec<ValueId>,
    pub slots: usize,
    /// Whether each feed is read.
    pub reads_feed: Vec<bool>,
}

impl Stages {
    pub fn of(
        program: &Program,
        request: &Request,
        schedule: &Schedule,
        allocation: &Allocation,
        spans: Vec<Span>,
    ) -> Self {
        let feeds = program.feeds.len();
        let mut reads = alloc::vec![0; schedule.buffers.len()];
        spans.iter().flat_map(|span| &span.operands).for_each(|&buffer| reads[buffer] += 1);
        let reads_feed = reads[..feeds].iter().map(|&reads| reads > 0).collect();
        let mut this = Self { stages: Vec::new(), constants: Vec::new(), slots: feeds, reads_feed };
        let (mut places, mut free): (HashMap<BufferId, usize>, Vec<usize>) =
            ((0..feeds).zip(0..).collect(), Vec::new());
        for span in spans {
            let mut source = |&buffer: &BufferId| {
                reads[buffer] -= 1;
                match schedule.buffers[buffer].storage {
                    Storage::Constant(value) => Source::Constant(*places.entry(buffer).or_insert_with(|| {
                        this.constants.push(value);
                        this.constants.len() - 1
                    })),
                    _ if reads[buffer] > 0 => Source::Shared(places[&buffer]),
                    _ => {
                        free.push(places[&buffer]);
                        Source::Moved(places[&buffer])
                    }
                }
            };
            let operands = span.operands.iter().map(&mut source).collect();
            let mut slot = |buffer: BufferId| {
                let slot = free.pop().unwrap_or(this.slots);
                this.slots = this.slots.max(slot + 1);
                *places.entry(buffer).or_insert(slot)
            };
            let results = span.results.iter().map(|&buffer| (reads[buffer] > 0).then(|| slot(buffer))).collect();
            let action = match (span.output, schedule.calls[span.calls.clone()].first()) {
                (Some(output), _) => Action::Give(output),
                (_, Some(Call { task: Task::Backend, steps, .. })) => Action::Op(steps[0]),
                _ => Action::Routine(routine(&span, request, schedule, allocation)),
            };
            this.stages.push(Stage { action, operands, results });
        }
        this
    }
}

fn routine(span: &Span, request: &Request, schedule: &Schedule, allocation: &Allocation) -> Routine {
    let operands = span.operands.iter().copied().zip((0..).map(Home::Operand));
    let homes: HashMap<_, _> = operands.chain(span.results.iter().copied().zip((0..).map(Home::Result))).collect();
    let placed = |Place { buffer, start, shape, strides }: &Place| {
        let (home, first) = homes.get(buffer).map_or((Home::Arena, allocation.offsets[*buffer] / 4), |&home| (home, 0));
        routine::Place { home, start: first as isize + start, shape: shape.clone(), strides: strides.clone() }
    };
    let call = |Call { task, reads, writes, .. }: &Call| {
        let Task::Native(kernel) = task else { unreachable!("a routine has only our kernels") };
        let [reads, writes] = [reads, writes].map(|places| places.iter().map(placed).collect::<Vec<_>>());
        let is_made_there =
            matches!(kernel, Kernel::Copy) && (reads[0].home, reads[0].start) == (writes[0].home, writes[0].start);
        (!is_made_there).then(|| routine::Call { kernel: kernel.clone(), reads, writes })
    };
    let shape = |&buffer: &BufferId| schedule.buffers[buffer].meta.shape[..].into();
    let parameter = |buffer: &BufferId| {
        let element = match schedule.buffers[*buffer].meta.dtype {
            DType::F32 => Element::F32,
            DType::Bool => Element::Bool,
            _ => Element::I64,
        };
        Parameter { element, shape: shape(buffer), strides: request.strides.get(*buffer).cloned().flatten() }
    };
    let calls = schedule.calls[span.calls.clone()].iter().filter_map(call).collect();
    Routine::new(calls, span.operands.iter().map(parameter).collect(), span.results.iter().map(shape).collect())
}
