//! Ops that cut, overwrite or join regular blocks.

use alloc::sync::Arc;

use crate::meta::{Inferred, Meta, Shape};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{General, Linear, jointly_linear};
use crate::ops::rule::{Gradient, Needs, Piece, Saved, Window};

/// `len` positions along one axis: `start`, then every `step` from there, which may run backward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: usize,
    pub len: usize,
    pub step: isize,
}

impl Span {
    /// All of an axis.
    pub fn whole(len: usize) -> Self {
        Self { start: 0, len, step: 1 }
    }

    /// The spans that take `len` entries from `start` along `dim`, and all of the other axes.
    pub fn along(shape: &Shape, dim: usize, start: usize, len: usize) -> Arc<[Self]> {
        let span = |(axis, &all)| if axis == dim { Self { start, len, step: 1 } } else { Self::whole(all) };
        shape.iter().enumerate().map(span).collect()
    }

    /// The position of entry `index`.
    pub fn position(&self, index: usize) -> usize {
        self.start.wrapping_add_signed(index as isize * self.step)
    }

    /// The positions of all entries.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        (0..self.len).map(|index| self.position(index))
    }
}

/// The block that one span for each axis picks.
#[derive(Clone, Debug)]
pub struct Slice(pub Arc<[Span]>);

impl Linear for Slice {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(self.0.iter().map(|span| span.len).collect::<Shape>()))
    }

    fn transpose<M: Machine>(&self, _: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        Piece::Window(Window { spans: self.0.clone(), values: grad }).into()
    }
}

/// Of `(x, values)`: `x` with a block overwritten.
#[derive(Clone, Debug)]
pub struct SliceAssign(pub Arc<[Span]>);

impl General for SliceAssign {
    fn needs(&self, _: usize) -> Needs {
        Needs::NOTHING
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(1, |at| Slice(self.0.clone()).of([grad.clone()]).sum_to(at.shape(1)));
        at.give(0, |_| Piece::Hollow(Window { spans: self.0.clone(), values: grad }));
    }

    fn push_forward<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Val<M>> {
        jointly_linear(self, at, tangents)
    }
}

/// The operands end to end along an axis.
#[derive(Clone, Debug)]
pub struct Cat {
    pub dim: usize,
}

impl General for Cat {
    fn infer(&self, args: &[Meta]) -> Inferred {
        args[0].resized(self.dim, args.iter().map(|arg| arg.shape.axis(self.dim)).sum::<Inferred<usize>>()?)
    }

    fn needs(&self, _: usize) -> Needs {
        Needs::NOTHING
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        let mut start = 0;
        for arg in 0..at.arity() {
            let len = at.shape(arg)[self.dim];
            at.give(
                arg,
                |at| if len == 0 { grad.zeros(at.shape(arg)) } else { grad.clone().narrow(self.dim, start, len) },
            );
            start += len;
        }
    }

    fn push_forward<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Val<M>> {
        jointly_linear(self, at, tangents)
    }
}
