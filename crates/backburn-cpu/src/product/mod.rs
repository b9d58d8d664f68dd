//! Matrix products.

pub mod pack;
#[cfg(target_arch = "x86_64")]
mod pairs;
pub mod tile;

use std::iter;
use std::ops::Range;

use pack::{Matrices, Matrix, PACKED_ROWS};
use tile::{Block, DEPTH, Panels, Start, Strided, Tiling, WIDEST_PANEL, WIDTH};

use crate::buffer::Scratch;
use crate::convert::narrow;
use crate::threads::{self, Shared};
use crate::view::{Shape, common_element, count};
use crate::{Array, Element, InstructionSet, View};

/// The rows of a left operand that are packed together. Every tile's height divides it.
const HEIGHT: usize = 48;

/// The product over the last two axes, plus a `bias` for each column. The axes before those broadcast.
///
/// `b` may be quantized, and may have fewer axes than `a`.
pub fn matmul(a: &View, b: &View, bias: Option<&View>) -> Option<Array> {
    let (&[.., terms, columns], matrices) = (b.shape, Matrices::of(b)?) else { return None };
    product(a, b, matrices, [terms, columns], bias)
}

/// Like [`matmul`], with the last two axes of `b` swapped.
pub fn matmul_transposed(a: &View, b: &View) -> Option<Array> {
    let (&[.., columns, terms], matrices) = (b.shape, Matrices::of(b)?) else { return None };
    product(a, b, matrices.transposed(), [terms, columns], None)
}

fn product(a: &View, b: &View, right: Matrices, [terms, columns]: [usize; 2], bias: Option<&View>) -> Option<Array> {
    let element = common_element([a].into_iter().chain(b.scales.is_empty().then_some(b)).chain(bias))?;
    let (mut left, mut shape) = (Matrices::of(a)?, Shape::from(a.shape));
    let (rank, missing) = (shape.len(), shape.len().checked_sub(b.shape.len())?);
    for (len, &other) in iter::zip(&mut shape[missing..rank - 2], b.shape) {
        *len = if *len == 1 { other } else { Some(*len).filter(|&len| other == len || other == 1)? };
    }
    if a.last_len() != terms || bias.is_some_and(|bias| bias.count != columns || bias.last_len() != columns) {
        return None;
    }
    shape[rank - 1] = columns;

    // Items that share the right matrix, and whose rows continue each other, are one tall matrix.
    let (mut batch, mut rows) = (Shape::from(&shape[..rank - 2]), shape[rank - 2]);

    for dim in (0..rank - 2).rev() {
        let is_shared = dim.checked_sub(missing).is_none_or(|dim| right.strides[dim] == 0);
        if batch[dim] > 1 && !(is_shared && left.continue_rows(dim, rows)) {
            break;
        }
        (rows, batch[dim]) = (rows * batch[dim], 1);
    }

    let (cuts, work) = (Cuts::of([rows, columns]), Cuts::work(count(&shape)?, terms));
    let (array, bias) = (a.result(&shape, element), bias.map(View::floats));
    let result = Shared(array.buffer.ptr::<u8>());
    threads::split(batch.iter().product::<usize>() * cuts.units, work, &|range| {
        let mut room = Room::default();
        for (item, units) in threads::groups(range, cuts.units) {
            let start = bias.as_ref().map_or(Start::Zero, |bias| Start::Rows(bias.as_ptr(), 0));
            let (left, right) = (left.at(&batch, item), right.at(&batch, item));
            let (part, first) = cuts.part(Product { left, right, size: [rows, columns, terms], start }, units);
            let to = result.at((item * rows * columns + first) * element.size());
            // SAFETY: the part lies within both operands and the result, and belongs to this thread.
            unsafe { part.write_as(element, to, columns, &mut room) };
        }
    });
    Some(array)
}

/// Where a product is cut, to be shared among threads.
#[derive(Clone, Copy)]
pub struct Cuts {
    /// The rows, or the columns.
    axis: usize,
    unit: usize,
    pub units: usize,
}

