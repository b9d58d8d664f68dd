//! Mixed precision: the type that this thread's products run in, and the type that an op's operands are cast to.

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
    /// Whatever each operand has.
    Given,
}

impl Precision {
    /// The type that operands of the types `given` must all have, in a scope that asks for `reduced` or outside any.
    /// `None` leaves them as they are.
    pub fn dtype(self, reduced: Option<DType>, given: impl Iterator<Item = DType>) -> Option<DType> {
        let common = given.reduce(|one, other| match one == other {
            false if other == DType::F64 || one != one.widened() => other.widened(),
            _ => one,
        })?;
        match (self, reduced) {
            (Self::Given, _) => None,
            // Double precision is never used by accident.
            (Self::Reduced, Some(reduced)) if common != DType::F64 => Some(reduced),
            (Self::Full, Some(_)) => Some(common.widened()),
            _ => Some(common),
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
///
/// # Panics
///
/// If that is `F64`.
#[cfg(feature = "std")]
pub fn enter(dtype: DType) -> Guard {
    assert!(dtype != DType::F64, "autocast: F64 is no lower precision. Use F16 or BF16, or cast the model to F64");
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
