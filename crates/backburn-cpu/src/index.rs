//! Lookups and scatters. None covers an index that is out of range.

use std::{iter, slice};

use crate::copy::{by_size, copy, copy_run};
use crate::reader::Reader;
use crate::simd::prefetch;
use crate::threads::{self, PASS, Shared};
use crate::view::{Shape, dense_strides, same};
use crate::{Array, Element, Output, View};

/// How many lookups ahead a row is asked for, since the processor cannot foresee them.
const AHEAD: usize = 8;

/// One layer of `x` across the other axes for each index along `dim`. The axes of the indices take the place of `dim`.
pub fn select(x: &View, dim: usize, indices: &View) -> Option<Array> {
    let [outer, len, inner] = x.around(dim)?;
    let picks = positions(indices, len)?;
    let shape: Shape = [&x.shape[..dim], indices.shape, &x.shape[dim + 1..]].into_iter().flatten().copied().collect();
    // A matrix is read as it lies, since it may be a large weight that is transposed.
    let dense = (!x.is_dense && x.shape.len() > 2).then(|| copy(x, x.shape)).flatten();
    let (first, strides) = match (&dense, x.strides, dim) {
        (None, &[along, across], 0) => (x.first, [0, along, across]),
        (None, &[across, along], _) => (x.first, [across, along, 0]),
        (None, &[along], _) => (x.first, [0, along, 0]),
        _ => {
            let first = dense.as_ref().map_or(x.first, |dense| dense.buffer.ptr::<u8>().cast_const());
            (first, [len * inner, inner, 1].map(|stride| stride as isize))
        }
    };
    let array = x.result(&shape, x.element);
    let (first, result, rows) = (Shared(first.cast_mut()), Shared(array.buffer.ptr::<u8>()), outer * picks.len());
    threads::split(rows, (rows * inner).saturating_mul(PASS), &|range| {
        for (layer, range) in threads::groups(range, picks.len()) {
            // SAFETY: each index is in range, and these rows of the result belong to this thread.
            unsafe {
                by_size!(x.element.size(), T => {
                    let from = first.at(0).cast::<T>().offset(layer as isize * strides[0]);
                    let to = result.at(0).cast::<T>().add(layer * picks.len() * inner);
                    for row in range {
                        if let Some(&later) = picks.get(row + AHEAD) {
                            prefetch(from.offset(later as isize * strides[1]));
                        }
                        copy_run(from.offset(picks[row] as isize * strides[1]), strides[2], to.add(row * inner), 1, inner);
                    }
                });
            }
        }
    });
    Some(array)
}

/// Of `(x, indices, values)`: `x` with the values added at the places that [`select`] reads, in their order.
pub fn select_add(operands: &mut [View], dim: usize) -> Option<Output> {
    let [x, indices, values] = operands else { return None };
    let ([outer, len, inner], mut picked) = (x.around(dim)?, Shape::from(x.shape));
    picked[dim] = indices.count;
    if [x.element, values.element] != [Element::F32; 2] || indices.shape.len() != 1 || !values.broadcasts_to(&picked) {
        return None;
    }
    let picks = positions(indices, len)?;
    let (output, first) = x.spare_or_copy();
    let result = Shared(first.cast::<f32>());
    // Each thread owns some rows of the result, and passes over the values for the others.
    threads::split(outer * len, (outer * picks.len() * inner).saturating_mul(PASS), &|range| {
        let mut reader = Reader::new(values, &picked, 0);
        let rows_in_block = (crate::stream::BLOCK / inner).max(1);
        for (layer, owned) in threads::groups(range, len) {
            reader.seek(layer * picks.len() * inner);
            for picks in picks.chunks(rows_in_block) {
                let (from, to, owned) = (reader.next(picks.len() * inner), result.at(layer * len * inner), &owned);
                // SAFETY: the reader gives a row for each index, and only rows that belong to this thread are changed.
                unsafe {
                    dispatch!(
                        |isa| for (row, pick) in picks.iter().enumerate().filter(|(_, pick)| owned.contains(pick)) {
                            let (from, to) = (from.add(row * inner), to.add(pick * inner));
                            if inner == 1 {
                                *to += *from;
                            } else {
                                strips!(isa, inner, |strip| strip.store(to, strip.load(to) + strip.load(from)));
                            }
                        }
                    );
                }
            }
        }
    });
    Some(output)
}

