//! Transposes matrices of 32-bit words in registers.

use crate::simd::{Isa, Lanes, MOST_LANES, Strip};

/// Writes the word at row `i` and column `j` of `from` to row `j` and column `i` of `to`.
///
/// The rows of `from` lie `from_bytes` apart and need not be aligned, so that a word may be a pair of `bf16`.
///
/// # Safety
///
/// `from` has `rows` rows of `columns` words, and `to` has room for the transpose. The two do not overlap.
pub unsafe fn transpose(
    from: *const f32,
    from_bytes: isize,
    [rows, columns]: [usize; 2],
    to: *mut f32,
    to_stride: isize,
) {
    dispatch!(|isa| {
        let lanes = isa.lanes();
        for row in (0..rows).step_by(lanes) {
            for column in (0..columns).step_by(lanes) {
                let (from, to) = (from.byte_offset(row as isize * from_bytes), to.offset(column as isize * to_stride));
                if row + lanes <= rows && column + lanes <= columns {
                    let [down, across] =
                        [Strip { isa, start: row, len: lanes }, Strip { isa, start: column, len: lanes }];
                    square(from, from_bytes, [down, across], to, to_stride);
                } else {
                    square(
                        from,
                        from_bytes,
                        [Strip::at(isa, row, rows), Strip::at(isa, column, columns)],
                        to,
                        to_stride,
                    );
                }
            }
        }
    });
}

/// Each round zips the upper half of the rows with the lower half, which rotates the bits of a word's position by one.
#[inline(always)]
unsafe fn square<S: Isa>(
    from: *const f32,
    from_bytes: isize,
    [down, across]: [Strip<S>; 2],
    to: *mut f32,
    to_stride: isize,
) {
    let isa = down.isa;
    let mut rows = [isa.splat_f32s(0.0); MOST_LANES];
    for row in 0..S::LANES {
        if row < down.len {
            rows[row] = across.load(from.byte_offset(row as isize * from_bytes)).1;
        }
    }
    for _ in 0..S::LANES.ilog2() {
        let given = rows;
        for row in 0..S::LANES / 2 {
            [rows[2 * row], rows[2 * row + 1]] = isa.zip(given[row], given[row + S::LANES / 2]);
        }
    }
    for row in 0..S::LANES {
        if row < across.len {
            down.store(to.offset(row as isize * to_stride), Lanes(isa, rows[row]));
        }
    }
}
