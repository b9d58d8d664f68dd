//! The ops that a loop can do, and loops as calls. A mask is a float there, which is zero where it is not set.

use alloc::vec::Vec;

use super::{Call, Place, Task};
use crate::lower::cpu::kernels::Function;
use crate::lower::cpu::kernels::routine::{Input, Instruction, Kernel};
use crate::ops::*;
use Input::{Made, Number, Read};

/// The time of reading or writing one element in memory.
const ACCESS: usize = 20;

/// The instructions of an element-wise op, which read its operands in their order. The last gives the result.
pub fn of(op: &Op, arity: usize, relu: Function) -> Option<Vec<Instruction>> {
    let (x, y) = (Read(0), Read(1));
    let not = |mask| map(Function::Equal, [mask, Number(0.0)]);
    let mut instructions: Vec<_> = match *op {
        Op::Relu(_) => [map(relu, [x])].into(),
        Op::Silu(_) => [map(Function::Mul, [x, y])].into(),
        Op::Compare(Compare(relation, number)) => [compare(relation, x, Number(number as f32))].into(),
        Op::Relate(Relate(relation)) => [compare(relation, x, y)].into(),
        Op::NotEqual(_) => [compare(Relation::Equal, x, y), not(Made(0))].into(),
        Op::Not(_) => [not(x)].into(),
        Op::Bitwise(Bitwise(Bits::And)) => [map(Function::Where, [Number(0.0), x, y])].into(),
        Op::Bitwise(Bitwise(Bits::Or)) => [map(Function::Where, [y, x, Number(1.0)])].into(),
        Op::Clamp(Clamp { min, max }) if min.or(max).is_some() && min.zip(max).is_none_or(|(min, max)| min <= max) => {
            let limits = [(min, Relation::Below), (max, Relation::Above)].into_iter();
            let limits =
                limits.filter_map(|(limit, beyond)| Some((crate::meta::DType::F32.saturate(limit?) as f32, beyond)));
            let clamp = |(place, (limit, beyond))| {
                let so_far = if place == 0 { x } else { Made(1) };
                [compare(beyond, x, Number(limit)), map(Function::Fill(limit), [so_far, Made(2 * place)])]
            };
            limits.enumerate().flat_map(clamp).collect()
        }
        Op::MaskFill(MaskFill(value)) => {
            [map(Function::Fill(crate::meta::DType::F32.saturate(value) as f32), [x, y])].into()
        }
        _ => [map(op.function()?, (0..arity).map(Read))].into(),
    };
    if let Some(Instruction::Map { write, .. }) = instructions.last_mut() {
        *write = Some(0);
    }
    Some(instructions)
}

/// The instructions of a copy.
pub fn copy() -> Vec<Instruction> {
    [Instruction::Map { function: Function::Identity, inputs: [Read(0)].into_iter().collect(), write: Some(0) }].into()
}

fn map(function: Function, inputs: impl IntoIterator<Item = Input>) -> Instruction {
    Instruction::Map { function, inputs: inputs.into_iter().collect(), write: None }
}

fn compare(relation: Relation, a: Input, b: Input) -> Instruction {
    match relation {
        Relation::Equal => map(Function::Equal, [a, b]),
        Relation::Below => map(Function::Below, [a, b]),
        Relation::AtMost => map(Function::AtMost, [a, b]),
        Relation::Above => map(Function::Below, [b, a]),
        Relation::AtLeast => map(Function::AtMost, [b, a]),
    }
}

impl Call {
    /// The loop of `instructions` over places that all have one shape.
    pub fn of_loop(instructions: Vec<Instruction>, reads: Vec<Place>, writes: Vec<Place>, steps: &[usize]) -> Self {
        let work = |instruction: &Instruction| match instruction {
            Instruction::Map { function, .. } => function.work(),
            Instruction::Sum { .. } => Function::Add.work(),
        };
        let distinct =
            |place: &Place| place.axes().filter(|&(_, stride)| stride != 0).map(|(len, _)| len).product::<usize>();
        let accesses: usize = reads.iter().chain(&writes).map(distinct).sum();
        let time =
            writes.first().map_or(0, Place::count) * instructions.iter().map(work).sum::<usize>() + ACCESS * accesses;
        Self { task: Task::Native(Kernel::Loop(instructions)), reads, writes, steps: steps.into(), time: time as u64 }
    }

    /// Its instructions, if it is a loop.
    pub fn instructions(&self) -> Option<&[Instruction]> {
        if let Task::Native(Kernel::Loop(instructions)) = &self.task { Some(instructions) } else { None }
    }

    /// A loop with only what it takes to make the results that are `wanted`. Any other call stays as it is.
    pub fn keeping(&self, wanted: impl Fn(&Place) -> bool) -> Self {
        let Some(all) = self.instructions() else { return self.clone() };
        let written =
            |instruction: &Instruction| instruction.write().map(|write| &self.writes[write]).filter(|own| wanted(own));
        let mut is_needed: Vec<_> = all.iter().map(|instruction| written(instruction).is_some()).collect();
        for (number, instruction) in all.iter().enumerate().rev() {
            for input in instruction.inputs() {
                if let Made(earlier) = *input {
                    is_needed[earlier] |= is_needed[number];
                }
            }
        }
        let (mut kept, mut numbers) = (Body::default(), alloc::vec![0; all.len()]);
        for (number, instruction) in all.iter().enumerate().filter(|(number, _)| is_needed[*number]) {
            let input = |kept: &mut Body, input| match input {
                Read(read) => kept.read(&self.reads[read]),
                Made(earlier) => Made(numbers[earlier]),
                Number(_) => input,
            };
            numbers[number] = kept.push(instruction, input, written(instruction));
        }
        Self::of_loop(kept.instructions, kept.reads, kept.writes, &self.steps)
    }
}

/// A loop that is being put together.
#[derive(Default)]
pub struct Body {
    pub instructions: Vec<Instruction>,
    pub reads: Vec<Place>,
    pub writes: Vec<Place>,
}

impl Body {
    /// The input that is `place`.
    pub fn read(&mut self, place: &Place) -> Input {
        Read(self.reads.iter().position(|own| own == place).unwrap_or_else(|| {
            self.reads.push(place.clone());
            self.reads.len() - 1
        }))
    }

    /// Adds an instruction like `like`, with other inputs and another place for its result. Gives its number.
    pub fn push(
        &mut self,
        like: &Instruction,
        input: impl Fn(&mut Self, Input) -> Input,
        place: Option<&Place>,
    ) -> usize {
        let (mut instruction, number) = (like.clone(), self.writes.len());
        instruction.inputs_mut().iter_mut().for_each(|own| *own = input(self, *own));
        match &mut instruction {
            Instruction::Map { write, .. } => *write = place.map(|_| number),
            Instruction::Sum { write, .. } => *write = number,
        }
        self.writes.extend(place.cloned());
        self.instructions.push(instruction);
        self.instructions.len() - 1
    }
}