/// One element of `x` for each index, found along `dim`.
pub fn gather(x: &View, dim: usize, indices: &View) -> Option<Array> {
    let (offsets, array) = (offsets(x.shape, x.strides, dim, indices)?, x.result(indices.shape, x.element));
    // SAFETY: each offset lies within `x`, and the result has an element for each.
    unsafe {
        by_size!(x.element.size(), T => for (place, &offset) in offsets.iter().enumerate() {
            array.buffer.ptr::<T>().add(place).write(x.first.cast::<T>().offset(offset).read());
        });
    }
    Some(array)
}

/// Of `(x, indices, values)`: `x` with the values added at the places that [`gather`] reads, in their order.
pub fn scatter_add(operands: &mut [View], dim: usize) -> Option<Output> {
    let [x, indices, values] = operands else { return None };
    if [x.element, values.element] != [Element::F32; 2] || !same(indices.shape, values.shape) {
        return None;
    }
    let offsets = offsets(x.shape, &dense_strides(x.shape), dim, indices)?;
    let (output, first) = x.spare_or_copy();
    // SAFETY: the result has the elements of `x`, and nothing else reads them meanwhile.
    let result = unsafe { slice::from_raw_parts_mut(first.cast::<f32>(), x.count) };
    iter::zip(offsets, &*values.floats()).for_each(|(offset, value)| result[offset as usize] += value);
    Some(output)
}

/// The offsets of the elements that `indices` name along `dim`, in an array with this layout.
fn offsets(shape: &[usize], strides: &[isize], dim: usize, indices: &View) -> Option<Vec<isize>> {
    let is_within = |axis: usize| axis == dim || indices.shape[axis] <= shape[axis];
    let len = *shape.get(dim).filter(|_| indices.shape.len() == shape.len() && (0..shape.len()).all(is_within))?;
    let mut offsets: Vec<_> = positions(indices, len)?.into_iter().map(|pick| pick as isize * strides[dim]).collect();
    for axis in (0..shape.len()).filter(|&axis| axis != dim && indices.shape[axis] > 1) {
        let [_, len, inner] = indices.around(axis)?;
        for (run, index) in offsets.chunks_mut(inner).zip((0..len as isize).cycle()) {
            run.iter_mut().for_each(|offset| *offset += index * strides[axis]);
        }
    }
    Some(offsets)
}

/// The indices in row-major order, if each is below `len`.
fn positions(indices: &View, len: usize) -> Option<Vec<usize>> {
    let positions = integers(indices)?;
    positions.iter().all(|&position| position < len).then_some(positions)
}

/// The integers in row-major order. A negative one becomes too large for any array.
pub(crate) fn integers(x: &View) -> Option<Vec<usize>> {
    let dense = (!x.is_dense).then(|| copy(x, x.shape)).flatten();
    let first = dense.as_ref().map_or(x.first, |dense| dense.buffer.ptr::<u8>().cast_const());
    let position = |integer: i64| usize::try_from(integer).unwrap_or(usize::MAX);
    // SAFETY: so many integers of this type lie there in a row.
    unsafe {
        match x.element {
            Element::I64 => Some(slice::from_raw_parts(first.cast(), x.count).iter().copied().map(position).collect()),
            Element::I32 => {
                Some(slice::from_raw_parts(first.cast::<i32>(), x.count).iter().map(|&x| position(x.into())).collect())
            }
            _ => None,
        }
    }
}
