//! From the program of a loss to a faster one for the loss and its gradients.
//!
//! Idioms are found in the forward pass, where they are plain to see, and the rules then give the backward pass of what
//! took their place. A program that brings its own gradients, as for a custom op or a hook, keeps them.

mod attention;
mod canonical;
mod derive;
mod graph;
mod idioms;
mod logits;
mod norms;
mod products;

use alloc::format;
use alloc::vec::Vec;

use canonical::{Derivatives, canonical};
pub(super) use graph::Graph;
pub(super) use products::{FEW_ROWS, MANY_USES};

use super::Request;
use crate::program::{Program, ProgramError, ValueId};

/// Something that `compile` does to a step. Each can be turned off, to see what it gains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rewrite {
    /// One product for an operand that meets several weights.
    Joining,
    /// One product for all steps of a recurrence, where that does not depend on them. On a CPU.
    Hoisting,
    /// A closed form for the gradient of batch, group and RMS norm.
    Norms,
    /// One kernel for attention that is spelled out, where that is faster or a budget needs it. On a CPU.
    Attention,
    /// The logits of a cross-entropy in blocks, to fit a budget.
    CrossEntropy,
    /// One loop for a chain of element-wise ops and sums. On a CPU.
    Fusion,
    /// One block of memory, and calls that are prepared in advance. Without it a CPU is planned for as any backend is.
    Arena,
}

impl Rewrite {
    /// All of them.
    pub const ALL: &[Self] =
        &[Self::Joining, Self::Hoisting, Self::Norms, Self::Attention, Self::CrossEntropy, Self::Fusion, Self::Arena];
}

/// What counts where a rewrite trades time for memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Aim {
    #[default]
    Speed,
    Memory,
}

/// The rewrites that are on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rewrites {
    off: u8,
    /// Whether the plan calls our own kernels.
    pub(super) is_native: bool,
    aim: Aim,
}

impl Rewrites {
    /// These, but not `rewrite`.
    #[must_use]
    pub fn without(self, rewrite: Rewrite) -> Self {
        Self { off: self.off | 1 << rewrite as u8, ..self }
    }

    /// Those of these that help on a backend that has our kernels, or on another. There a slice is a kernel too.
    pub(super) fn on(self, has_kernels: bool) -> Self {
        match has_kernels && self.has(Rewrite::Arena) {
            true => Self { is_native: true, ..self },
            false => self.without(Rewrite::Hoisting).without(Rewrite::Attention),
        }
    }

    /// Those of these that serve `aim`. Hoisting holds the values of all steps at once.
    pub(super) fn aimed_at(self, aim: Aim) -> Self {
        Self { aim, ..self }.without(if aim == Aim::Speed { Rewrite::CrossEntropy } else { Rewrite::Hoisting })
    }

    pub(super) fn has(self, rewrite: Rewrite) -> bool {
        self.off & 1 << rewrite as u8 == 0
    }
}

/// The program of the results of `request` and then its gradients, and the feeds of those.
pub(super) fn step(
    program: &Program,
    request: &Request,
    rewrites: Rewrites,
) -> Result<(Program, Vec<ValueId>), ProgramError> {
    let Request { results, trained, same, .. } = request;
    let finished = |program: &Program| idioms::recognised(&canonical(program, same, Derivatives::Taken), &[], rewrites);
    if program.outputs.select(&["grad.model"]).is_ok() {
        let given = |&feed: &ValueId| Some((program.outputs.find(&format!("grad.{}", program.feeds[feed]))?, feed));
        let (gradients, reached): (Vec<_>, _) = trained.iter().filter_map(given).unzip();
        return Ok((finished(&program.with_only(&[&results[..], &gradients].concat())?), reached));
    }

    // An idiom writes its operands anew for each use, and only uses of the very same bias are joined.
    let spelled = |program: &Program| canonical(program, same, Derivatives::Pending);
    let forward = spelled(&idioms::recognised(&spelled(&program.with_only(results)?), trained, rewrites));
    let mut forward = products::enlarged(&forward, trained, rewrites);
    let has_blocks = rewrites.has(Rewrite::CrossEntropy);
    if has_blocks {
        forward = logits::in_blocks(&forward);
    }
    let (whole, reached) = derive::differentiated(&forward, trained, rewrites)?;
    Ok((if has_blocks { logits::interleaved(&finished(&whole)) } else { finished(&whole) }, reached))
}
