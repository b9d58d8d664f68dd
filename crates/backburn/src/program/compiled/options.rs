//! A compiled step and its options. The adapter for Burn 0.22 compiles this file too.

use core::fmt;

use backburn_core::program::compile::Rewrite;
use backburn_core::transform::{Compiler, Traced};

use crate::Program;

/// A training step that is planned once for each shape of batch. Made by `compile`, or by `Program::compile`.
///
/// `S` is where its programs come from: a twin with its loss, or one stored program.
pub struct CompiledStep<S> {
    pub(super) compiler: Compiler,
    pub(super) source: S,
    /// The program for the example.
    pub(super) first: Traced,
}

impl<S> CompiledStep<S> {
    /// Plans each step to take at most `bytes`, as [`with_budget`](crate::with_budget) counts them.
    ///
    /// A step that cannot is refused before anything runs, with the least budget that would do.
    #[must_use]
    pub fn budget(mut self, bytes: usize) -> Self {
        self.compiler.set_budget(bytes);
        self
    }

    /// Keeps the plans for so many kinds of run, in place of 16. The one that was used longest ago goes first.
    #[must_use]
    pub fn keeping(mut self, plans: usize) -> Self {
        self.compiler.set_capacity(plans);
        self
    }

    /// Plans without `rewrite`.
    #[must_use]
    pub fn without(mut self, rewrite: Rewrite) -> Self {
        self.compiler.turn_off(rewrite);
        self
    }

    /// The program that was traced on the example, to be stored.
    pub fn program(&self) -> Program {
        Program(self.first.0.clone())
    }
}

impl<S> fmt::Debug for CompiledStep<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CompiledStep").field("plans", &self.compiler).finish_non_exhaustive()
    }
}
