//! Why work is refused.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use crate::Phase;
use crate::meta::{Meta, byte_size};
use crate::ops::OpKind;
use crate::program::ProgramError;

/// Why a pass, a step or a check was refused.
///
/// A refused pass leaves the graph and any given gradients as they were. The exceptions are found only while the pass
/// runs: a hook whose result does not fit, and the failure of an implicit derivative.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The root does not depend on any tensor that requires a gradient.
    #[error(
        "backward: this tensor is not tracked, so it has no gradients. Call `require_grad` on an input before \
         computing with it, and check that no `detach`, `no_grad`, `inner` or integer op lies on the way"
    )]
    Untracked,
    /// Inside `no_grad`, the gradient of an untracked tensor was asked for. It may well have been computed there.
    #[error(
        "grad: inside `no_grad` nothing is recorded, so this tensor has no history to differentiate. Compute it \
         outside `no_grad`, or use `vjp`, which records its function there too"
    )]
    NotRecorded,
    /// A gradient was asked for with respect to a tensor that is not tracked.
    #[error(
        "backward: a gradient was asked for with respect to a tensor of shape {shape:?} that is not tracked. Call \
         `require_grad` on it before computing with it"
    )]
    #[non_exhaustive]
    UntrackedInput {
        /// The tensor's shape.
        shape: Vec<usize>,
    },
    /// An earlier backward pass took values that this one needs.
    #[error(fmt = consumed)]
    #[non_exhaustive]
    Consumed {
        /// The op whose saved values are gone.
        op: OpKind,
        /// The shapes of its operands.
        shapes: Vec<Vec<usize>>,
    },
    /// A seed, a direction or the result of a hook or function is not like the tensor that it goes with.
    #[error("{what} is {given}, and must be {expected}. Reshape, cast or move it to match")]
    #[non_exhaustive]
    Mismatch {
        /// What it is.
        what: &'static str,
        /// What it should have been like.
        expected: String,
        /// What it was like.
        given: String,
    },
    /// A hook that replaces a gradient lies on a path that is to be differentiated again, or forward.
    #[error(
        "a hook replaces the gradient of {}, and has no derivative of its own. Remove the hook, or use `observe` if \
         it changes nothing",
        .op.map_or("a leaf".into(), |op| format!("the result of `{op}`"))
    )]
    #[non_exhaustive]
    ReplacingHook {
        /// The op whose result has the hook; `None` for a leaf.
        op: Option<OpKind>,
    },
    /// A custom op lacks the rule that this derivative needs.
    #[error(fmt = missing_rule)]
    #[non_exhaustive]
    MissingRule {
        /// The op.
        op: OpKind,
        /// Whether it is the forward rule that is missing, and not the second-order one.
        forward: bool,
    },
    /// An op made a NaN or an infinity.
    #[error(
        "anomaly: {} of `{op}` (operand shapes {shapes:?}) made {}{}{}",
        if *.phase == Phase::Forward { "the forward pass" } else { "the backward step" },
        if *.nan { "a NaN" } else { "an infinity" },
        if *.certain { "" } else { ", or passed one on" },
        whereabouts(.r#source)
    )]
    #[non_exhaustive]
    Anomaly {
        /// The op.
        op: OpKind,
        /// Whether it was in the forward pass or in its backward step.
        phase: Phase,
        /// Whether it was a NaN, and not an infinity.
        nan: bool,
        /// The shapes of its operands.
        shapes: Vec<Vec<usize>>,
        /// False if an operand was gone and could not be checked, so that the value may have come from before.
        certain: bool,
        /// The user's line that ran the op, if the forward pass was watched and has debug info.
        r#source: Option<String>,
    },
    /// A gradient disagrees with finite differences.
    #[error(
        "gradcheck: element {element} of input {input} has the gradient {computed:e}, and finite differences give \
         {expected:e}. If the rule is right, check in f64, away from kinks and without dropout"
    )]
    #[non_exhaustive]
    WrongGradient {
        /// Which of the inputs.
        input: usize,
        /// Which of its elements, in row-major order.
        element: usize,
        /// What the backward pass gave.
        computed: f64,
        /// What finite differences gave.
        expected: f64,
    },
    /// A tensor was marked by `set_distributed`, and no server was started to reduce its gradient.
    #[error(
        "backward: a tensor was marked by `set_distributed`, and its gradient cannot be reduced. Call \
         `start_communication_server` first, on the `Autodiff` backend and not on its inner one"
    )]
    NoServer,
    /// A strict budget cannot be met.
    #[error(
        "budget: `{op}` on shape {shape:?} needs {} of activations, and the budget is {}. Raise the budget to at least \
         {needed} bytes, use a smaller batch, or use `with_budget`, which finishes the step and reports the overshoot",
        byte_size(*.needed),
        byte_size(*.budget)
    )]
    #[non_exhaustive]
    OverBudget {
        /// The budget, in bytes.
        budget: usize,
        /// The bytes that the step needed when it was given up. Later ops may need more. For a compiled step it is the
        /// least budget that is met.
        needed: usize,
        /// The op that found no room.
        op: OpKind,
        /// The shape of its largest operand.
        shape: Vec<usize>,
    },
    /// The iteration for a fixed point, or for an implicit derivative, did not converge.
    #[error(
        "an implicit function: the {} iteration did not converge, and has a relative residual of {residual:.1e} after \
         {iterations} steps. A fixed point needs a contraction, and a derivative needs a Jacobian that is not singular. If \
         they have those, allow more iterations or a larger basis in `Convergence`, or compute in f64",
        if *.phase == Phase::Forward { "forward" } else { "backward" }
    )]
    #[non_exhaustive]
    NoConvergence {
        /// Whether it was for the value or a tangent, or else for a gradient.
        phase: Phase,
        /// The steps that were taken.
        iterations: usize,
        /// The last residual, as a share of its scale.
        residual: f64,
    },
    /// An implicit function was differentiated more often than it was made for.
    #[error(
        "an implicit function was made for {order} derivatives in a row, and this is one more. Raise `Convergence::with_order`"
    )]
    #[non_exhaustive]
    OrderTooHigh {
        /// The order that it has.
        order: usize,
    },
    /// A program cannot be made, run or read.
    #[error(transparent)]
    Program(#[from] ProgramError),
}

