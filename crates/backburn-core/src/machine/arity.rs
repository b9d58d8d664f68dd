//! How many operands or results an op has. A fixed number travels in an array, without allocation.

use alloc::vec::Vec;
use core::array;

/// A container shape for operands or results.
pub trait Arity {
    /// The container.
    type Of<T>: AsRef<[T]> + AsMut<[T]> + IntoIterator<Item = T>;

    /// Converts each item.
    fn map<T, U>(items: Self::Of<T>, convert: impl FnMut(T) -> U) -> Self::Of<U>;

    /// Fills the container.
    fn collect<T>(items: impl Iterator<Item = T>) -> Self::Of<T>;
}

/// Exactly `N`.
pub struct Fixed<const N: usize>;

impl<const N: usize> Arity for Fixed<N> {
    type Of<T> = [T; N];

    #[inline]
    fn map<T, U>(items: [T; N], convert: impl FnMut(T) -> U) -> [U; N] {
        items.map(convert)
    }

    fn collect<T>(mut items: impl Iterator<Item = T>) -> [T; N] {
        array::from_fn(|_| items.next().expect("one item for each operand"))
    }
}

/// A number known only at run time.
pub struct Many;

impl Arity for Many {
    type Of<T> = Vec<T>;

    fn map<T, U>(items: Vec<T>, convert: impl FnMut(T) -> U) -> Vec<U> {
        items.into_iter().map(convert).collect()
    }

    fn collect<T>(items: impl Iterator<Item = T>) -> Vec<T> {
        items.collect()
    }
}
