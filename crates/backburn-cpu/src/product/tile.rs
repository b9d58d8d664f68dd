//! The innermost loops of products and convolutions. A tile of the result stays in registers while its terms are added.
//!
//! Each element adds its terms in order, whatever tile it lies in. So a product can be cut into any rows and columns
//! without changing a bit.

use std::ptr;

use crate::simd::{Isa, Lanes, Strip, prefetch};

/// The terms in a block. Its right operand must stay in the second-level cache.
pub const DEPTH: usize = 256;

/// The columns in a block.
pub const WIDTH: usize = 256;

/// No tile has more columns, and every tile of a wider result divides it.
pub const WIDEST_PANEL: usize = 64;

/// The size of the tiles of a result.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub rows: usize,
    /// The columns of a tile, and so of a panel of the right operand.
    pub width: usize,
    /// The rows of a panel are read in multiples of so many floats.
    pub granule: usize,
}

impl Tiling {
    /// For a result with so many columns.
    pub fn of(columns: usize) -> Self {
        dispatch!(|isa| Self::on(isa, columns))
    }

    /// As many sums as leave a register for each vector of the right operand, and one for the left.
    #[inline(always)]
    fn on<S: Isa>(_: S, columns: usize) -> Self {
        if S::LANES == 1 {
            return Self { rows: 4, width: 8, granule: 8 };
        }
        let widest = if S::REGISTER_COUNT < 32 { 2 } else { 4 };
        let vectors = columns.div_ceil(S::LANES).min(widest);
        Self { rows: if vectors == widest { 6 } else { 8 }, width: vectors * S::LANES, granule: S::LANES }
    }
}

/// Where the elements of a left operand lie.
pub trait Left: Copy {
    unsafe fn row(self, row: usize) -> *const f32;
    unsafe fn term(self, term: usize) -> usize;
}

/// A matrix.
#[derive(Clone, Copy)]
pub struct Strided {
    pub first: *const f32,
    pub row_stride: usize,
    pub term_stride: usize,
}

impl Left for Strided {
    #[inline(always)]
    unsafe fn row(self, row: usize) -> *const f32 {
        self.first.add(row * self.row_stride)
    }

    #[inline(always)]
    unsafe fn term(self, term: usize) -> usize {
        term * self.term_stride
    }
}

/// An offset for each row and one for each term, whose sum finds the element. So a convolution reads the patches of an
/// image where they lie.
#[derive(Clone, Copy)]
pub struct Indirect {
    pub first: *const f32,
    pub rows: *const usize,
    pub terms: *const usize,
}

impl Left for Indirect {
    #[inline(always)]
    unsafe fn row(self, row: usize) -> *const f32 {
        self.first.add(*self.rows.add(row))
    }

    #[inline(always)]
    unsafe fn term(self, term: usize) -> usize {
        *self.terms.add(term)
    }
}

/// A right operand, cut into panels as wide as a tile.
#[derive(Clone, Copy)]
pub struct Panels {
    pub first: *const f32,
    pub term_stride: usize,
    /// The distance between panels, divided by their width.
    pub column_stride: usize,
}

/// What a product is added to.
#[derive(Clone, Copy)]
pub enum Start {
    Zero,
    /// Rows that lie so far apart. A bias is one row for all.
    Rows(*const f32, usize),
    /// What the result holds.
    Result,
}

impl Start {
    /// For the block that starts at this term, row and column.
    pub fn at(self, term: usize, [row, column]: [usize; 2]) -> Self {
        match self {
            _ if term > 0 => Self::Result,
            Self::Rows(first, stride) => Self::Rows(first.wrapping_add(row * stride + column), stride),
            other => other,
        }
    }
}

/// A product that is small enough for the caches.
#[derive(Clone, Copy)]
pub struct Block<L> {
    pub tiling: Tiling,
    pub rows: usize,
    pub columns: usize,
    pub terms: usize,
    pub left: L,
    pub right: Panels,
    pub start: Start,
    pub result: *mut f32,
    pub stride: usize,
}

impl<L: Left> Block<L> {
    /// # Safety
    ///
    /// All rows, columns and terms can be read, and the panels up to a multiple of the granule. The result can be
    /// written, and overlaps no operand. The tiling is that of the current instruction set.
    pub unsafe fn multiply(&self) {
        dispatch!(|isa| self.tiles(isa, Floats));
    }

