//! Runs a loop, tile by tile.
//!
//! A loop with sums is cut into chunks that do not depend on the threads. Each has sums of its own, which are then added
//! in pairs.

use std::ops::Range;
use std::{iter, slice};

use smallvec::SmallVec;

use super::loops::{Loop, Move, TILE, Tile};
use super::{Call, Frame};
use crate::Element;
use crate::convert::widen;
use crate::copy::copy_run;
use crate::map::Rows;
use crate::reduce::{add_rows, sum_row};
use crate::simd::MOST_LANES;
use crate::stream::Block;
use crate::threads::{self, Shared};
use crate::transpose::transpose;

/// The fewest tiles in a chunk.
const CHUNK: usize = 16;

/// A chunk has at least so many elements for each of its sums.
const TERMS: usize = 32;

/// The first element of each place, with its type.
type Origins = SmallVec<[(*mut u8, Element); 48]>;

/// The address of each place, number and register.
type Addresses = SmallVec<[*mut u8; 96]>;

impl Loop {
    /// # Safety
    ///
    /// It was made for `call`, which was checked for this frame.
    pub(super) unsafe fn run(&self, call: &Call, frame: &Frame) {
        // These lists are filled where they lie, since moving one takes as long as a small loop does.
        let locate = |origins: &mut Origins| {
            call.reads.iter().chain(&call.writes).for_each(|place| origins.push(frame.find(place)))
        };
        let tiles = self.tiles;
        let run = |origins: &[_], tiles: Range<usize>| match self.registers {
            0 => self.run_tiles(origins, tiles, std::ptr::null_mut()),
            count => frame.rooms.lend(|room| self.run_tiles(origins, tiles, room.right.floats(count * TILE))),
        };
        if self.totals.is_empty() {
            return threads::split(tiles, self.work, &|tiles| {
                let mut origins = Origins::new();
                locate(&mut origins);
                run(&origins, tiles)
            });
        }

        let sums: usize = self.totals.iter().map(|total| total.count).sum();
        let chunks = match tiles / CHUNK {
            ..=1 => 1,
            most => most.min(self.lens.iter().product::<usize>() / (TERMS * sums)).max(1),
        };
        let with_partial = |partial: Shared<f32>| {
            let sums_of = |chunk: usize| {
                let partial = partial.at(0);
                self.totals.iter().scan(chunk.saturating_sub(1) * sums, move |start, total| {
                    *start += total.count;
                    let own = frame.floats(&call.writes[total.place - call.reads.len()]);
                    Some((total, if chunk == 0 { own } else { partial.add(*start - total.count) }))
                })
            };
            threads::split(chunks, self.work, &|own| {
                let mut origins = Origins::new();
                locate(&mut origins);
                for chunk in own {
                    for (total, first) in sums_of(chunk) {
                        first.write_bytes(0, total.count);
                        origins[total.place].0 = first.cast();
                    }
                    run(&origins, chunk * tiles / chunks..(chunk + 1) * tiles / chunks);
                }
            });
            for distance in iter::successors(Some(1), |distance| Some(2 * distance)).take_while(|&own| own < chunks) {
                for chunk in (0..chunks - distance).step_by(2 * distance) {
                    for ((total, to), (_, from)) in iter::zip(sums_of(chunk), sums_of(chunk + distance)) {
                        add_rows(from, 1, total.count, to);
                    }
                }
            }
            for (total, first) in sums_of(0).filter(|(total, _)| total.divisor != 1.0) {
                slice::from_raw_parts_mut(first, total.count).iter_mut().for_each(|sum| *sum /= total.divisor);
            }
        };
        match chunks {
            1 => with_partial(Shared(std::ptr::null_mut())),
            _ => frame.rooms.lend(|room| with_partial(Shared(room.left.floats((chunks - 1) * sums)))),
        }
    }

    pub(super) fn tiles_along(&self, axis: usize) -> usize {
        self.tile.get(axis).map_or(self.lens[axis], |&len| self.lens[axis].div_ceil(len))
    }