/// Makes the errors that an adapter finds. Their variants cannot be built outside this crate.
pub mod errors {
    use alloc::format;
    use core::fmt::Display;

    use super::{Error, Meta};

    /// See [`Error::Mismatch`].
    pub fn mismatch(what: &'static str, expected: impl Display, given: impl Display) -> Error {
        Error::Mismatch { what, expected: format!("{expected}"), given: format!("{given}") }
    }

    /// Fails unless `given` equals `expected`.
    pub fn expect_like(what: &'static str, expected: &Meta, given: &Meta) -> Result<(), Error> {
        if given == expected { Ok(()) } else { Err(mismatch(what, expected, given)) }
    }

    /// See [`Error::ReplacingHook`].
    pub fn replacing_hook_on_a_leaf() -> Error {
        Error::ReplacingHook { op: None }
    }
}

pub(crate) fn shapes(metas: &[Meta]) -> Vec<Vec<usize>> {
    metas.iter().map(|meta| meta.shape.to_vec()).collect()
}

fn consumed(op: &OpKind, shapes: &[Vec<usize>], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    match op {
        OpKind::Custom(op) => write!(
            f,
            "backward: an earlier backward pass already consumed the custom op `{op}`. Add the losses and call \
             `backward` once, or `detach` what is carried over from the earlier step. `pass().retain()` keeps a \
             `CustomOp`, but an op written on `ops::Backward` runs backward only once",
        ),
        _ => write!(
            f,
            "backward: an earlier backward pass already consumed the values saved by `{op}` (operand shapes \
             {shapes:?}). Run that pass with `pass().retain()`, add the losses and call `backward` once, or `detach` \
             what is carried over from the earlier step",
        ),
    }
}

fn missing_rule(op: &OpKind, forward: &bool, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    match forward {
        false => write!(
            f,
            "the custom op `{op}` has no second-order rule. Implement `CustomOp` for every backend, and wrap it with \
             `Custom::to_any_order`",
        ),
        true if *op == OpKind::Custom("custom_vjp") => f.write_str(
            "custom_vjp: only a rule of tensor ops that is linear in the gradients gives a forward derivative. Use `vjp`, or \
             write a `CustomOp` with its own `jvp`",
        ),
        true => write!(
            f,
            "the custom op `{op}` has no forward rule that serves here. Implement `CustomOp::jvp`, and wrap the op \
             with `Custom::to_any_order` if other tracked tensors take part",
        ),
    }
}

fn whereabouts(source: &Option<String>) -> String {
    match source {
        Some(source) => format!(", at {source}"),
        None => ". For the source line, run the forward pass in `watch_anomalies`, with debug info".into(),
    }
}
