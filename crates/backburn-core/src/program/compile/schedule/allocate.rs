//! Gives each buffer of the arena its offset.
//!
//! A result takes the memory of an operand that its call reads for the last time, and a part of a `cat` is made where it
//! belongs. The blocks that are left go into the smallest hole that they fit.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::ops::RangeInclusive;

use super::{BufferId, Call, Place, Schedule, Storage, Task};
use crate::lower::cpu::kernels::routine::{Input, Instruction, Kernel};
use crate::program::Program;

const CACHE_LINE: usize = 64;

/// Addresses that lie a multiple of this apart compete in the cache, so a larger block gets one more line.
const PAGE: usize = 4096;

/// Memory of the arena, and the calls during which it is in use.
pub struct Block {
    pub offset: usize,
    pub bytes: usize,
    pub calls: RangeInclusive<usize>,
}

pub struct Allocation {
    /// That of each buffer in the arena, in bytes.
    pub offsets: Vec<usize>,
    pub blocks: Vec<Block>,
    pub bytes: usize,
}

/// Where a buffer lies within another.
type Within = Option<(BufferId, usize)>;

impl Allocation {
    /// `nests` says whether a `cat` may take its memory early, to spare its copies.
    pub fn of(schedule: &Schedule, program: &Program, nests: bool) -> Self {
        let (count, is_in_arena) =
            (schedule.buffers.len(), |place: &Place| schedule.buffers[place.buffer].storage == Storage::Arena);
        let mut lives: Vec<Option<RangeInclusive<usize>>> = alloc::vec![None; count];
        for (number, call) in schedule.calls.iter().enumerate() {
            for place in call.reads.iter().chain(&call.writes).filter(|place| is_in_arena(place)) {
                lives[place.buffer] = Some(lives[place.buffer].take().map_or(number, |life| *life.start())..=number);
            }
        }

        let (mut within, mut is_nested) = (alloc::vec![None; count], alloc::vec![false; count]);
        for Call { task, reads, writes, .. } in schedule.calls.iter().rev().filter(|_| nests) {
            if let (Task::Native(Kernel::Copy), [part], [window]) = (task, &reads[..], &writes[..])
                && is_in_arena(part)
                && is_in_arena(window)
                && within[part.buffer].is_none()
            {
                within[part.buffer] = Some((window.buffer, 4 * window.start as usize));
                (is_nested[part.buffer], is_nested[window.buffer]) = (true, true);
            }
        }
        for (number, call) in schedule.calls.iter().enumerate() {
            let is_plain = |place: &Place| is_in_arena(place) && !is_nested[place.buffer] && schedule.is_whole(place);
            let mut is_spent: Vec<bool> = call
                .reads
                .iter()
                .map(|read| {
                    let is_read_once = call.reads.iter().filter(|other| other.buffer == read.buffer).count() == 1;
                    is_plain(read)
                        && is_read_once
                        && lives[read.buffer].as_ref().is_some_and(|life| *life.end() == number)
                })
                .collect();
            for (write, place) in call.writes.iter().enumerate().rev().filter(|(_, place)| is_plain(place)) {
                let fits = |&read: &usize| {
                    is_spent[read]
                        && call.reads[read].count() == place.count()
                        && call.may_overwrite(read, write, program)
                };
                if let Some(read) = (0..call.reads.len()).find(fits) {
                    (within[place.buffer], is_spent[read]) = (Some((call.reads[read].buffer, 0)), false);
                }
            }
        }
        Self::packed(schedule, &lives, flattened(within))
    }

    fn packed(schedule: &Schedule, lives: &[Option<RangeInclusive<usize>>], roots: Vec<(BufferId, usize)>) -> Self {
        let mut blocks = BTreeMap::<BufferId, Block>::new();
        for (&(root, _), life) in roots.iter().zip(lives).filter_map(|(root, life)| Some((root, life.as_ref()?))) {
            let bytes = schedule.buffers[root].bytes().next_multiple_of(CACHE_LINE);
            let bytes = bytes + if bytes.is_multiple_of(PAGE) { CACHE_LINE } else { 0 };
            let calls = &mut blocks.entry(root).or_insert(Block { offset: 0, bytes, calls: life.clone() }).calls;
            *calls = *calls.start().min(life.start())..=*calls.end().max(life.end());
        }
        // Holes open and close in another order if time runs backward, and either may leave fewer.
        let (forward, backward) = (
            |block: &Block| [*block.calls.start(), *block.calls.end()],
            |block: &Block| [!block.calls.end(), !block.calls.start()],
        );
        let [one, other] = [&forward as &dyn Fn(&Block) -> _, &backward]
            .map(|life| fitted(&Vec::from_iter(blocks.values().map(|block| (block.bytes, life(block))))));
        let (bytes, offsets) = core::cmp::min_by_key(one, other, |(bytes, _)| *bytes);
        blocks.values_mut().zip(offsets).for_each(|(block, offset)| block.offset = offset);
        let offsets =
            roots.iter().map(|(root, start)| blocks.get(root).map_or(0, |block| block.offset + start)).collect();
        Self { offsets, blocks: blocks.into_values().collect(), bytes }
    }
}

