//! What it takes to differentiate an op.
//!
//! A rule is mathematics: it mentions no node, strategy or backend. It is built from ops that have rules themselves,
//! so derivatives can be differentiated again. Most ops join one of the [`families`], which ask for less.

#![warn(missing_docs)]

pub mod families;
mod gradient;
mod needs;
mod pieces;
mod saved;
mod step;
mod sums;
mod zeros;

pub use gradient::{Gradient, Lookup, LookupKind, Piece, Window};
pub use needs::Needs;
pub(crate) use needs::Role;
pub use saved::{Saved, Sink, Slots};
pub(crate) use step::{Observer, Operands, Vjp};
pub(crate) use sums::Sums;
pub use zeros::{Slope, absorbing_product, keep_zeros};

use crate::meta::{Inferred, Meta, Metas};
use crate::ops::machine::{Args, Machine, Outputs, Signature, Val};

/// The definition of a differentiable op. `Family` keeps the blanket impls of the families apart.
pub trait Rule<Family = families::Own> {
    /// Whether [`jvp`](Self::jvp) may give `None` because the tangent is to be derived from [`vjp`](Self::vjp).
    const TRANSPOSABLE: bool = false;

    /// The metas of the results, without running anything.
    fn infer(&self, args: &[Meta]) -> Inferred<Metas>;

    /// The forward values that the gradient of operand `arg` reads.
    fn needs(&self, arg: usize) -> Needs;

    /// Whether the results may be infinite or NaN though the user's data is not, given whether an operand may be.
    #[inline]
    fn is_unbounded(&self, operand_is: bool) -> bool {
        operand_is
    }

    /// Gives each wanted operand its gradient, from those of the results. `None` stands for zeros.
    fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]);

    /// The tangents of the results, from those of the operands, of which at least one is given. It reads what `vjp`
    /// would for those operands. `None` if the op states no such rule.
    fn jvp<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Slots<M>>;

    /// The floating-point operations of the op, if they and not its memory traffic decide its time.
    fn flops(&self, _args: &[Meta], _output: &Meta) -> u64 {
        0
    }

    /// The bytes of the temporaries that the rule holds at once, beyond one gradient for each operand.
    fn scratch(&self, _args: &[Meta]) -> usize {
        0
    }
}

/// An op that some backends have as one kernel, and that is differentiated through its formula.
///
/// The formula also stands in for the kernel where that is missing or wrong.
pub trait Composite: Signature {
    /// The metas of the results. Most such ops have one, which is like the first operand after broadcasting.
    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        let others = if Self::FACTS.is_elementwise { &args[1..] } else { &[] };
        let shape = others.iter().try_fold(args[0].shape.clone(), |shape, arg| shape.broadcast(&arg.shape))?;
        Ok([args[0].reshaped(shape)].into_iter().collect())
    }

    /// The op's results, computed from simpler ops.
    fn expand<M: Machine>(&self, args: Args<Self, Val<M>>) -> Outputs<Self, Val<M>>;
}

/// An op whose result does not vary with its operands, or only by jumps.
pub trait Discrete: Signature {
    /// The meta of the result.
    fn infer(&self, args: &[Meta]) -> Inferred;
}
