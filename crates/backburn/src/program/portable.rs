//! What a program does without a backend. The adapter for Burn 0.22 compiles this file too.

use alloc::string::String;
use alloc::sync::Arc;
use core::fmt::{self, Display};

use backburn_core::Error;
use backburn_core::program::{self as untyped, Inference, ProgramError};

/// A computation: named feeds, constants, a list of ops, and named outputs. It belongs to no backend.
///
/// Wherever a list of names is asked for, a name also stands for its group: `"grad"` for `"grad.x"` and `"grad.w"`.
/// A program displays as its listing, and clones share it.
#[derive(Clone)]
pub struct Program(pub(crate) Arc<untyped::Program>);

impl Program {
    pub(crate) fn new(program: Result<untyped::Program, ProgramError>) -> Result<Self, Error> {
        Ok(Self(Arc::new(program?)))
    }

    /// The names of the feeds.
    pub fn feeds(&self) -> &[String] {
        self.0.feeds()
    }

    /// The names of the outputs.
    pub fn outputs(&self) -> &[String] {
        self.0.outputs()
    }

    /// The name of each step's op, in order.
    pub fn ops(&self) -> impl ExactSizeIterator<Item = &'static str> {
        self.0.ops()
    }

    /// Every shape and element type, the FLOPs and the peak memory, when the named feeds have the given shapes and
    /// the others those that were captured. No kernel runs.
    ///
    /// # Errors
    ///
    /// If a name is unknown, or an op has fixed a shape that is to change. The error names that op.
    pub fn infer(&self, shapes: &[(&str, &[usize])]) -> Result<Inference<'_>, Error> {
        Ok(self.0.infer(shapes)?)
    }

    /// This program as if it had been captured with the given shapes, so that it can be differentiated for them.
    ///
    /// # Errors
    ///
    /// As [`infer`](Self::infer).
    pub fn resized(&self, shapes: &[(&str, &[usize])]) -> Result<Self, Error> {
        Self::new(self.0.resized(shapes))
    }

    /// This program with the gradient of the sum of the outputs `of` in each float feed among `wrt`.
    ///
    /// The gradient of the feed `x` is the output `grad.x`. If one of those names is taken, as by an earlier
    /// gradient, they all become `grad.grad.x`, and so on.
    ///
    /// # Errors
    ///
    /// If a name is unknown, `of` or `wrt` names no float, or the gradient would pass a custom op or a hook.
    #[inline]
    pub fn gradient(&self, of: &[&str], wrt: &[&str]) -> Result<Self, Error> {
        Self::new(self.0.gradient(of, wrt, untyped::Seeds::Ones))
    }

    /// Like [`gradient`](Self::gradient), with each output `y` weighted by a new feed, `seed.y`.
    ///
    /// # Errors
    ///
    /// As [`gradient`](Self::gradient).
    #[inline]
    pub fn seeded_gradient(&self, of: &[&str], wrt: &[&str]) -> Result<Self, Error> {
        Self::new(self.0.gradient(of, wrt, untyped::Seeds::Fed))
    }

    /// The program of the outputs `targets` alone, without the steps and feeds that they do not need.
    ///
    /// # Errors
    ///
    /// If a name is unknown.
    pub fn pruned(&self, targets: &[&str]) -> Result<Self, Error> {
        Self::new(self.0.pruned(&self.0.outputs().select(targets)?))
    }

    /// The program with each common subexpression computed once. Draws stay apart, and so does what a backward pass
    /// computes again to save memory.
    pub fn deduplicated(&self) -> Self {
        Self(Arc::new(self.0.deduplicated()))
    }

    /// The program for `size` samples at once. The feeds `stacked`, and all outputs, get a new first axis of that
    /// length; the other feeds serve all samples. Each sample draws its own random numbers.
    ///
    /// # Errors
    ///
    /// If a name is unknown, or `size` is zero.
    pub fn batched(&self, size: usize, stacked: &[&str]) -> Result<Self, Error> {
        Self::new(self.0.batched(size, stacked))
    }

    /// The graph in Graphviz's DOT language.
    pub fn dot(&self) -> impl Display {
        self.0.dot()
    }

    /// A self-contained page with both passes, what is saved and recomputed, and the memory timeline.
    pub fn html(&self) -> impl Display {
        self.0.html()
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Program");
        fields
            .field("feeds", &self.feeds())
            .field("steps", &self.ops().len())
            .field("outputs", &self.outputs())
            .finish()
    }
}
