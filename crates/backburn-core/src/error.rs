//! Why work is refused.

use alloc::vec::Vec;
use core::fmt;

use crate::memory::Size;
use crate::ops::OpKind;

/// Why a backward pass or a step was refused. A refused backward pass leaves the graph as it was.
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
    /// A strict budget cannot be met.
    #[non_exhaustive]
    OverBudget {
        /// The budget, in bytes.
        budget: usize,
        /// The bytes that the step needed when it was given up. Later ops may need more.
        needed: usize,
        /// The op that found no room.
        op: OpKind,
        /// The shape of its largest operand.
        shape: Vec<usize>,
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
            Self::OverBudget { budget, needed, op, shape } => write!(
                f,
                "budget: `{op}` on shape {shape:?} needs {} of activations, and the budget is {}. Raise the budget, \
                 use a smaller batch, or use `with_budget`, which finishes the step and reports the overshoot",
                Size(*needed),
                Size(*budget),
            ),
        }
    }
}

impl core::error::Error for Error {}
