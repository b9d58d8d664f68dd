//! Finding the steps that compute the same thing.

use alloc::vec::Vec;

use hashbrown::HashMap;

use super::{Instruction, Program, ValueId};

impl Program {
    /// For each value, the first that the same op makes from the same operands. Two draws are never the same.
    ///
    /// With `across_passes` unset, a backward step is only compared with other backward steps.
    pub(super) fn originals(&self, across_passes: bool) -> Vec<ValueId> {
        let mut originals: Vec<ValueId> = (0..self.metas.len()).collect();
        let mut firsts = HashMap::new();
        for (number, step) in self.steps.iter().enumerate() {
            if matches!(step.instruction, Instruction::Random(_)) {
                continue;
            }
            let args: Vec<ValueId> = step.args.iter().map(|&arg| originals[arg]).collect();
            let pass = !across_passes && self.is_backward(number);
            let key = (step.instruction.name(), step.instruction.attributes(), args, pass);
            let first = *firsts.entry(key).or_insert(step.results.start);
            step.results.clone().zip(first..).for_each(|(result, original)| originals[result] = original);
        }
        originals
    }
}
