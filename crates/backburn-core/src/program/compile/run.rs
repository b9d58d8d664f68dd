//! Runs a plan on a backend.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::Plan;
use super::stages::{Action, Source, Stage};
use crate::lower::cpu::kernels::routine::{Arena, Routine};
use crate::lower::cpu::kernels::{self, Output, View};
use crate::lower::cpu::{self, Results};
use crate::lower::{Concrete, Kernels, Value};
use crate::ops::Op;
use crate::program::Program;
use crate::scope::autocast;

/// The tensors of a run.
struct Table<'a, K: Kernels> {
    slots: Vec<Option<Concrete<K>>>,
    constants: &'a [Concrete<K>],
}

impl Plan {
    /// Runs the step on feeds like those that it was made for, and `give`s each output with its number.
    ///
    /// A plan serves one backend and one device.
    pub(crate) fn run<K: Kernels, E>(
        &self,
        arena: &mut Arena,
        feeds: impl Iterator<Item = Concrete<K>>,
        device: K::Device,
        give: &mut dyn FnMut(usize, Concrete<K>) -> Result<(), E>,
    ) -> Result<(), E> {
        // The program says which type each step has.
        let (_as_captured, beside) = (autocast::suspend(), || Value::<K>::on(device.clone()));
        let Self { program, stages, constants, .. } = self;
        let constants = constants.get_or_init(|| {
            let (targets, beside) = (&stages.constants, beside());
            let values = program.run(program.reads(targets), Vec::new(), targets, |step, values| {
                program.steps[step].run(values, &beside)
            });
            Box::new(Vec::from_iter(values.into_iter().map(cpu::dense::<K>)))
        });
        let constants: &Vec<_> = constants.downcast_ref().expect("a plan serves one backend");
        let mut table = Table { slots: Vec::with_capacity(stages.slots), constants };
        table.slots.extend(feeds.zip(&stages.reads_feed).map(|(feed, is_read)| is_read.then_some(feed)));
        table.slots.resize_with(stages.slots, || None);

        let mut values = Vec::new();
        for Stage { action, operands, results } in &stages.stages {
            match action {
                Action::Give(output) => give(*output, table.take(operands[0]))?,
                Action::Op(step) => {
                    values.extend(operands.iter().map(|&source| table.take(source)));
                    if values.is_empty() {
                        values.push(beside());
                    }
                    program.steps[*step].op.run_in_place(&mut values);
                    table.put(results, values.drain(..));
                }
                Action::Routine(routine) => {
                    let arrays = table.lend(routine, operands, arena, program);
                    table.put(results, arrays.into_iter().map(K::adopt));
                }
            }
        }
        Ok(())
    }
}

impl<K: Kernels> Table<'_, K> {
    fn get(&self, source: Source) -> &Concrete<K> {
        match source {
            Source::Constant(constant) => &self.constants[constant],
            Source::Shared(slot) | Source::Moved(slot) => {
                self.slots[slot].as_ref().expect("a tensor is made before it is read")
            }
        }
    }

    fn take(&mut self, source: Source) -> Concrete<K> {
        match source {
            Source::Moved(slot) => self.slots[slot].take().expect("a tensor is made before it is read"),
            _ => self.get(source).clone(),
        }
    }

    fn put(&mut self, slots: &[Option<usize>], values: impl Iterator<Item = Concrete<K>>) {
        for (value, slot) in values.zip(slots).filter_map(|(value, slot)| Some((value, (*slot)?))) {
            self.slots[slot] = Some(value);
        }
    }

    #[inline]
    fn views(&self, operands: &[Source]) -> Vec<View<'_>> {
        operands.iter().map(|&source| cpu::view(self.get(source)).expect("the kernels can read it")).collect()
    }

    #[cold]
    fn make_dense(&mut self, routine: &Routine, operands: &[Source]) {
        for (&source, parameter) in operands.iter().zip(routine.parameters()) {
            if let Source::Shared(slot) | Source::Moved(slot) = source
                && !cpu::view(self.get(source)).is_some_and(|view| parameter.has_layout_of(&view))
            {
                self.slots[slot] = self.slots[slot].take().map(cpu::dense);
            }
        }
    }

    /// Runs `routine` on these tensors.
    fn lend(
        &mut self,
        routine: &Routine,
        operands: &[Source],
        arena: &mut Arena,
        program: &Program,
    ) -> Vec<kernels::Array> {
        let mut views = self.views(operands);
        // A backend's kernel may give a view.
        if !views.iter().zip(routine.parameters()).all(|(view, parameter)| parameter.has_layout_of(view)) {
            drop(views);
            self.make_dense(routine, operands);
            views = self.views(operands);
        }
        let arrays = routine.run(arena, &views, &mut |step, views| {
            let op = &program.steps[step].op;
            op.run_on_views(views).unwrap_or_else(|| on_backend::<K>(op, views))
        });
        drop(views);
        for source in operands {
            if let Source::Moved(slot) = *source {
                self.slots[slot] = None;
            }
        }
        arrays
    }
}

/// For operands that our kernel turns down, such as an index out of range. The backend has its own words for that.
#[cold]
fn on_backend<K: Kernels>(op: &Op, views: &[View]) -> Results {
    let result = |result| {
        let result = cpu::dense(result);
        let view = cpu::view(&result).expect("the kernels can read it");
        Output::New(kernels::copy(&view, view.shape()).expect("the shape is its own"))
    };
    op.run(views.iter().map(cpu::copied::<K>).collect()).into_iter().map(result).collect()
}
