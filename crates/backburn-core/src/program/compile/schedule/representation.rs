//! Each value as a place, for our kernels, and as a tensor, for the backend's. Either is made when it is first asked for.

use alloc::vec::Vec;

use super::{BufferId, Call, Place, Schedule, Storage, Task, instructions};
use crate::meta::{DType, Meta};
use crate::ops::{Aliasing, Op};
use crate::program::ValueId;
use crate::program::compile::rewrite::Graph;

pub struct Values<'a> {
    pub graph: &'a Graph<'a>,
    pub schedule: Schedule,
    places: Vec<Option<Place>>,
    tensors: Vec<Option<BufferId>>,
    /// Whether the value, or what it is a view of, was made by one of our kernels.
    is_native: Vec<bool>,
    /// For each buffer, the last call that writes it, and whether that writes all of it.
    writers: Vec<Option<(usize, bool)>>,
}

impl<'a> Values<'a> {
    pub fn new(graph: &'a Graph<'a>) -> Self {
        let count = graph.program.metas.len();
        let (places, tensors, is_native) =
            (alloc::vec![None; count], alloc::vec![None; count], alloc::vec![false; count]);
        Self { graph, schedule: Schedule::default(), places, tensors, is_native, writers: Vec::new() }
    }

    pub fn meta(&self, value: ValueId) -> &'a Meta {
        &self.graph.program.metas[value]
    }

    /// Makes `value` a new tensor, which lies in row-major order unless it has these `strides`.
    pub fn set_tensor(&mut self, value: ValueId, storage: Storage, strides: Option<&[isize]>) -> Place {
        let (meta, shape) = (self.meta(value), self.graph.shape(value));
        let buffer = self.schedule.add(meta.clone(), storage);
        let strided = |strides: &[isize]| Place::new(buffer, 0, shape.iter().copied().zip(strides.iter().copied()));
        let place = strides.map_or_else(|| Place::dense(buffer, shape), strided);
        (self.tensors[value], self.places[value]) = (Some(buffer), Some(place.clone()));
        place
    }

    /// Makes `value` all of the buffer of `place`.
    pub fn set_place(&mut self, value: ValueId, place: &Place) {
        (self.places[value], self.is_native[value]) = (Some(Place::dense(place.buffer, self.graph.shape(value))), true);
    }

    pub fn set_view(&mut self, value: ValueId, of: ValueId) {
        self.is_native[value] = self.is_native[of];
    }

    /// New floats in the arena.
    pub fn floats(&mut self, shape: &[usize]) -> Place {
        Place::dense(self.schedule.add(Meta { shape: shape.into(), dtype: DType::F32 }, Storage::Arena), shape)
    }

    pub fn push(&mut self, call: Call) {
        self.writers.resize(self.schedule.buffers.len(), None);
        for write in &call.writes {
            // The place of a sum repeats its elements.
            let is_whole = write.start == 0 && write.count() >= self.schedule.buffers[write.buffer].meta.shape.count();
            self.writers[write.buffer] = Some((self.schedule.calls.len(), is_whole));
        }
        self.schedule.calls.push(call);
    }

    /// The last call that writes `buffer`.
    pub fn writer(&self, buffer: BufferId) -> Option<usize> {
        Some(self.writers.get(buffer).copied()??.0)
    }

    /// The elements of `place` in row-major order, in new floats.
    pub fn copied(&mut self, place: Place, step: usize) -> Place {
        let copy = self.floats(&place.shape);
        self.push(Call::of_loop(instructions::copy(), [place].into(), [copy.clone()].into(), &[step]));
        copy
    }

    /// The views that lead to `value` from the nearest value that `is_known`, in their order.
    fn views(&self, mut value: ValueId, is_known: impl Fn(ValueId) -> bool) -> Vec<(usize, ValueId, ValueId)> {
        let mut views = Vec::new();
        while !is_known(value) {
            let step = self.graph.maker(value).expect("a feed is known");
            let operand = self.graph.program.steps[step].args[0];
            views.push((step, operand, value));
            value = operand;
        }
        views.reverse();
        views
    }

    pub fn place(&mut self, value: ValueId) -> Place {
        for (step, operand, view) in self.views(value, |value| self.places[value].is_some()) {
            let (whole, shape) = (self.places[operand].clone().expect("it came before"), self.graph.shape(view));
            self.places[view] = Some(whole.viewed(&self.graph.program.steps[step].op, shape).unwrap_or_else(|| {
                let is_float = self.is_native[view] || self.meta(view).dtype == DType::F32;
                Place::dense(if is_float { self.copied(whole, step).buffer } else { self.tensor(view) }, shape)
            }));
        }
        self.places[value].clone().expect("it is the last of the views")
    }

    pub fn tensor(&mut self, value: ValueId) -> BufferId {
        if self.is_native[value] && self.tensors[value].is_none() {
            self.tensors[value] = Some(self.exported(value));
        }
        for (step, operand, view) in self.views(value, |value| self.tensors[value].is_some()) {
            let whole = self.tensors[operand].expect("it came before");
            let storage = match self.copies(&self.graph.program.steps[step].op, operand) {
                true => Storage::Tensor,
                false => Storage::View(self.schedule.base(whole)),
            };
            let buffer = self.schedule.add(self.meta(view).clone(), storage);
            let [reads, writes] = [whole, buffer].map(|buffer| [Place::dense(buffer, &[1])].into());
            self.push(Call { task: Task::Backend, reads, writes, steps: [step].into_iter().collect(), time: 0 });
            self.tensors[view] = Some(buffer);
        }
        self.tensors[value].expect("it is the last of the views")
    }

    /// Whether the view `op` is likely to copy its operand: it reshapes a view that is not in row-major order.
    fn copies(&self, op: &Op, operand: ValueId) -> bool {
        let is_strided = |(op, _): (&Op, _)| op.facts().aliasing.is_strided();
        op.facts().aliasing == Aliasing::IfDense && self.graph.made_by(operand).is_some_and(is_strided)
    }

    /// Has the kernel that makes `value` write it into a tensor, if that can be done, and else copies it into one.
    fn exported(&mut self, value: ValueId) -> BufferId {
        let place = self.place(value);
        let is_written_whole = self.writers[place.buffer].is_some_and(|(_, is_whole)| is_whole);
        let is_free = self.schedule.buffers[place.buffer].storage == Storage::Arena;
        let buffer = match is_written_whole && is_free && self.schedule.is_whole(&place) {
            true => place.buffer,
            false => self.copied(place, self.graph.maker(value).expect("a feed is a tensor")).buffer,
        };
        self.schedule.buffers[buffer] = super::Buffer { meta: self.meta(value).clone(), storage: Storage::Tensor };
        buffer
    }
}
