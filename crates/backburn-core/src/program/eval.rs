//! The interpreter.

use alloc::format;
use alloc::vec::Vec;

use super::{Program, ProgramError, Step, ValueId};
use crate::lower::{Concrete, Kernels, Value};
use crate::meta::Shape;
use crate::ops::Op;
use crate::ops::machine::{Machine, Val, Values};
use crate::scope::{self, autocast};

/// How often each value is still to be read.
pub(super) type Reads = Vec<u32>;

impl Program {
    /// The outputs at the places `targets`, computed on `device`.
    pub fn eval<'a, K: Kernels>(
        &self,
        feeds: impl IntoIterator<Item = (&'a str, Concrete<K>)>,
        targets: &[usize],
        device: K::Device,
    ) -> Result<Vec<Concrete<K>>, ProgramError> {
        if K::takes_derivatives(&device) {
            self.expect_differentiable(targets)?;
        }
        self.run_on(feeds, targets, &Value::on(device))
    }

    /// The places of all outputs.
    pub fn all_outputs(&self) -> Vec<usize> {
        (0..self.outputs.len()).collect()
    }

    /// Like [`eval`](Self::eval), on any machine. Constants are made beside `beside`.
    pub fn run_on<'a, M: Machine>(
        &self,
        feeds: impl IntoIterator<Item = (&'a str, Val<M>)>,
        targets: &[usize],
        beside: &Val<M>,
    ) -> Result<Vec<Val<M>>, ProgramError> {
        // The program says which type each step has.
        let _as_captured = autocast::suspend();
        let targets: Vec<ValueId> = targets.iter().map(|&target| self.results[target]).collect();
        let reads = self.reads(&targets);
        let mut values: Vec<Option<Val<M>>> = Vec::with_capacity(self.metas.len());
        values.resize_with(self.feeds.len(), || None);
        for (name, value) in feeds {
            values[self.feeds.place(name)?] = Some(value);
        }
        let reshaped = self.check_feeds(&values, &reads)?;
        if !reshaped.is_empty() {
            self.metas_for(&reshaped, &reads)?;
        }
        Ok(self.run(reads, values, &targets, |step, values| self.steps[step].run(values, beside)))
    }

    /// Fails if recording the outputs at the places `targets` would lose a derivative, as that of a custom op or a hook.
    pub fn expect_differentiable(&self, targets: &[usize]) -> Result<(), ProgramError> {
        if scope::is_paused() {
            return Ok(());
        }
        let reads = self.reads(&targets.iter().map(|&target| self.results[target]).collect::<Vec<_>>());
        self.needed(&reads).map(|step| &self.steps[step]).try_for_each(|step| match &step.op {
            Op::CustomRule(rule) => Err(ProgramError::custom_rule(rule, &self.metas[step.results.start])),
            _ => Ok(()),
        })
    }

    /// The feeds that have a new shape. One that is not read counts too: a gradient may have only its shape.
    fn check_feeds<M: Values>(
        &self,
        feeds: &[Option<Val<M>>],
        reads: &Reads,
    ) -> Result<Vec<(ValueId, Shape)>, ProgramError> {
        let (mut reshaped, mut device) = (Vec::new(), None);
        for (feed, value) in feeds.iter().enumerate().filter(|(feed, value)| reads[*feed] > 0 || value.is_some()) {
            let (name, expected) = (&self.feeds[feed], &self.metas[feed]);
            let Some(value) = value else {
                return Err(ProgramError::MissingFeed { name: name.clone(), expected: format!("{expected}") });
            };
            let (given, own_device) = (value.meta(), M::device(&value.0));
            if !given.dtype.is_like(expected.dtype) {
                return Err(ProgramError::unfit("feed", name, expected, given));
            }
            if *device.get_or_insert(own_device) != own_device {
                return Err(ProgramError::unfit("feed", name, "on the device of the other feeds", "on another device"));
            }
            reshaped.extend((given.shape != expected.shape).then_some((feed, given.shape)));
        }
        Ok(reshaped)
    }

    /// The reads that `targets` take. A step is needed if one of its results is read.
    pub(super) fn reads(&self, targets: &[ValueId]) -> Reads {
        let mut reads = alloc::vec![0; self.metas.len()];
        targets.iter().for_each(|&target| reads[target] += 1);
        for step in self.steps.iter().rev() {
            if step.results.clone().any(|result| reads[result] > 0) {
                step.args.iter().for_each(|&arg| reads[arg] += 1);
            }
        }
        reads
    }

    /// The numbers of the steps that are needed.
    pub(super) fn needed(&self, reads: &Reads) -> impl Iterator<Item = usize> {
        (0..self.steps.len()).filter(|&step| self.steps[step].results.clone().any(|result| reads[result] > 0))
    }

    /// Runs the needed steps, from the `values` of the feeds. The last read of a value moves it, so that its memory
    /// is free at once and kernels can work in place.
    pub(super) fn run<V: Clone>(
        &self,
        mut reads: Reads,
        mut values: Vec<Option<V>>,
        targets: &[ValueId],
        mut execute: impl FnMut(usize, &mut Vec<V>),
    ) -> Vec<V> {
        fn read<V: Clone>(value: &mut Option<V>, reads: &mut u32) -> V {
            *reads -= 1;
            if *reads == 0 { value.take() } else { value.clone() }.expect("a value is made before it is read")
        }

        values.iter_mut().zip(&reads).filter(|(_, reads)| **reads == 0).for_each(|(feed, _)| *feed = None);
        values.resize_with(self.metas.len(), || None);
        let mut operands = Vec::new();
        for (number, step) in self.steps.iter().enumerate() {
            if step.results.clone().all(|result| reads[result] == 0) {
                continue;
            }
            operands.extend(step.args.iter().map(|&arg| read(&mut values[arg], &mut reads[arg])));
            execute(number, &mut operands);
            for (result, value) in step.results.clone().zip(operands.drain(..)).filter(|(result, _)| reads[*result] > 0)
            {
                values[result] = Some(value);
            }
        }
        targets.iter().map(|&target| read(&mut values[target], &mut reads[target])).collect()
    }
}

impl Step {
    /// Replaces the operands by the results.
    pub(super) fn run<M: Machine>(&self, values: &mut Vec<Val<M>>, beside: &Val<M>) {
        if values.is_empty() {
            values.push(beside.clone());
        }
        self.op.run_in_place(values);
    }
}
