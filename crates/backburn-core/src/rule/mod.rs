//! What it takes to differentiate an op.
//!
//! A rule is mathematics: it mentions no node, strategy or backend. It is built from ops that have rules themselves,
//! so derivatives can be differentiated again. Most ops join one of the [`families`], which ask for less.

pub mod families;
mod gradient;
mod needs;
mod saved;

pub use gradient::{Gradient, Lookup, LookupKind, Window};
pub use needs::Needs;
pub use saved::{Saved, SavedValues, Sink};

use crate::machine::{Args, Machine, Outputs, Signature, Val};
use crate::meta::{Inferred, Meta, Metas};

/// The definition of a differentiable op. `Family` keeps the blanket impls of the families apart.
pub trait Rule<Family = families::Own> {
    /// The metas of the results, without running anything.
    fn infer(&self, args: &[Meta]) -> Inferred<Metas>;

    /// The forward values that the gradient of operand `arg` reads.
    fn needs(&self, arg: usize) -> Needs;

    /// Gives each wanted operand its gradient, from those of the results. `None` stands for zeros.
    fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]);
}

/// An op that some backends have as one kernel, and that is differentiated through its formula.
///
/// The formula also stands in for the kernel where that is missing or wrong.
pub trait Composite: Signature {
    /// The op's results, computed from simpler ops.
    fn expand<M: Machine>(&self, args: Args<Self, Val<M>>) -> Outputs<Self, Val<M>>;
}
