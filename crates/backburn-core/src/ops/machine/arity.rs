//! How many operands or results an op has. A fixed number travels in an array, without allocation.

use alloc::vec::Vec;
use core::{array, iter};

use smallvec::SmallVec;

/// A container shape for operands or results.
pub trait Arity {
    /// The container.
    type Of<T>: AsRef<[T]> + AsMut<[T]> + IntoIterator<Item = T>;

    /// The same container, for a node to hold.
    type Shared<T: Send + Sync + 'static>: AsRef<[T]> + AsMut<[T]> + Send + Sync + 'static;

    /// One default `T` for each of `count` items.
    fn defaults<T: Default + Send + Sync + 'static>(count: usize) -> Self::Shared<T>;

    /// Converts each item.
    fn map<T, U>(items: Self::Of<T>, convert: impl FnMut(T) -> U) -> Self::Of<U>;

    /// The item at `place`. The others are dropped.
    fn take<T>(items: Self::Of<T>, place: usize) -> T;

    /// Fills the container.
    fn collect<T>(items: impl Iterator<Item = T>) -> Self::Of<T>;
}

/// Exactly `N`.
pub struct Fixed<const N: usize>;

macro_rules! fixed {
    ($($count:literal: $($item:ident)+;)+) => {$(
        impl Arity for Fixed<$count> {
            type Of<T> = [T; $count];
            type Shared<T: Send + Sync + 'static> = [T; $count];

            #[inline]
            fn defaults<T: Default + Send + Sync + 'static>(_: usize) -> [T; $count] {
                Default::default()
            }

            /// An array's own `map` copies large items several times.
            #[inline(always)]
            fn map<T, U>([$($item),+]: [T; $count], mut convert: impl FnMut(T) -> U) -> [U; $count] {
                [$(convert($item)),+]
            }

            #[inline(always)]
            fn take<T>(mut items: [T; $count], place: usize) -> T {
                if place > 0 {
                    items.swap(0, place);
                }
                let [first, ..] = items;
                first
            }

            fn collect<T>(mut items: impl Iterator<Item = T>) -> [T; $count] {
                array::from_fn(|_| items.next().expect("one item for each operand"))
            }
        }
    )+};
}

fixed! {
    1: a;
    2: a b;
    3: a b c;
    4: a b c d;
    5: a b c d e;
}

/// A number known only at run time.
pub struct Many;

impl Arity for Many {
    type Of<T> = Vec<T>;
    /// Most such ops are layers with an input, a weight and a bias.
    type Shared<T: Send + Sync + 'static> = SmallVec<[T; 3]>;

    fn defaults<T: Default + Send + Sync + 'static>(count: usize) -> SmallVec<[T; 3]> {
        iter::repeat_with(T::default).take(count).collect()
    }

    fn map<T, U>(items: Vec<T>, convert: impl FnMut(T) -> U) -> Vec<U> {
        items.into_iter().map(convert).collect()
    }

    fn take<T>(mut items: Vec<T>, place: usize) -> T {
        items.swap_remove(place)
    }

    fn collect<T>(items: impl Iterator<Item = T>) -> Vec<T> {
        items.collect()
    }
}
