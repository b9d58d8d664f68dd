//! The limits on a tensor in a program. Within them, arithmetic on its lengths cannot overflow.

use super::{Inferred, ShapeError, require};

/// The most elements of a value, with an empty axis counted as one. Sums and small multiples of it cannot overflow.
pub(crate) const MOST_ELEMENTS: usize = 1 << if usize::BITS > 32 { 40 } else { 28 };
pub(crate) const MOST_AXES: usize = 16;

pub(crate) const TOO_LARGE: ShapeError = ShapeError("a tensor may have 2^40 elements at most");

pub(crate) fn within_limits(shape: &[usize]) -> Inferred<()> {
    require((1..=MOST_AXES).contains(&shape.len()), "a tensor must have 1 to 16 axes")?;
    product(shape.iter().map(|&len| len.max(1))).map(drop)
}

/// The product, if it is within the limit.
pub(crate) fn product(factors: impl IntoIterator<Item = usize>) -> Inferred<usize> {
    let times = |product: usize, factor| product.checked_mul(factor).filter(|&product| product <= MOST_ELEMENTS);
    factors.into_iter().try_fold(1, times).ok_or(TOO_LARGE)
}
