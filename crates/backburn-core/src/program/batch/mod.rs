//! From a program for one sample to a program for a stack of them.
//!
//! A value that differs among the samples gets a leading axis. A rule says how its op takes that axis in one kernel,
//! and any other op runs once for each sample.

mod layers;
mod layout;

use alloc::vec::Vec;

use smallvec::{SmallVec, smallvec};

use super::{FixedDims, Instruction, Program, ProgramError, Random, Symbol};
use crate::meta::{Meta, Shape};
use crate::ops::Op;

/// A value of the program for one sample.
#[derive(Clone)]
enum Lane {
    /// The same for all samples.
    Shared(Symbol),
    /// One for each sample, along a new first axis.
    Stacked(Symbol),
}

use Lane::{Shared, Stacked};

/// The stacked results of an op.
type Results = SmallVec<[Symbol; 2]>;

/// The number of samples.
#[derive(Clone, Copy)]
struct Batch(usize);

impl Program {
    /// The program for `size` samples at once. The feeds at the places `stacked`, and all outputs, get a first axis
    /// of that length. Each sample draws its own random numbers.
    pub fn batched(&self, size: usize, stacked: &[usize]) -> Result<Self, ProgramError> {
        if size == 0 {
            let name = stacked.first().map_or("", |&feed| &self.feeds[feed]);
            return Err(ProgramError::unfit("feed", name, "a stack of one sample or more", "empty"));
        }
        let batch = Batch(size);
        let feed = |feed: usize| {
            let is_stacked = stacked.binary_search(&feed).is_ok();
            let meta = if is_stacked { batch.meta(&self.metas[feed]) } else { self.metas[feed].clone() };
            let placeholder = Symbol::placeholder(meta, None);
            (placeholder.clone(), if is_stacked { Stacked(placeholder) } else { Shared(placeholder) })
        };
        let rewrite = |step: usize, lanes: &mut Vec<Lane>| *lanes = batch.apply(&self.steps[step].instruction, lanes);
        let mut program = self.rewritten(feed, rewrite, |output| batch.stack(&output)).assemble()?;
        // The first axis of a sample is now the second.
        stacked.iter().for_each(|&feed| program.fixed[feed] = program.fixed[feed].map(|_| FixedDims::All));
        Ok(program)
    }
}

impl Lane {
    fn symbol(&self) -> Symbol {
        let (Shared(symbol) | Stacked(symbol)) = self;
        symbol.clone()
    }

    fn is_shared(&self) -> bool {
        matches!(self, Shared(_))
    }

    /// The shape for one sample.
    fn shape(&self) -> Shape {
        self.symbol().shape()[usize::from(!self.is_shared())..].into()
    }

    /// The value with a first axis, along which a shared one broadcasts.
    fn raised(&self) -> Symbol {
        match self {
            Shared(symbol) => symbol.clone().reshape(Shape::join(&[1], &symbol.shape())),
            Stacked(symbol) => symbol.clone(),
        }
    }
}

impl Batch {
    fn apply(self, instruction: &Instruction, args: &[Lane]) -> Vec<Lane> {
        let results = match instruction {
            Instruction::Random(op) => Symbol::all_from(Random { meta: self.meta(&op.meta), ..op.clone() }, [], None),
            _ if args.iter().all(Lane::is_shared) => {
                let results = Symbol::all_from(instruction.clone(), args.iter().map(Lane::symbol), None);
                return results.into_iter().map(Shared).collect();
            }
            Instruction::CustomRule(op) => {
                let operands = [self.stack(&args[0])].into_iter().chain(args[1..].iter().map(Lane::symbol));
                Symbol::all_from(op.clone(), operands, None)
            }
            _ if instruction.is_elementwise() => self.elementwise(instruction, args),
            // Rules reshape, which is ambiguous for an empty tensor.
            Instruction::Op(op) if args.iter().all(|arg| arg.shape().count() > 0) => {
                self.layout(op, args).or_else(|| self.layer(op, args)).unwrap_or_else(|| self.looped(instruction, args))
            }
            _ => self.looped(instruction, args),
        };
        results.into_iter().map(Stacked).collect()
    }

    /// Only the four operations broadcast every operand on every backend.
    fn elementwise(self, instruction: &Instruction, args: &[Lane]) -> Results {
        let broadcasts = matches!(instruction, Instruction::Op(Op::Add(_) | Op::Sub(_) | Op::Mul(_) | Op::Div(_)));
        let operands = args.iter().map(|arg| if broadcasts { arg.raised() } else { self.stack(arg) });
        Symbol::all_from(instruction.clone(), operands, None)
    }

    fn looped(self, instruction: &Instruction, args: &[Lane]) -> Results {
        let mut stacks: SmallVec<[Vec<Symbol>; 2]> = SmallVec::new();
        for sample in 0..self.0 {
            let operand = |arg: &Lane| match arg {
                Shared(symbol) => symbol.clone(),
                Stacked(symbol) => symbol.clone().narrow(0, sample, 1).reshape(arg.shape()),
            };
            let results = Symbol::all_from(instruction.clone(), args.iter().map(operand), None);
            stacks.resize(results.len(), Vec::new());
            stacks.iter_mut().zip(results).for_each(|(stack, result)| stack.push(Shared(result).raised()));
        }
        stacks.into_iter().map(|stack| Symbol::cat(stack, 0)).collect()
    }

    fn shape(self, sample: &[usize]) -> Shape {
        Shape::join(&[self.0], sample)
    }

    fn meta(self, sample: &Meta) -> Meta {
        sample.reshaped(self.shape(&sample.shape))
    }

    /// The value with one entry along its first axis for each sample.
    fn stack(self, lane: &Lane) -> Symbol {
        lane.raised().expand(self.shape(&lane.shape()))
    }

    /// `op` on the stacks of all operands.
    fn on_stacks(self, op: impl Into<Op>, args: &[Lane]) -> Results {
        Symbol::all_from(op.into(), args.iter().map(|arg| self.stack(arg)), None)
    }
}

fn only(result: Symbol) -> Results {
    smallvec![result]
}