impl Cuts {
    /// Threads that share the rows each pack all of the right matrix, so they share the columns of a flat result.
    pub fn of(size @ [rows, columns]: [usize; 2]) -> Self {
        let (axis, unit) = if rows >= columns.min(WIDTH) { (0, HEIGHT / 2) } else { (1, WIDEST_PANEL) };
        Self { axis, unit, units: size[axis].div_ceil(unit) }
    }

    /// The work for so many `results` of so many `terms`.
    pub fn work(results: usize, terms: usize) -> usize {
        results.saturating_mul(2 * terms + threads::PASS)
    }

    /// Some `units` of `whole`, and where they start in its dense result.
    pub fn part(self, whole: Product, units: Range<usize>) -> (Product, usize) {
        let (mut corner, mut size) = ([0; 2], whole.size);
        corner[self.axis] = units.start * self.unit;
        size[self.axis] = size[self.axis].min(units.end * self.unit) - corner[self.axis];
        let (left, right) = (whole.left.from(corner[0], 0), whole.right.from(0, corner[1]));
        (Product { left, right, size, start: whole.start.at(0, corner) }, corner[0] * whole.size[1] + corner[1])
    }
}

/// The temporaries of the products on one thread.
#[derive(Default)]
pub struct Room {
    pub left: Scratch,
    pub right: Scratch,
}

impl Room {
    /// A block of each operand.
    pub fn bytes([rows, columns, terms]: [usize; 3]) -> usize {
        4 * terms.min(DEPTH) * (rows.min(HEIGHT) + columns.min(WIDTH))
    }
}

/// A product on one thread.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    pub left: Matrix<'a>,
    pub right: Matrix<'a>,
    /// The rows, the columns and the terms.
    pub size: [usize; 3],
    pub start: Start,
}

impl Product<'_> {
    /// # Safety
    ///
    /// The operands and the bias are that large, and nothing is empty. There is room at `result` for rows that lie
    /// `stride` apart, and it overlaps no operand.
    pub unsafe fn write(&self, result: *mut f32, stride: usize, room: &mut Room) {
        let ([rows, columns, terms], tiling) = (self.size, Tiling::of(self.size[1]));
        let packing = Packing::of(self);
        for column in (0..columns).step_by(WIDTH) {
            for term in (0..terms).step_by(DEPTH * packing.terms_in_word()) {
                let (columns, terms) =
                    (WIDTH.min(columns - column), (DEPTH * packing.terms_in_word()).min(terms - term));
                let right =
                    packing.right(self.right.from(term, column), [rows, columns, terms], tiling, &mut room.right);
                for row in (0..rows).step_by(HEIGHT) {
                    let rows = HEIGHT.min(rows - row);
                    let left = packing.left(self.left.from(row, term), [rows, columns, terms], tiling, &mut room.left);
                    let (start, result) = (self.start.at(term, [row, column]), result.add(row * stride + column));
                    let terms = terms.div_ceil(packing.terms_in_word());
                    let block = Block { tiling, rows, columns, terms, left, right, start, result, stride };
                    match packing {
                        #[cfg(target_arch = "x86_64")]
                        Packing::Pairs => pairs::multiply(&block),
                        _ => block.multiply(),
                    }
                }
            }
        }
    }

    /// Like [`write`](Self::write). Half precision is summed in blocks of floats, which are rounded when they are whole.
    unsafe fn write_as(&self, element: Element, result: *mut u8, stride: usize, room: &mut Room) {
        const ROWS: usize = 8 * HEIGHT;
        if element == Element::F32 {
            return self.write(result.cast(), stride, room);
        }
        let ([rows, columns, terms], mut sums) = (self.size, Scratch::default());
        for column in (0..columns).step_by(WIDTH) {
            for row in (0..rows).step_by(ROWS) {
                let (rows, columns) = (ROWS.min(rows - row), WIDTH.min(columns - column));
                let (left, right, sums) =
                    (self.left.from(row, 0), self.right.from(0, column), sums.floats(rows * columns));
                Self { left, right, size: [rows, columns, terms], start: self.start.at(0, [row, column]) }
                    .write(sums, columns, room);
                let (runs, len) = if columns == stride { (1, rows * columns) } else { (rows, columns) };
                for run in 0..runs {
                    narrow(
                        sums.add(run * len),
                        element,
                        result.add(((row + run) * stride + column) * element.size()),
                        len,
                    );
                }
            }
        }
    }
}

