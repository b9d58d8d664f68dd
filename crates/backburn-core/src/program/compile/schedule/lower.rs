//! From steps to calls. What our kernels cover in `f32` goes to them, and all else to the backend.

use alloc::vec::Vec;
use core::mem;

use hashbrown::HashMap;

use super::representation::Values;
use super::{BufferId, Call, Place, Schedule, Storage, Task, instructions};
use crate::lower::cpu::kernels::routine::{Input, Instruction, Kernel, packed_floats};
use crate::meta::{DType, Meta};
use crate::ops::*;
use crate::program::compile::rewrite::{FEW_ROWS, Graph, MANY_USES, Rewrite, Rewrites};
use crate::program::compile::{Request, Target};
use crate::program::{Program, Step, ValueId};

/// A constant of more elements is kept only in place of one that is no smaller.
const LARGEST_CONSTANT: usize = 1 << 20;

/// How a step is done.
enum Way {
    /// When its result is asked for.
    View,
    /// Once, for all runs.
    Constant,
    Backend,
    Loop(Vec<Instruction>),
    /// By a call that is neither a loop over its result nor the backend's.
    Native,
}

pub fn lowered(program: &Program, request: &Request, rewrites: Rewrites) -> Schedule {
    let graph = &Graph::of(program);
    let mut lowering = Lowering { values: Values::new(graph), target: &request.target, step: 0 };
    for (feed, strides) in request.strides.iter().enumerate() {
        lowering.values.set_tensor(feed, Storage::Feed(feed), strides.as_deref());
    }
    let mut is_output = alloc::vec![false; program.metas.len()];
    program.results.iter().for_each(|&result| is_output[result] = true);
    for (number, way) in ways(graph, &request.target, rewrites, &is_output).into_iter().enumerate() {
        lowering.step = number;
        lowering.lower(&program.steps[number], way);
        for result in program.steps[number].results.clone().filter(|&result| is_output[result]) {
            lowering.values.tensor(result);
        }
    }
    let outputs = program.results.iter().map(|&result| lowering.values.tensor(result)).collect();
    let mut schedule = Schedule { outputs, ..lowering.values.schedule };
    schedule.mark_outputs(program);
    if rewrites.is_native && rewrites.has(Rewrite::Fusion) {
        schedule.fuse();
    }
    schedule.pack_shared_weights();
    schedule
}

/// Whether a kernel of this op adds to its first operand, or replaces a part of it.
fn updates(op: &Op) -> bool {
    matches!(op, Op::SelectAdd(_) | Op::ScatterAdd(_) | Op::SliceAssign(_))
}

/// Whether each value is computed once, for all runs. Arithmetic on a broadcast is not, since it would be written out.
fn constants(Program { steps, metas, .. }: &Program) -> Vec<bool> {
    // The elements that each constant holds.
    let mut held: Vec<Option<usize>> = alloc::vec![None; metas.len()];
    for Step { op, args, results } in steps.iter().filter(|step| !matches!(step.op, Op::Random(_))) {
        let Some(operands) = args.iter().map(|&arg| held[arg]).collect::<Option<Vec<_>>>() else { continue };
        let (facts, count) = (op.facts(), metas[results.start].shape.count());
        let room = match facts.is_elementwise {
            true => operands.iter().fold(1, |all: usize, &own| all.saturating_mul(own)),
            false => usize::MAX,
        };
        let fits = facts.is_source() || count <= operands.iter().copied().fold(LARGEST_CONSTANT, usize::max).min(room);
        held[results.clone()].fill(if facts.is_view() { Some(count.min(operands[0])) } else { fits.then_some(count) });
    }
    held.iter().map(Option::is_some).collect()
}

