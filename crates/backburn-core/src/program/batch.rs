//! From a program for one sample to a program for a stack of them. Each op's own rule says how.

use alloc::vec::Vec;

use smallvec::SmallVec;

use super::{FixedDims, Program, ProgramError, Symbol, Symbolic};
use crate::ops::Lane::{Shared, Stacked};
use crate::ops::{Batch, Op, Random};

type Lane = crate::ops::Lane<Symbolic>;

impl Program {
    /// The program for `size` samples at once. The feeds `stacked`, and all outputs, get a first axis of that length.
    /// Each sample draws its own random numbers.
    pub fn batched(&self, size: usize, stacked: &[&str]) -> Result<Self, ProgramError> {
        let stacked = self.feeds.select(stacked)?;
        if size == 0 {
            let name = stacked.first().map_or("", |&feed| &self.feeds[feed]);
            return Err(ProgramError::unfit("feed", name, "a stack of one sample or more", "empty"));
        }
        let batch = Batch(size);
        let feed = |feed: usize| {
            let (meta, is_stacked) = (&self.metas[feed], stacked.binary_search(&feed).is_ok());
            let shape = if is_stacked { batch.shape(&meta.shape) } else { meta.shape.clone() };
            let placeholder = Symbol::placeholder(meta.reshaped(shape), None);
            (placeholder.clone(), if is_stacked { Stacked(placeholder) } else { Shared(placeholder) })
        };
        let rewrite = |step: usize, lanes: &mut Vec<Lane>| *lanes = apply(batch, &self.steps[step].op, lanes);
        let mut program = self.rewritten(feed, rewrite, |output| batch.stack(&output)).assemble()?;
        // The first axis of a sample is now the second.
        stacked.iter().for_each(|&feed| program.fixed[feed] = program.fixed[feed].map(|_| FixedDims::All));
        Ok(program)
    }
}

fn apply(batch: Batch, op: &Op, args: &[Lane]) -> Vec<Lane> {
    if let Op::Random(op) = op {
        let meta = op.meta.reshaped(batch.shape(&op.meta.shape));
        return [Stacked(Symbol::from_op(Random { meta, ..(**op).clone() }, []))].into();
    }
    if args.iter().all(Lane::is_shared) {
        return Symbol::all_from(op.clone(), args.iter().map(Lane::value), None).into_iter().map(Shared).collect();
    }
    // Rules reshape, which is ambiguous for an empty tensor.
    let has_rule = op.facts().is_elementwise || args.iter().all(|arg| arg.shape().count() > 0);
    let stacks = has_rule.then(|| op.batch(batch, args)).flatten();
    stacks.unwrap_or_else(|| looped(batch, op, args)).into_iter().map(Stacked).collect()
}

fn looped(batch: Batch, op: &Op, args: &[Lane]) -> Vec<Symbol> {
    let mut stacks: SmallVec<[Vec<Symbol>; 2]> = SmallVec::new();
    for sample in 0..batch.0 {
        let operand = |arg: &Lane| match arg {
            Shared(symbol) => symbol.clone(),
            Stacked(symbol) => symbol.clone().narrow(0, sample, 1).reshape(arg.shape()),
        };
        let results = Symbol::all_from(op.clone(), args.iter().map(operand), None);
        stacks.resize(results.len(), Vec::new());
        stacks.iter_mut().zip(results).for_each(|(stack, result)| stack.push(Shared(result).raised()));
    }
    stacks.into_iter().map(|stack| Symbol::cat(stack, 0)).collect()
}
