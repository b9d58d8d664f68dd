//! Square matrices, entry by entry.

use crate::Number;

/// Two blocks of this side stay in the first cache, though their rows may all fall into one set of it.
const BLOCK: usize = 8;

/// Replaces each entry on or below the diagonal, and its mirror image, by what `change` makes of the two.
#[inline]
pub fn map_pairs<T: Number>(n: usize, matrix: &mut [T], change: impl Fn([T; 2]) -> [T; 2]) {
    for top in (0..n).step_by(BLOCK) {
        for left in (0..=top).step_by(BLOCK) {
            for row in top..n.min(top + BLOCK) {
                for column in left..(row + 1).min(left + BLOCK) {
                    let [lower, upper] = change([matrix[row * n + column], matrix[column * n + row]]);
                    (matrix[column * n + row], matrix[row * n + column]) = (upper, lower);
                }
            }
        }
    }
}

#[inline]
pub fn half<T: Number>(number: T) -> T {
    number / (T::one() + T::one())
}

/// Replaces the matrix by the mean of it and its transpose.
pub fn symmetrise<T: Number>(n: usize, matrix: &mut [T]) {
    map_pairs(n, matrix, |[lower, upper]| [half(lower) + half(upper); 2]);
}