/// What the words are that the tiles multiply.
#[derive(Clone, Copy, PartialEq)]
enum Packing {
    Floats,
    /// Pairs of `bf16` from adjacent terms.
    Pairs,
}

impl Packing {
    fn of(product: &Product) -> Self {
        let has_pairs = [product.left.element, product.right.element] == [Element::BF16; 2];
        if has_pairs && InstructionSet::current() == InstructionSet::Avx512Bf16 { Self::Pairs } else { Self::Floats }
    }

    fn terms_in_word(self) -> usize {
        if self == Self::Pairs { 2 } else { 1 }
    }

    unsafe fn pack(self, matrix: Matrix, size: [usize; 2], to: *mut f32, stride: usize) {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Pairs => pairs::pack(matrix, size, to, stride),
            _ => matrix.pack(size, to, stride),
        }
    }

    /// A block is read where it lies if few rows meet it, or if its own rows are close enough to stay in the cache.
    unsafe fn right(
        self,
        matrix: Matrix,
        [rows, columns, terms]: [usize; 3],
        tiling: Tiling,
        room: &mut Scratch,
    ) -> Panels {
        let [term_stride, column_stride] = matrix.strides;
        let is_readable =
            matrix.element == Element::F32 && column_stride == 1 && columns.is_multiple_of(tiling.granule);
        let is_near = rows <= tiling.rows || term_stride <= 64 || rows <= HEIGHT && term_stride <= 128;
        if matrix.is_panels || is_readable && is_near {
            return Panels { first: matrix.first(), term_stride, column_stride };
        }
        let (words, width) = (terms.div_ceil(self.terms_in_word()), tiling.width);
        let first = room.floats(words * columns.next_multiple_of(width));
        if !columns.is_multiple_of(tiling.granule) {
            first.add(columns / width * width * words).write_bytes(0, words * width);
        }
        let run = if column_stride == 1 && matrix.element == Element::F32 { PACKED_ROWS } else { terms };
        for term in (0..terms).step_by(run) {
            for column in (0..columns).step_by(width) {
                let size = [run.min(terms - term), width.min(columns - column)];
                self.pack(matrix.from(term, column), size, first.add(column * words + term * width), width);
            }
        }
        Panels { first, term_stride: width, column_stride: words }
    }

    /// A block is read where it lies if it has the right type, and its terms are not so far apart that they compete
    /// for the same lines of the cache.
    unsafe fn left(
        self,
        matrix: Matrix,
        [rows, columns, terms]: [usize; 3],
        tiling: Tiling,
        room: &mut Scratch,
    ) -> Strided {
        let ([row_stride, term_stride], first) = (matrix.strides, matrix.first());
        let is_near = term_stride <= if columns > tiling.width { 64 } else { 128 };
        match self {
            Self::Floats if matrix.element == Element::F32 && is_near => Strided { first, row_stride, term_stride },
            Self::Pairs if term_stride == 1 && row_stride % 2 == 0 && terms % 2 == 0 => {
                Strided { first, row_stride: row_stride / 2, term_stride }
            }
            Self::Floats if term_stride == 1 => {
                let first = room.floats(rows * terms);
                matrix.pack([rows, terms], first, terms);
                Strided { first, row_stride: terms, term_stride }
            }
            _ => {
                let first = room.floats(terms.div_ceil(self.terms_in_word()) * HEIGHT);
                self.pack(matrix.transposed(), [terms, rows], first, HEIGHT);
                Strided { first, row_stride: 1, term_stride: HEIGHT }
            }
        }
    }
}
