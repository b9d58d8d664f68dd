//! Joins loops, so that the values between them stay in the cache, and those that nothing else reads are never stored.
//!
//! A loop joins an earlier one, and so runs earlier than it was written. It passes a product or another large call only
//! if that keeps no more memory alive.

use alloc::vec::Vec;
use core::mem;

use smallvec::SmallVec;

use super::instructions::Body;
use super::{BufferId, Call, Place, Schedule, Storage, Task};
use crate::lower::cpu::kernels::Shape;
use crate::lower::cpu::kernels::routine::{Input, Instruction, Kernel};

/// More would spill the cache with registers, or the prefetcher with streams.
const MOST_INSTRUCTIONS: usize = 64;
const MOST_READS: usize = 24;

/// How many of the latest loops one may join that reads nothing of them.
const OPEN: usize = 8;

enum Entry {
    Loop(Group),
    Other(Call),
}

struct Group {
    /// The shape that the loop runs over. The places keep their own until it is complete.
    space: Shape,
    body: Body,
    steps: SmallVec<[usize; 2]>,
}

/// Where a buffer is complete.
#[derive(Clone, Copy)]
struct Origin {
    entry: usize,
    /// The instruction whose result it is, element for element.
    instruction: Option<usize>,
}

struct Fuser<'a> {
    schedule: &'a Schedule,
    reads: Vec<usize>,
    entries: Vec<Entry>,
    origins: Vec<Option<Origin>>,
    /// The loops since the latest large call.
    open: Vec<usize>,
}

impl Schedule {
    pub(super) fn fuse(&mut self) {
        let (reads, origins, calls) = (self.reads(), alloc::vec![None; self.buffers.len()], mem::take(&mut self.calls));
        let mut fuser = Fuser { schedule: self, reads, entries: Vec::new(), origins, open: Vec::new() };
        calls.into_iter().for_each(|call| fuser.add(call));
        self.calls = fuser.entries.into_iter().map(Entry::into_call).collect();

        let reads = self.reads();
        let is_wanted = |write: &Place| reads[write.buffer] > 0 || self.buffers[write.buffer].storage != Storage::Arena;
        self.calls =
            self.calls.iter().map(|call| call.keeping(is_wanted)).filter(|call| !call.writes.is_empty()).collect();
    }
}

impl Entry {
    fn into_call(self) -> Call {
        match self {
            Self::Other(call) => call,
            Self::Loop(Group { space, body: Body { instructions, reads, writes }, steps }) => {
                let refined = |place: &Place| place.reshaped(&space).expect("an axis can always be split");
                Call::of_loop(
                    instructions,
                    reads.iter().map(refined).collect(),
                    writes.iter().map(refined).collect(),
                    &steps,
                )
            }
        }
    }
}

impl Fuser<'_> {
    fn add(&mut self, call: Call) {
        let Some(instructions) = call.instructions() else {
            if !matches!(call.task, Task::Native(Kernel::Copy)) {
                self.open.clear();
            }
            call.writes.iter().for_each(|write| self.note(write.buffer, self.entries.len(), None));
            return self.entries.push(Entry::Other(call));
        };
        let (entry, space) = self.host(&call).unwrap_or_else(|| {
            self.open.push(self.entries.len());
            self.entries.push(Entry::Loop(Group {
                space: Shape::new(),
                body: Body::default(),
                steps: SmallVec::new(),
            }));
            (self.entries.len() - 1, call.writes[0].shape.clone())
        });
        let held: SmallVec<[_; 3]> = call.reads.iter().map(|read| self.held(read, entry)).collect();
        let Entry::Loop(group) = &mut self.entries[entry] else { unreachable!("a loop joins a loop") };
        let first = group.body.instructions.len();
        for instruction in instructions {
            let input = |body: &mut Body, input| match input {
                Input::Read(read) => held[read].map_or_else(|| body.read(&call.reads[read]), Input::Made),
                Input::Made(earlier) => Input::Made(first + earlier),
                Input::Number(_) => input,
            };
            group.body.push(instruction, input, instruction.write().map(|write| &call.writes[write]));
        }
        group.space = space;
        group.steps.extend_from_slice(&call.steps);
        let is_held = !is_sum(&call) && self.schedule.is_whole(&call.writes[0]);
        self.note(call.writes[0].buffer, entry, is_held.then_some(first + instructions.len() - 1));
    }

    fn note(&mut self, buffer: BufferId, entry: usize, instruction: Option<usize>) {
        let entry = self.origins[buffer].map_or(entry, |earlier| earlier.entry.max(entry));
        self.origins[buffer] = Some(Origin { entry, instruction });
    }

    /// The instruction of the loop `entry` that gives `read` position by position.
    fn held(&self, read: &Place, entry: usize) -> Option<usize> {
        self.origins[read.buffer].filter(|origin| origin.entry == entry && self.schedule.is_whole(read))?.instruction
    }

    /// The loop that `call` joins, and the shape that it then runs over.
    fn host(&self, call: &Call) -> Option<(usize, Shape)> {
        let entry_of = |read: &Place| self.origins[read.buffer].map(|origin| origin.entry);
        let (latest, space) = (call.reads.iter().filter_map(entry_of).max(), &call.writes[0].shape);
        let with_room = |entry: usize| match &self.entries[entry] {
            Entry::Loop(group)
                if group.body.instructions.len() < MOST_INSTRUCTIONS && group.body.reads.len() < MOST_READS =>
            {
                Some(group)
            }
            _ => None,
        };
        let continued = latest.and_then(|entry| {
            let mut from_there = call.reads.iter().filter(|read| entry_of(read) == Some(entry));
            let frees_as_much = is_sum(call) || from_there.clone().any(|read| self.reads[read.buffer] == 1);
            let is_open = self.open.first().is_some_and(|&first| first <= entry);
            let fits = from_there.all(|read| self.held(read, entry).is_some()) && (frees_as_much || is_open);
            Some((entry, refined(&with_room(entry).filter(|_| fits)?.space, space)?))
        });
        // A finer shape would slow the loop, for no gain.
        let beside = |&entry: &usize| {
            let group = with_room(entry)?;
            refined(&group.space, space).filter(|both| cuts(both) == cuts(&group.space)).map(|both| (entry, both))
        };
        continued
            .or_else(|| self.open.iter().rev().take(OPEN).take_while(|&&entry| Some(entry) > latest).find_map(beside))
    }
}

fn is_sum(call: &Call) -> bool {
    matches!(call.instructions(), Some([Instruction::Sum { .. }]))
}

/// The elements within each axis and those inside it, from the innermost.
fn cuts(shape: &[usize]) -> Shape {
    let within = |count: &mut usize, len: &usize| {
        *count *= len;
        Some(*count)
    };
    shape.iter().rev().filter(|&&len| len > 1).scan(1, within).collect()
}

/// The shape that is each of the two with some axes split, if there is one.
fn refined(a: &[usize], b: &[usize]) -> Option<Shape> {
    let (mut all, others) = (cuts(a), cuts(b));
    if all.last() != others.last() {
        return None;
    }
    all.extend(others.into_iter().chain([1]));
    all.sort_unstable();
    all.dedup();
    let lens = all.windows(2).rev().map(|pair| pair[1].is_multiple_of(pair[0]).then(|| pair[1] / pair[0]));
    lens.chain((all.len() == 1).then_some(Some(1))).collect()
}