/// For each buffer, the outermost that it lies in, and where.
fn flattened(within: Vec<Within>) -> Vec<(BufferId, usize)> {
    let (mut roots, mut path): (Vec<Within>, _) = (alloc::vec![None; within.len()], Vec::new());
    for mut buffer in 0..within.len() {
        while let (None, Some((outer, start))) = (roots[buffer], within[buffer]) {
            path.push((buffer, start));
            buffer = outer;
        }
        let (root, mut offset) = *roots[buffer].get_or_insert((buffer, 0));
        for (inner, start) in path.drain(..).rev() {
            offset += start;
            roots[inner] = Some((root, offset));
        }
    }
    roots.into_iter().flatten().collect()
}

/// The size of an arena for blocks of these bytes and these first and last moments, and the offset of each.
fn fitted(blocks: &[(usize, [usize; 2])]) -> (usize, Vec<usize>) {
    let events = |(block, &(bytes, [first, last])): (usize, &(usize, [usize; 2]))| {
        [(first, false, !bytes, block), (last, true, 0, block)]
    };
    let mut events: Vec<_> = blocks.iter().enumerate().flat_map(events).collect();
    events.sort_unstable();
    let (mut holes, mut offsets) = (Holes::default(), alloc::vec![0; blocks.len()]);
    for (_, is_freed, _, block) in events {
        match is_freed {
            true => holes.give(offsets[block], blocks[block].0),
            false => offsets[block] = holes.take(blocks[block].0),
        }
    }
    (holes.end, offsets)
}

/// The free memory below the end of an arena.
#[derive(Default)]
struct Holes {
    by_offset: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
    end: usize,
}

impl Holes {
    fn take(&mut self, bytes: usize) -> usize {
        let at_end = self.by_offset.last_key_value().filter(|(offset, size)| *offset + *size == self.end);
        let fitting = self.by_size.range((bytes, 0)..).next().map(|&(_, offset)| offset);
        let offset = fitting.or(at_end.map(|(&offset, _)| offset)).unwrap_or(self.end);
        let size = self.remove(offset);
        if size > bytes {
            self.give(offset + bytes, size - bytes);
        }
        self.end = self.end.max(offset + bytes);
        offset
    }

    fn give(&mut self, offset: usize, bytes: usize) {
        let before = self.by_offset.range(..offset).next_back().filter(|(start, size)| *start + *size == offset);
        let start = before.map_or(offset, |(&start, _)| start);
        let size = self.remove(start) + bytes + self.remove(offset + bytes);
        self.by_offset.insert(start, size);
        self.by_size.insert((size, start));
    }

    /// The size of the hole that was at `offset`.
    fn remove(&mut self, offset: usize) -> usize {
        let size = self.by_offset.remove(&offset).unwrap_or(0);
        self.by_size.remove(&(size, offset));
        size
    }
}

impl Call {
    /// Whether it is done with each element of an operand when it writes that of a result.
    fn may_overwrite(&self, read: usize, write: usize, program: &Program) -> bool {
        match &self.task {
            Task::Native(Kernel::Loop(instructions)) => {
                let mut from_store = instructions.iter().skip_while(|instruction| instruction.write() != Some(write));
                matches!(from_store.next(), Some(Instruction::Map { .. }))
                    && from_store.all(|later| !later.inputs().contains(&Input::Read(read)))
            }
            Task::Native(Kernel::Product | Kernel::PackedProduct) => read == 2,
            Task::Native(Kernel::Other(step)) => {
                let overwrites = program.steps[*step].op.cpu_kernel_overwrites() == Some(true);
                overwrites
                    && read == 0
                    && write + 1 == self.writes.len()
                    && self.reads[0].shape == self.writes[write].shape
            }
            Task::Native(Kernel::Pack | Kernel::Copy) | Task::Backend => false,
        }
    }
}