    unsafe fn run_tiles(&self, origins: &[(*mut u8, Element)], tiles: Range<usize>, registers: *mut f32) {
        let mut addresses = Addresses::new();
        origins.iter().for_each(|(first, _)| addresses.push(*first));
        self.numbers.iter().for_each(|number| addresses.push(number.as_ptr().cast_mut().cast()));
        (0..self.registers).for_each(|register| addresses.push(registers.add(register * TILE).cast()));
        let addresses = &mut addresses[..];
        let (mut corner, mut rest) = (SmallVec::<[usize; 5]>::new(), tiles.start);
        corner.resize(self.lens.len(), 0);
        for (axis, index) in corner.iter_mut().enumerate().filter(|_| tiles.start > 0) {
            let count = self.tiles_along(axis);
            (*index, rest) = (rest % count * self.tile.get(axis).unwrap_or(&1), rest / count);
        }
        let corner = &mut corner[..];
        for _ in tiles {
            for ((address, (first, element)), strides) in iter::zip(&mut *addresses, origins).zip(&self.strides) {
                let offset: isize = iter::zip(&*corner, strides).map(|(&index, stride)| index as isize * stride).sum();
                *address = first.offset(offset * element.size() as isize);
            }
            let size = [0, 1].map(|axis| self.tile[axis].min(self.lens[axis] - corner[axis]));
            self.moves.iter().for_each(|one| self.make(one, addresses, size));
            for (axis, index) in corner.iter_mut().enumerate() {
                *index += self.tile.get(axis).unwrap_or(&1);
                if *index < self.lens[axis] {
                    break;
                }
                *index = 0;
            }
        }
    }

    #[inline]
    unsafe fn make(&self, one: &Move, addresses: &[*mut u8], size @ [len, rows]: [usize; 2]) {
        let floats = |tile: &Tile| addresses[tile.memory].cast::<f32>();
        let strides = |place: usize| [self.strides[place][0], self.strides[place][1]];
        match *one {
            Move::Map { function, ref inputs, ref result, is_flat } => {
                let (operands, steps) = (inputs.map(|tile| floats(&tile).cast_const()), inputs.map(|tile| tile.step));
                let [len, count] = if is_flat && len == self.tile[0] { [len * rows, 1] } else { size };
                let rows = Rows { count, pitches: inputs.map(|tile| tile.pitch), result_pitch: result.pitch };
                function.run(&Block { operands, steps, result: floats(result), len, position: 0 }, &rows);
            }
            Move::Gather { place, element, ref to } => {
                let size = if to.step == 1 { size } else { [MOST_LANES, if to.pitch == 0 { 1 } else { rows }] };
                match element {
                    Element::F32 => shift(addresses[place].cast(), strides(place), floats(to), [1, to.pitch], size),
                    _ => gather_mask(addresses[place], strides(place), floats(to), to.pitch, size),
                }
            }
            Move::Scatter { ref from, place } => {
                shift(floats(from), [1, from.pitch], addresses[place].cast(), strides(place), size)
            }
            Move::Sum { ref from, place } => {
                add(floats(from), from.pitch, addresses[place].cast(), strides(place), size)
            }
        }
    }
}

/// Copies a tile between two layouts.
unsafe fn shift(from: *const f32, from_strides: [isize; 2], to: *mut f32, to_strides: [isize; 2], size: [usize; 2]) {
    let [len, rows] = size;
    match (from_strides, to_strides) {
        ([along, 1], [1, pitch]) if along.abs() > 1 && len * rows >= 32 => transpose(from, 4 * along, size, to, pitch),
        ([0, down], [1, pitch]) if len == MOST_LANES => {
            (0..rows as isize).for_each(|row| *to.offset(row * pitch).cast() = [*from.offset(row * down); MOST_LANES])
        }
        ([along, down], [step, pitch]) => (0..rows as isize)
            .for_each(|row| copy_run(from.offset(row * down), along, to.offset(row * pitch), step, len)),
    }
}

unsafe fn gather_mask(from: *const u8, [along, down]: [isize; 2], to: *mut f32, pitch: isize, [len, rows]: [usize; 2]) {
    for row in 0..rows as isize {
        let (from, to) = (from.offset(row * down), to.offset(row * pitch));
        match along {
            1 if len >= MOST_LANES => widen(Element::Bool, from, to, len),
            _ => (0..len).for_each(|index| to.add(index).write(f32::from(*from.offset(index as isize * along)))),
        }
    }
}

/// Adds a tile to sums that are the same along a row, or lie side by side.
unsafe fn add(from: *const f32, pitch: isize, to: *mut f32, [along, down]: [isize; 2], [len, rows]: [usize; 2]) {
    let row = move |row: usize| (from.offset(row as isize * pitch), to.offset(row as isize * down));
    match (along, down) {
        (0, _) => dispatch!(|isa| for number in 0..rows {
            let (from, to) = row(number);
            *to += sum_row(isa, from, len);
        }),
        (_, 0) if pitch == len as isize => add_rows(from, rows, len, to),
        _ => dispatch!(|isa| for number in 0..rows {
            let (from, to) = row(number);
            strips!(isa, len, |strip| strip.store(to, strip.load(to) + strip.load(from)));
        }),
    }
}
