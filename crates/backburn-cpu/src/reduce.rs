//! Sums and means, and a look at what kinds of number an array holds.
//!
//! A long sum is a cascade: runs of a fixed length are summed, then runs of those sums, and so on. So the error grows
//! with the logarithm of the length, and threads can share the runs without changing a bit.

use std::slice;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::reader::Reader;
use crate::simd::{Isa, Lanes};
use crate::stream::{BLOCK, rounded};
use crate::threads::{self, PASS, Shared};
use crate::view::{Shape, common_element};
use crate::{Array, Buffer, Element, Layout, View};

/// The rows of a matrix that are added one after the other.
const RUN_OF_ROWS: usize = 128;

/// What becomes of the elements along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// Their mean.
    Mean,
}

impl Reduction {
    /// Reduces all elements, to the shape `[1]`.
    pub fn all(self, x: &View) -> Option<Array> {
        self.reduce(x, [1, x.count, 1], &[1])
    }

    /// Reduces the axis `dim`, which stays with length one.
    pub fn along(self, x: &View, dim: usize) -> Option<Array> {
        let (sizes, mut shape) = (x.around(dim)?, Shape::from_slice(x.shape));
        shape[dim] = 1;
        self.reduce(x, sizes, &shape)
    }

    fn reduce(self, x: &View, [outer, len, inner]: [usize; 3], shape: &[usize]) -> Option<Array> {
        let element = common_element([x])?;
        let (partial, runs) = sum_runs(x, [outer, len, inner]);
        // SAFETY: `sum_runs` has written so many floats, and `sum_columns` one for each element of the result.
        unsafe {
            let sums = sum_columns(partial, [outer, runs, inner]);
            if self == Self::Mean {
                slice::from_raw_parts_mut(sums.ptr::<f32>(), outer * inner)
                    .iter_mut()
                    .for_each(|sum| *sum /= len as f32);
            }
            Some(rounded(sums, shape, element))
        }
    }
}

/// The sums along the middle axis.
///
/// # Safety
///
/// `terms` holds an initialised array of floats with these three axes.
pub unsafe fn sum_columns(mut terms: Buffer, [outer, mut len, inner]: [usize; 3]) -> Buffer {
    while len > 1 {
        let count = outer * len * inner;
        let (bytes, shape) = (slice::from_raw_parts(terms.ptr(), 4 * count), [count]);
        let view = View::new(bytes, Element::F32, Layout { shape: &shape, strides: &[1], start: 0 });
        (terms, len) = sum_runs(&view.expect("a buffer is aligned"), [outer, len, inner]);
    }
    terms
}

/// One level of the cascade along the middle axis, and the length that is left of that axis.
fn sum_runs(x: &View, [outer, len, inner]: [usize; 3]) -> (Buffer, usize) {
    let run = if inner == 1 { BLOCK } else { RUN_OF_ROWS };
    let (runs, rows_in_block) = (len.div_ceil(run), (BLOCK / inner).max(1));
    let buffer = Buffer::floats(outer * runs * inner);
    let sums = Shared(buffer.ptr::<f32>());
    threads::split(outer * runs, x.count.saturating_mul(PASS / 2), &|items| {
        let mut reader = Reader::new(x, x.shape, (items.start / runs * len + items.start % runs * run) * inner);
        // SAFETY: the reader gives so many floats, and the sums of these items belong to this thread.
        unsafe {
            if inner == 1 && runs == 1 {
                for first in items.clone().step_by(BLOCK / len) {
                    let rows = (BLOCK / len).min(items.end - first);
                    sum_rows(reader.next(rows * len), rows, len, sums.at(first));
                }
                return;
            }
            for item in items {
                let (rows, to) = (run.min(len - item % runs * run), sums.at(item * inner));
                if inner == 1 {
                    sum_rows(reader.next(rows), 1, rows, to);
                    continue;
                }
                to.write_bytes(0, inner);
                for first in (0..rows).step_by(rows_in_block) {
                    let rows = rows_in_block.min(rows - first);
                    add_rows(reader.next(rows * inner), rows, inner, to);
                }
            }
        }
    });
    (buffer, runs)
}

/// Writes the sum of each row.
unsafe fn sum_rows(x: *const f32, rows: usize, len: usize, to: *mut f32) {
    dispatch!(|isa| for row in 0..rows {
        to.add(row).write(sum_row(isa, x.add(row * len), len));
    });
}

/// Four sums hide the latency of an addition.
#[inline(always)]
pub unsafe fn sum_row<S: Isa>(isa: S, x: *const f32, len: usize) -> f32 {
    let (mut sums, mut start) = ([Lanes::splat(isa, 0.0); 4], 0);
    while len - start >= 4 * S::LANES {
        for which in 0..4 {
            sums[which] = sums[which] + Lanes::load(isa, x.add(start + which * S::LANES));
        }
        start += 4 * S::LANES;
    }
    let mut sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    strips!(isa, len - start, |strip| sum = sum + strip.load(x.add(start)));
    sum.total()
}

/// Adds each of the rows at `x` to the one at `to`.
#[inline]
pub unsafe fn add_rows(x: *const f32, rows: usize, len: usize, to: *mut f32) {
    dispatch!(|isa| strips!(isa, len, |strip| {
        let mut sum = strip.load(to);
        for row in 0..rows {
            sum = sum + strip.load(x.add(row * len));
        }
        strip.store(to, sum);
    }));
}

/// What kinds of number an array holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Survey {
    /// Whether one is zero.
    pub has_zero: bool,
    /// Whether one is infinite or NaN.
    pub has_non_finite: bool,
}

/// Looks at all elements of `x`, if they lie in row-major order.
pub fn survey(x: &View) -> Option<Survey> {
    let infinity = match common_element([x]).filter(|_| x.is_dense)? {
        Element::F32 => f32::INFINITY.to_bits(),
        Element::F16 => half::f16::INFINITY.to_bits().into(),
        _ => half::bf16::INFINITY.to_bits().into(),
    };
    let (has_zero, has_non_finite) = (1, 2);
    let found = AtomicU32::new(0);
    threads::split(x.count, x.count.saturating_mul(PASS / 2), &|range| {
        let first = x.first.wrapping_add(range.start * x.element.size());
        // SAFETY: a dense view has these elements in a row.
        let (least, most) = unsafe {
            match x.element {
                Element::F32 => magnitudes::<u32>(slice::from_raw_parts(first.cast(), range.len())),
                _ => magnitudes::<u16>(slice::from_raw_parts(first.cast(), range.len())),
            }
        };
        if least == 0 || most >= infinity {
            found.fetch_or(u32::from(least == 0) * has_zero + u32::from(most >= infinity) * has_non_finite, Relaxed);
        }
    });
    let found = found.into_inner();
    Some(Survey { has_zero: found & has_zero != 0, has_non_finite: found & has_non_finite != 0 })
}

/// The least and the most of the bits of floats without their signs, which are in the order of their magnitudes.
fn magnitudes<T>(bits: &[T]) -> (u32, u32)
where
    T: bytemuck::Pod + Ord + Into<u32> + std::ops::Shl<u8, Output = T> + std::ops::Not<Output = T>,
{
    dispatch!(|_isa| {
        let (mut least, mut most) = (!T::zeroed(), T::zeroed());
        for &float in bits {
            (least, most) = (least.min(float << 1), most.max(float << 1));
        }
        (least.into() >> 1, most.into() >> 1)
    })
}
