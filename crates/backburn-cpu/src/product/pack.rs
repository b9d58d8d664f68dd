//! Matrices of any type, and copying their blocks into the form that the tiles read.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::tile::{DEPTH, Tiling};
use crate::convert::{dequantize, widen};
use crate::copy::copy;
use crate::simd::{MOST_LANES, prefetch};
use crate::threads::{self, PASS, Shared};
use crate::transpose::transpose;
use crate::view::{Strides, dense_strides};
use crate::{Array, Element, View};

/// A matrix of which one axis has the stride one.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    /// The first element of the whole array, from which the scales count.
    origin: *const u8,
    offset: isize,
    pub element: Element,
    pub strides: [usize; 2],
    /// Whether it is packed already. Only the first column of a panel is then found by the strides.
    pub is_panels: bool,
    /// For quantized floats: the factors, and the elements that share one.
    scales: (&'a [f32], usize),
}

// SAFETY: it only reads, and each use says why that is sound.
unsafe impl Sync for Matrix<'_> {}

impl Matrix<'_> {
    /// Floats whose rows lie `stride` apart.
    pub fn rows(first: *const f32, stride: usize) -> Self {
        Self::floats(first, [stride, 1])
    }

    pub fn floats(first: *const f32, strides: [usize; 2]) -> Self {
        Self { origin: first.cast(), offset: 0, element: Element::F32, strides, is_panels: false, scales: (&[], 0) }
    }

    /// What [`pack_whole`](Self::pack_whole) has written at `first`.
    pub fn panels(first: *const f32, [terms, columns]: [usize; 2]) -> Self {
        Self { is_panels: true, ..Self::floats(first, [Tiling::of(columns).width, terms]) }
    }

    /// Writes all of a right operand as the tiles read it, for many products.
    ///
    /// # Safety
    ///
    /// The matrix is that large, and there is room at `to` for its terms up to a multiple of the widest panel.
    pub unsafe fn pack_whole(self, [terms, columns]: [usize; 2], to: Shared<f32>) {
        let width = Tiling::of(columns).width;
        threads::split(columns.div_ceil(width), (terms * columns).saturating_mul(PASS), &|panels| {
            for column in panels.map(|panel| panel * width) {
                let (panel, columns) = (to.at(column * terms), width.min(columns - column));
                if columns < width {
                    panel.write_bytes(0, terms * width);
                }
                for term in (0..terms).step_by(DEPTH) {
                    self.from(term, column).pack([DEPTH.min(terms - term), columns], panel.add(term * width), width);
                }
            }
        });
    }

    pub fn transposed(self) -> Self {
        Self { strides: [self.strides[1], self.strides[0]], ..self }
    }

    /// The matrix that starts at this row and column.
    #[inline]
    pub fn from(self, row: usize, column: usize) -> Self {
        Self { offset: self.offset + (row * self.strides[0] + column * self.strides[1]) as isize, ..self }
    }

    #[inline]
    pub fn first<T>(&self) -> *const T {
        self.origin.wrapping_offset(self.offset * self.element.size() as isize).cast()
    }

    /// Writes the first `rows` by `columns` as floats, in rows that lie `stride` apart.
    ///
    /// # Safety
    ///
    /// The matrix is that large, there is room at `to`, and `rows` is at most [`DEPTH`].
    pub unsafe fn pack(self, [rows, columns]: [usize; 2], to: *mut f32, stride: usize) {
        let (from, [row_stride, column_stride]) = (self.first::<f32>(), self.strides);
        match self.element {
            Element::F32 if column_stride == 1 => dispatch!(|isa| for row in 0..rows {
                let (from, to) = (from.add(row * row_stride), to.add(row * stride));
                strips!(isa, columns, |strip| {
                    prefetch(from.wrapping_add(PACKED_ROWS * row_stride + strip.start));
                    strip.store(to, strip.load(from));
                });
            }),
            Element::F32 => transpose(from, 4 * column_stride as isize, [columns, rows], to, stride as isize),
            _ if column_stride == 1 => (0..rows).for_each(|row| self.from(row, 0).widen(to.add(row * stride), columns)),
            _ => {
                let mut widened = MaybeUninit::<[[f32; DEPTH]; MOST_LANES]>::uninit();
                let widened = widened.as_mut_ptr().cast::<f32>();
                for first in (0..columns).step_by(MOST_LANES) {
                    let count = MOST_LANES.min(columns - first);
                    (0..count).for_each(|column| self.from(0, first + column).widen(widened.add(column * DEPTH), rows));
                    transpose(widened, 4 * DEPTH as isize, [count, rows], to.add(first), stride as isize);
                }
            }
        }
    }

    /// Converts the `len` elements that lie in a row from the first.
    unsafe fn widen(self, to: *mut f32, len: usize) {
        let (mut done, (scales, run)) = (0, self.scales);
        match scales {
            [] => widen(self.element, self.first(), to, len),
            &[scale] => dequantize(self.first(), scale, to, len),
            _ => {
                while done < len {
                    let position = self.offset as usize + done;
                    let count = (run - position % run).min(len - done);
                    dequantize(self.first::<i8>().add(done), scales[position / run], to.add(done), count);
                    done += count;
                }
            }
        }
    }
}