fn ways(graph: &Graph, target: &Target, rewrites: Rewrites, is_output: &[bool]) -> Vec<Way> {
    let Program { steps, metas, .. } = graph.program;
    let is_constant = constants(graph.program);

    // A mask that a loop makes is floats, which only other loops can read. An output is updated where it lies.
    let (mut needs_bits, mut ends_as_output) = (is_output.to_vec(), is_output.to_vec());
    let way = |step @ Step { op, args, results }: &Step| {
        let result = results.start;
        let is_updated =
            updates(op) && ends_as_output[result] && graph.inner(args[0]).is_some() && !is_constant[args[0]];
        let way = match op.facts().is_view() {
            true if args.iter().chain([&result]).all(|&value| metas[value].shape.count() > 0) => Way::View,
            _ if is_constant[result] => Way::Constant,
            _ if !rewrites.is_native || is_updated || metas[result].dtype == DType::Bool && needs_bits[result] => {
                Way::Backend
            }
            _ => native_way(graph, step, target).unwrap_or(Way::Backend),
        };
        let reads_floats = matches!(way, Way::Loop(_)) || matches!(way, Way::View) && !needs_bits[result];
        args.iter().for_each(|&arg| needs_bits[arg] |= !reads_floats);
        args.first().into_iter().for_each(|&first| ends_as_output[first] |= is_updated);
        way
    };
    let mut ways: Vec<_> = steps.iter().rev().map(way).collect();
    ways.reverse();
    ways
}

fn native_way(graph: &Graph, Step { op, args, results }: &Step, target: &Target) -> Option<Way> {
    let metas = || args.iter().copied().chain(results.clone()).map(|value| &graph.program.metas[value]);
    if args.is_empty() || metas().any(|meta| meta.shape.count() == 0) {
        return None;
    }
    if op.facts().is_elementwise {
        let is_covered = metas().all(|meta| matches!(meta.dtype, DType::F32 | DType::Bool));
        return instructions::of(op, args.len(), target.relu).filter(|_| is_covered).map(Way::Loop);
    }
    let are_floats =
        [args[0]].into_iter().chain(results.clone()).all(|value| graph.program.metas[value].dtype == DType::F32);
    let is_read = |dtype| matches!(dtype, DType::F32 | DType::Bool | DType::I32 | DType::I64 | DType::Int);
    let is_covered = match *op {
        Op::Softmax(Softmax(dim))
        | Op::SoftmaxGrad(SoftmaxGrad(dim))
        | Op::LogSoftmax(LogSoftmax(dim))
        | Op::LogSoftmaxGrad(LogSoftmaxGrad(dim))
        | Op::Rfft(Rfft { dim, .. })
        | Op::Irfft(Irfft { dim, .. }) => dim == graph.shape(args[0]).last_dim(),
        Op::LayerNormGrad(_) => args.len() == 3,
        Op::Attention(ref op) | Op::AttentionGrad(AttentionGrad { attention: ref op, wanted: [.., false] }) => {
            op.softcap.is_none() && args[..3].iter().all(|&arg| graph.shape(arg)[..2] == graph.shape(args[0])[..2])
        }
        Op::AttentionGrad(_) => false,
        _ => op.cpu_kernel_overwrites().is_some(),
    };
    (is_covered && are_floats && metas().all(|meta| is_read(meta.dtype))).then_some(Way::Native)
}

struct Lowering<'a> {
    values: Values<'a>,
    target: &'a Target,
    /// The number of the step at hand.
    step: usize,
}

