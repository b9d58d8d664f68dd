//! The calls of a step in their order, and the buffers that they read and write.
//!
//! Each buffer is written once, though a `cat` writes it in parts. Which buffers share memory is settled last.

mod allocate;
mod fuse;
mod instructions;
mod lower;
mod place;
mod recompute;
mod representation;

use alloc::vec::Vec;

pub use allocate::{Allocation, Block};
pub use lower::lowered;
pub use place::Place;
pub use recompute::Recipes;
use smallvec::SmallVec;

use crate::lower::cpu::kernels::routine::Kernel;
use crate::meta::Meta;
use crate::program::ValueId;

pub type BufferId = usize;

#[derive(Clone)]
pub struct Buffer {
    pub meta: Meta,
    pub storage: Storage,
}

/// What holds the elements of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// The caller: it is this feed.
    Feed(usize),
    /// The plan: it is this value, which depends on no feed.
    Constant(ValueId),
    Arena,
    /// A tensor of the backend, which lives for a part of the step.
    Tensor,
    /// A tensor that the caller gets, perhaps after it has been written over.
    Output,
    /// A tensor that is a view of this other buffer, which is no view.
    View(BufferId),
}

impl Buffer {
    /// The bytes that a budget counts.
    pub fn bytes(&self) -> usize {
        if matches!(self.storage, Storage::Arena | Storage::Tensor) { self.meta.bytes() } else { 0 }
    }
}

#[derive(Clone)]
pub enum Task {
    /// The op of the call's step, on the backend. Its places are whole tensors.
    Backend,
    /// One of our kernels. `Other` is that of the call's step.
    Native(Kernel),
}

#[derive(Clone)]
pub struct Call {
    pub task: Task,
    pub reads: Vec<Place>,
    pub writes: Vec<Place>,
    /// The steps of the program that it does.
    pub steps: SmallVec<[usize; 2]>,
    /// Its modelled time.
    pub time: u64,
}

#[derive(Clone, Default)]
pub struct Schedule {
    pub buffers: Vec<Buffer>,
    pub calls: Vec<Call>,
    /// The buffer of each output.
    pub outputs: Vec<BufferId>,
}

impl Schedule {
    fn add(&mut self, meta: Meta, storage: Storage) -> BufferId {
        self.buffers.push(Buffer { meta, storage });
        self.buffers.len() - 1
    }

    /// The buffer that holds the elements of `buffer`.
    pub fn base(&self, buffer: BufferId) -> BufferId {
        if let Storage::View(base) = self.buffers[buffer].storage { base } else { buffer }
    }

    /// Whether `place` is all of its buffer, in row-major order.
    fn is_whole(&self, place: &Place) -> bool {
        place.start == 0 && place.is_dense() && place.count() == self.buffers[place.buffer].meta.shape.count()
    }

    /// How often each buffer is read.
    fn reads(&self) -> Vec<usize> {
        let mut reads = alloc::vec![0; self.buffers.len()];
        self.calls.iter().flat_map(|call| &call.reads).for_each(|read| reads[read.buffer] += 1);
        reads
    }

    pub fn time(&self) -> u64 {
        self.calls.iter().fold(0, |time, call| time.saturating_add(call.time))
    }
}