/// The rows of a right operand that are packed together, across all its panels. Memory is then read in long runs.
pub const PACKED_ROWS: usize = 8;

/// The matrices in the last two axes of a view, which is copied if it does not lie as a [`Matrix`] must.
pub struct Matrices<'a> {
    matrix: Matrix<'a>,
    /// For the axes before those two. It is zero for an axis that can be broadcast.
    pub strides: Strides,
    _copy: Option<Array>,
    _view: PhantomData<&'a View<'a>>,
}

impl<'a> Matrices<'a> {
    pub fn of(view: &'a View<'a>) -> Option<Self> {
        let batch = view.shape.len().checked_sub(2)?;
        let mut strides = view.broadcast_strides();
        for dim in (batch..batch + 2).filter(|&dim| view.shape[dim] == 1) {
            strides[dim] = 1;
        }
        let is_readable = strides[batch..].contains(&1) && strides[batch..].iter().all(|&stride| stride >= 0);
        let dense = if is_readable { None } else { Some(copy(view, view.shape)?) };
        if dense.is_some() {
            strides = dense_strides(view.shape);
            (0..batch).filter(|&dim| view.shape[dim] == 1).for_each(|dim| strides[dim] = 0);
        }
        let matrix = Matrix {
            origin: dense.as_ref().map_or(view.first, |dense| dense.buffer.ptr::<u8>().cast_const()),
            offset: 0,
            element: view.element,
            strides: [strides[batch] as usize, strides[batch + 1] as usize],
            is_panels: false,
            scales: (view.scales, if view.scales.len() > 1 { view.count / view.scales.len() } else { 0 }),
        };
        strides.truncate(batch);
        Some(Self { matrix, strides, _copy: dense, _view: PhantomData })
    }

    pub fn transposed(self) -> Self {
        Self { matrix: self.matrix.transposed(), ..self }
    }

    /// Whether the items along `dim` continue a matrix of so many rows. A single row takes the stride that it needs.
    pub fn continue_rows(&mut self, dim: usize, rows: usize) -> bool {
        let ([row_stride, column_stride], Ok(stride)) = (&mut self.matrix.strides, usize::try_from(self.strides[dim]))
        else {
            return false;
        };
        if rows == 1 && *column_stride == 1 {
            *row_stride = stride;
        }
        stride == rows * *row_stride
    }

    /// The matrix for an item of a `batch` to which these broadcast.
    pub fn at(&self, batch: &[usize], mut item: usize) -> Matrix<'_> {
        let mut matrix = self.matrix;
        for (&len, &stride) in batch.iter().rev().zip(self.strides.iter().rev()) {
            matrix.offset += (item % len) as isize * stride;
            item /= len;
        }
        matrix
    }
}