impl Lowering<'_> {
    fn lower(&mut self, step @ Step { op, args, results }: &Step, way: Way) {
        match way {
            Way::View => self.values.set_view(results.start, args[0]),
            Way::Constant => {
                results.clone().for_each(|value| drop(self.values.set_tensor(value, Storage::Constant(value), None)))
            }
            Way::Backend => {
                let reads = args.iter().map(|&arg| Place::dense(self.values.tensor(arg), &[1])).collect();
                let writes =
                    results.clone().map(|result| self.values.set_tensor(result, Storage::Tensor, None)).collect();
                self.call(Task::Backend, reads, writes);
            }
            Way::Loop(_) if matches!(op, Op::Add(_)) && self.add_in_product(step) => {}
            Way::Loop(instructions) => {
                let shape = self.values.graph.shape(results.start);
                let reads = args.iter().map(|&arg| self.values.place(arg).broadcast(shape)).collect();
                let write = self.result(results.start);
                self.looped(instructions, reads, write);
            }
            Way::Native => self.native(step),
        }
    }

    fn native(&mut self, Step { op, args, results }: &Step) {
        let (graph, result) = (self.values.graph, results.start);
        let mut reads: Vec<_> = args.iter().map(|&arg| self.values.place(arg)).collect();
        match *op {
            Op::Sum(_) | Op::Mean(_) | Op::SumDim(_) | Op::MeanDim(_) => {
                let terms = reads[0].count() / graph.shape(result).count();
                let divisor = if matches!(op, Op::Mean(_) | Op::MeanDim(_)) { terms as f32 } else { 1.0 };
                let write = self.result(result).broadcast(&reads[0].shape);
                self.looped([Instruction::Sum { input: Input::Read(0), write: 0, divisor }].into(), reads, write);
            }
            Op::RepeatDim(RepeatDim { dim, times }) => {
                let read = reads[0].repeated(dim, times);
                let write = Place::dense(self.result(result).buffer, &read.shape);
                self.looped(instructions::copy(), [read].into(), write);
            }
            Op::Cat(Cat { dim }) => {
                let (whole, mut start) = (self.result(result), 0);
                for part in reads {
                    let window = whole.sliced(&Span::along(graph.shape(result), dim, start, part.shape[dim]));
                    start += part.shape[dim];
                    // Such a part can be made where it belongs.
                    match window.is_dense() && self.values.schedule.is_whole(&part) {
                        true => self.call(Task::Native(Kernel::Copy), [part].into(), [window].into()),
                        false => self.looped(instructions::copy(), [part].into(), window),
                    }
                }
            }
            Op::Linear(_) | Op::LinearInputGrad(_) | Op::Matmul(_)
                if reads[1].shape.iter().rev().skip(2).all(|&len| len == 1) =>
            {
                if let Op::LinearInputGrad(_) = op {
                    reads[1] = reads[1].permuted(&[1, 0]);
                }
                self.product(reads, result);
            }
            _ => {
                // These kernels would make the copy outside the arena.
                if matches!(op, Op::Conv(_) | Op::ConvInputGrad(_) | Op::ConvWeightGrad(_) | Op::Rfft(_) | Op::Irfft(_))
                {
                    reads = reads.into_iter().map(|read| self.laid_out(&read, &read.shape, Place::is_dense)).collect();
                }
                let writes = results.clone().map(|result| self.result(result)).collect();
                self.call(Task::Native(Kernel::Other(self.step)), reads, writes);
            }
        }
    }

    /// Of `(x, matrix, bias?)`.
    fn product(&mut self, operands: Vec<Place>, result: ValueId) {
        let shape = self.values.graph.shape(result);
        let (rows, columns) = shape.split_counts(shape.last_dim());
        let terms = operands[0].count() / rows;
        let sizes = [[rows, terms], [terms, columns]];
        let mut reads: Vec<_> =
            operands.iter().zip(sizes).map(|(x, size)| self.laid_out(x, &size, Place::is_matrix)).collect();
        if let Some(bias) = operands.get(2) {
            let row = self.laid_out(bias, &[1, bias.count()], |_| true).broadcast(&[1, columns]);
            reads.push(self.laid_out(&row, &[1, columns], Place::is_addend).broadcast(&[rows, columns]));
        }
        let write = Place::dense(self.result(result).buffer, &[rows, columns]);
        self.call(Task::Native(Kernel::Product), reads, [write].into());
    }

    /// Has the product that is one operand of this sum start from the other, if that is there by then.
    fn add_in_product(&mut self, Step { args, results, .. }: &Step) -> bool {
        let graph = self.values.graph;
        let has_one_shape = args.iter().all(|&arg| graph.shape(arg) == graph.shape(results.start));
        let mut attempt = |[product, other]: [ValueId; 2]| {
            graph.inner(graph.unshaped(product)).filter(|(op, _)| has_one_shape && !op.facts().is_view())?;
            let [product, other] = [product, other].map(|value| self.values.place(value));
            let number =
                self.values.writer(product.buffer).filter(|&call| Some(call) > self.values.writer(other.buffer))?;
            let call = &mut self.values.schedule.calls[number];
            let is_bare = matches!(call.task, Task::Native(Kernel::Product)) && call.reads.len() == 2;
            call.reads.push(other.reshaped(&call.writes[0].shape).filter(|addend| is_bare && addend.is_addend())?);
            call.steps.push(self.step);
            self.values.set_place(results.start, &product);
            Some(())
        };
        attempt([args[0], args[1]]).or_else(|| attempt([args[1], args[0]])).is_some()
    }

    /// `place` in this shape, after a copy unless it is `fit` as it lies.
    fn laid_out(&mut self, place: &Place, shape: &[usize], fit: fn(&Place) -> bool) -> Place {
        place
            .reshaped(shape)
            .filter(fit)
            .unwrap_or_else(|| Place::dense(self.values.copied(place.clone(), self.step).buffer, shape))
    }

    fn result(&mut self, value: ValueId) -> Place {
        let place = self.values.floats(self.values.graph.shape(value));
        self.values.set_place(value, &place);
        place
    }

    fn looped(&mut self, instructions: Vec<Instruction>, reads: Vec<Place>, write: Place) {
        self.values.push(Call::of_loop(instructions, reads, [write].into(), &[self.step]));
    }

    fn call(&mut self, task: Task, reads: Vec<Place>, writes: Vec<Place>) {
        let Program { steps, metas, .. } = self.values.graph.program;
        let step = &steps[self.step];
        let time = match task {
            Task::Native(Kernel::Copy) => self.target.processor.cost(0, 8 * writes[0].count()),
            _ => step.op.time(self.target.processor, &step.operands(metas), &metas[step.results.clone()]),
        };
        self.values.push(Call { task, reads, writes, steps: [self.step].into_iter().collect(), time });
    }
}

