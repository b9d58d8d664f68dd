//! Why a backward pass is refused.

use alloc::vec::Vec;
use core::fmt;

use crate::ops::OpKind;

/// A refused backward pass. The graph is as it was before the call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// The root does not depend on any tensor that requires a gradient.
    Untracked,
    /// An earlier backward pass took values that this one needs.
    #[non_exhaustive]
    Consumed {
        /// The op whose saved values are gone.
        op: OpKind,
        /// The shapes of its operands.
        shapes: Vec<Vec<usize>>,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Untracked => f.write_str(
                "backward: this tensor is not tracked, so it has no gradients. Call `require_grad` on an input \
                 before computing with it, and check that no `detach`, `inner` or integer op lies on the way",
            ),
            Self::Consumed { op, shapes } => write!(
                f,
                "backward: an earlier backward pass already consumed the values saved by `{op}` (operand shapes \
                 {shapes:?}). Add the losses and call `backward` once, run the forward pass again, or `detach` \
                 what is carried over from the earlier step",
            ),
        }
    }
}

impl core::error::Error for Error {}
