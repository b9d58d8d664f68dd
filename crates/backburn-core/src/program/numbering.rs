//! Finding the steps that compute the same thing.

use alloc::vec::Vec;

use hashbrown::HashMap;

use super::{Program, ValueId};
use crate::ops::Op;

/// The steps that a step is compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Among {
    All,
    /// A backward step is compared only with backward steps, and a forward step with forward ones.
    SamePass,
}

impl Program {
    /// For each value, the first that the same op makes from the same operands. Two draws are never the same.
    pub(super) fn originals(&self, among: Among) -> Vec<ValueId> {
        let mut originals: Vec<ValueId> = (0..self.metas.len()).collect();
        let mut firsts = HashMap::new();
        for (number, step) in self.steps.iter().enumerate() {
            if matches!(step.op, Op::Random(_)) {
                continue;
            }
            let args: Vec<ValueId> = step.args.iter().map(|&arg| originals[arg]).collect();
            let pass = among == Among::SamePass && self.is_backward(number);
            let key = (step.op.name(), step.op.attributes(), args, pass);
            let first = *firsts.entry(key).or_insert(step.results.start);
            step.results.clone().zip(first..).for_each(|(result, original)| originals[result] = original);
        }
        originals
    }
}