impl Schedule {
    /// Finds the tensors whose memory the caller gets.
    fn mark_outputs(&mut self, program: &Program) {
        let reads = self.reads();
        for output in self.outputs.clone() {
            self.mark_output(self.base(output));
        }
        for number in (0..self.calls.len()).rev() {
            let Call { task, reads: operands, writes, steps, .. } = &self.calls[number];
            let is_update = matches!(task, Task::Backend) && updates(&program.steps[steps[0]].op);
            if is_update && self.buffers[writes[0].buffer].storage == Storage::Output && reads[operands[0].buffer] == 1
            {
                self.mark_output(operands[0].buffer);
            }
        }
    }

    /// A view, a feed or a constant stays what it is.
    fn mark_output(&mut self, buffer: BufferId) {
        if self.buffers[buffer].storage == Storage::Tensor {
            self.buffers[buffer].storage = Storage::Output;
        }
    }

    /// Packs a matrix once if it meets a few rows many times. Each such product would pack it anew.
    fn pack_shared_weights(&mut self) {
        let is_flat =
            |call: &Call| matches!(call.task, Task::Native(Kernel::Product)) && call.reads[0].shape[0] <= 2 * FEW_ROWS;
        let mut weights = HashMap::<Place, (usize, Option<Place>)>::new();
        self.calls
            .iter()
            .filter(|call| is_flat(call))
            .for_each(|call| weights.entry(call.reads[1].clone()).or_default().0 += 1);
        for mut call in mem::take(&mut self.calls) {
            if is_flat(&call)
                && let Some((MANY_USES.., packed)) = weights.get_mut(&call.reads[1])
            {
                let weight = &call.reads[1];
                let packed = packed.get_or_insert_with(|| {
                    let shape = [packed_floats([weight.shape[0], weight.shape[1]])];
                    let meta = Meta { shape: shape.into(), dtype: DType::F32 };
                    let time = Processor::Vector.cost(0, 2 * meta.bytes());
                    let packed = Place::dense(self.add(meta, Storage::Arena), &shape);
                    let (reads, writes, steps) = ([weight.clone()].into(), [packed.clone()].into(), call.steps.clone());
                    self.calls.push(Call { task: Task::Native(Kernel::Pack), reads, writes, steps, time });
                    packed
                });
                (call.task, call.reads[1]) = (Task::Native(Kernel::PackedProduct), packed.clone());
            }
            self.calls.push(call);
        }
    }
}
