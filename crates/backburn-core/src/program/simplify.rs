//! Transforms that leave the outputs as they are, and take steps away.

use alloc::string::String;
use alloc::vec::Vec;

use hashbrown::HashMap;

use super::numbering::Among;
use super::{Builder, Program, ProgramError, Step, Symbol, ValueId};
use crate::ops::machine::{Machine, Val};
use crate::ops::{Op, ToInts};

/// A constant of more elements is written into a program only in place of one that is no smaller.
const SMALL: usize = 1 << 16;

const SAME_ENDS: &str = "the feeds and outputs are those of a sound program";

impl Program {
    /// The program of the outputs at the places `targets` alone, with all its feeds.
    pub fn with_only(&self, targets: &[usize]) -> Result<Self, ProgramError> {
        self.builder_of(targets).assemble()
    }

    fn builder_of(&self, targets: &[usize]) -> Builder {
        let mut builder = self.builder(|step, values| self.steps[step].write(values));
        builder.outputs = targets.iter().map(|&target| builder.outputs[target].clone()).collect();
        builder
    }

    /// The program of the outputs at the places `targets` alone, without the steps and feeds that they do not need.
    pub fn pruned(&self, targets: &[usize]) -> Result<Self, ProgramError> {
        let mut builder = self.builder_of(targets);
        let reads = self.reads(&targets.iter().map(|&target| self.results[target]).collect::<Vec<_>>());
        let mut needed = reads.iter().map(|&reads| reads > 0);
        builder.feeds.retain(|_| needed.next().is_some_and(|needed| needed));

        let mut program = builder.assemble()?;
        program.backward_from = program.backward_from.filter(|&first| first < program.steps.len());
        Ok(program)
    }

    /// The program with each repeated computation done once. What the backward pass computes again stays, since
    /// that is done to save memory.
    pub fn deduplicated(&self) -> Self {
        let originals = self.originals(Among::SamePass);
        let mut merged = self.clone();
        let uses = merged.steps.iter_mut().flat_map(|step| &mut step.args).chain(&mut merged.results);
        uses.for_each(|value| *value = originals[*value]);
        merged.builder(|step, values| merged.steps[step].write(values)).assemble().expect(SAME_ENDS)
    }

    /// The program with what depends on no feed and no draw computed now, on the device of `beside`. `literal` spells a
    /// value as a source.
    pub fn folded<M: Machine>(&self, beside: &Val<M>, literal: fn(Val<M>) -> Op) -> Self {
        let constant = self.constants();
        let readers = self.steps.iter().filter(|step| !constant[step.results.start]).flat_map(|step| &step.args);
        let mut wanted = alloc::vec![false; self.metas.len()];
        readers.chain(&self.results).for_each(|&value| wanted[value] = constant[value]);
        let computed =
            self.steps.iter().filter(|step| !step.op.facts().is_source()).flat_map(|step| step.results.clone());
        let targets: Vec<ValueId> = computed.filter(|&value| wanted[value]).collect();

        let values =
            self.run(self.reads(&targets), Vec::new(), &targets, |step, values| self.steps[step].run(values, beside));
        let mut literals = targets.into_iter().zip(values.into_iter().map(literal)).collect::<HashMap<_, _>>();
        let builder = self.builder(|step, values| {
            self.steps[step].write(values);
            for (result, value) in self.steps[step].results.clone().zip(values) {
                if let Some(literal) = literals.remove(&result) {
                    *value = Symbol::from_op(literal, []);
                }
            }
        });
        builder.assemble().expect(SAME_ENDS)
    }

    /// Which values can be computed in advance.
    fn constants(&self) -> Vec<bool> {
        let mut constant = alloc::vec![false; self.metas.len()];
        for Step { op, args, results } in &self.steps {
            let elements = |value: ValueId| self.metas[value].shape.count();
            let room = args.iter().map(|&arg| elements(arg)).fold(SMALL, usize::max);
            let is_constant = match op {
                // A literal has the integer type of the device.
                Op::Random(_) | Op::ToInts(ToInts(Some(_))) => false,
                Op::Floats(_) | Op::Integers(_) => true,
                _ => args.iter().all(|&arg| constant[arg]) && elements(results.start) <= room,
            };
            constant[results.clone()].fill(is_constant);
        }
        constant
    }
}

impl Symbol {
    /// The program that computes this value, if it depends on no placeholder and no draw.
    pub fn as_constant(&self) -> Option<Program> {
        let mut builder = Builder::default();
        builder.outputs.push((String::new(), self.clone()));
        let draws = |program: &Program| program.steps.iter().any(|step| matches!(step.op, Op::Random(_)));
        builder.assemble().ok().filter(|program| !draws(program))
    }
}
