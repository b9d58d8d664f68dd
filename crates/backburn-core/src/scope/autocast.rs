//! Mixed precision: the type that this thread's products run in, and the type that an op's operands are cast to.
//!
//! The casts are ordinary ops, so gradients return to the types of the parameters, and replays need no scope.

use crate::meta::DType;

/// The precision that an op needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// That of the scope: products and convolutions, which hardware runs fastest in half precision.
    Reduced,
    /// At least single precision: ops that add up many terms, or whose results span a wide range.
    Full,
    /// Any, if it is the same for all operands.
    Common,
}

impl Precision {
    /// The type that operands of the types `given` must all have, in a scope that asks for `reduced` or outside any.
    pub fn dtype(self, reduced: Option<DType>, given: impl Iterator<Item = DType> + Clone) -> DType {
        // Double precision is never used by accident.
        if given.clone().any(|dtype| dtype == DType::F64) {
            return DType::F64;
        }
        let common = given.reduce(|one, other| match one == other {
            true => one,
            false if one == one.widened() => one,
            false => other.widened(),
        });
        match (self, reduced, common.expect("an op has a float operand")) {
            (Self::Reduced, Some(reduced), _) => reduced,
            (Self::Full, Some(_), common) => common.widened(),
            (_, _, common) => common,
        }
    }
}

/// Puts the type of the outer scope back when it is dropped.
#[must_use]
pub struct Guard(Option<DType>);

impl Drop for Guard {
    fn drop(&mut self) {
        storage::replace(self.0);
    }
}

/// Makes this thread's products run in `dtype`, until the guard is dropped.
#[cfg(feature = "std")]
pub fn enter(dtype: DType) -> Guard {
    Guard(storage::replace(Some(dtype)))
}

/// Leaves every op as it is, until the guard is dropped. An inner decorator must not cast what an outer one computes.
pub fn suspend() -> Guard {
    Guard(storage::replace(None))
}

pub use storage::current;

#[cfg(feature = "std")]
mod storage {
    use core::cell::Cell;

    use super::DType;

    std::thread_local! {
        static REDUCED: Cell<Option<DType>> = const { Cell::new(None) };
    }

    /// The type that this thread's products run in, if it has asked for one. This is all that other programs pay.
    #[inline]
    pub fn current() -> Option<DType> {
        REDUCED.get()
    }

    pub fn replace(dtype: Option<DType>) -> Option<DType> {
        REDUCED.replace(dtype)
    }
}

#[cfg(not(feature = "std"))]
mod storage {
    use super::DType;

    /// `None`: a scope that changes results would reach other threads, so there is none without `std`.
    #[inline]
    pub fn current() -> Option<DType> {
        None
    }

    pub fn replace(_: Option<DType>) -> Option<DType> {
        None
    }
}