    #[inline(always)]
    pub(super) unsafe fn tiles<S: Isa>(self, isa: S, words: impl MulAdd<S>) {
        let mut row = 0;
        while row < self.rows {
            // Two tiles of four rows are faster than one of six and one of two.
            let rest = self.rows - row;
            let rows = if self.tiling.rows == 6 && matches!(rest, 7 | 8) { 4 } else { self.tiling.rows.min(rest) };
            for column in (0..self.columns).step_by(self.tiling.width) {
                let size = [rows, self.tiling.width.min(self.columns - column)];
                macro_rules! tile {
                    ($rows:literal x $vectors:literal) => {
                        self.tile::<S, $rows, $vectors>(isa, [row, column], size, words)
                    };
                }
                if const { S::LANES == 1 } {
                    tile!(4 x 8);
                } else if const { S::REGISTER_COUNT < 32 } {
                    match (size[0], size[1].div_ceil(S::LANES)) {
                        (_, 1) => tile!(8 x 1),
                        (..=4, _) => tile!(4 x 2),
                        _ => tile!(6 x 2),
                    }
                } else {
                    match (size[0], size[1].div_ceil(S::LANES)) {
                        (_, 1) => tile!(8 x 1),
                        (..=4, 2) => tile!(4 x 2),
                        (_, 2) => tile!(8 x 2),
                        (_, 3) => tile!(8 x 3),
                        (..=2, _) => tile!(2 x 4),
                        (..=4, _) => tile!(4 x 4),
                        _ => tile!(6 x 4),
                    }
                }
            }
            row += rows;
        }
    }

    /// `R` rows of `V` vectors are computed, and `rows` by `columns` of them are kept.
    #[inline(always)]
    unsafe fn tile<S: Isa, const R: usize, const V: usize>(
        &self,
        isa: S,
        [row, column]: [usize; 2],
        [rows, columns]: [usize; 2],
        words: impl MulAdd<S>,
    ) {
        let (result, mut left) = (self.result.add(row * self.stride + column), [ptr::null(); R]);
        for r in 0..R {
            left[r] = self.left.row(row + r.min(rows - 1));
            for line in 0..(V * S::LANES).div_ceil(16) {
                prefetch(result.wrapping_add(r * self.stride + 16 * line));
            }
        }
        let (zero, mut right) =
            (Lanes::splat(isa, 0.0), self.right.first.wrapping_add(column * self.right.column_stride));
        let mut sums = [[zero; V]; R];
        for term in 0..self.terms {
            let (offset, mut vectors) = (self.left.term(term), [zero; V]);
            for v in 0..V {
                vectors[v] = Lanes::load(isa, right.add(v * S::LANES));
            }
            for r in 0..R {
                let factor = Lanes::splat(isa, left[r].add(offset).read_unaligned());
                for v in 0..V {
                    sums[r][v] = words.mul_add(factor, vectors[v], sums[r][v]);
                }
            }
            right = right.wrapping_add(self.right.term_stride);
        }

        let (start, start_stride) = match self.start {
            Start::Zero => (ptr::null(), 0),
            Start::Rows(first, stride) => (first.add(row * stride + column), stride),
            Start::Result => (result.cast_const(), self.stride),
        };
        let ends = Ends { start, start_stride, result, stride: self.stride };
        if [rows, columns] == [R, V * S::LANES] {
            for r in 0..R {
                for v in 0..V {
                    ends.keep(r, Strip { isa, start: v * S::LANES, len: S::LANES }, sums[r][v]);
                }
            }
            return;
        }
        // Indexing the sums themselves at run time would keep them out of the registers.
        let spilled = std::hint::black_box(sums);
        for r in 0..rows {
            for v in 0..columns.div_ceil(S::LANES) {
                ends.keep(r, Strip::at(isa, v * S::LANES, columns), spilled[r][v]);
            }
        }
    }
}

/// How the words of the operands are multiplied.
pub trait MulAdd<S: Isa>: Copy {
    /// `sum` with the product added.
    fn mul_add(self, left: Lanes<S>, right: Lanes<S>, sum: Lanes<S>) -> Lanes<S>;
}

#[derive(Clone, Copy)]
struct Floats;

impl<S: Isa> MulAdd<S> for Floats {
    #[inline(always)]
    fn mul_add(self, left: Lanes<S>, right: Lanes<S>, sum: Lanes<S>) -> Lanes<S> {
        left.mul_add(right, sum)
    }
}

/// What the sums of a tile are added to, if `start` is not null, and where they go.
struct Ends {
    start: *const f32,
    start_stride: usize,
    result: *mut f32,
    stride: usize,
}

impl Ends {
    #[inline(always)]
    unsafe fn keep<S: Isa>(&self, row: usize, strip: Strip<S>, sum: Lanes<S>) {
        let sum = if self.start.is_null() { sum } else { sum + strip.load(self.start.add(row * self.start_stride)) };
        strip.store(self.result.add(row * self.stride), sum);
    }
}
