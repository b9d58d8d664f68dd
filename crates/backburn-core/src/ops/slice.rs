//! Ops that cut, overwrite or join regular blocks.

use alloc::sync::Arc;

use super::structure::{WRONG_SHAPE, alike};
use super::{Batch, Lane, Stacks, Structure};
use crate::meta::{Inferred, MOST_ELEMENTS, Meta, Shape, TOO_LARGE, require};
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

    /// The shape of the block that `spans` pick.
    pub fn lens(spans: &[Self]) -> Shape {
        spans.iter().map(|span| span.len).collect()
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

fn lie_within(spans: &[Span], shape: &Shape) -> Inferred<()> {
    let lies_within = |(span, &len): (&Span, &usize)| {
        let last = span.start as i128 + (span.len as i128 - 1) * span.step as i128;
        let is_plain = span.len > 1 && span.step != 0 || span.step == 1;
        is_plain && if span.len == 0 { span.start <= len } else { span.start < len && (0..len as i128).contains(&last) }
    };
    let fits = spans.len() == shape.len() && spans.iter().zip(shape.iter()).all(lies_within);
    require(fits, "the slice must lie within the operand")
}

fn of_all_samples(batch: Batch, spans: &[Span]) -> Arc<[Span]> {
    [Span::whole(batch.0)].iter().chain(spans).copied().collect()
}

/// The block that one span for each axis picks.
#[derive(Clone, Debug)]
pub struct Slice(pub Arc<[Span]>);

op!(Slice(spans) "slice": [Any] -> 1, AsLinear, aliasing: Strided, lengths: Shape);

impl Linear for Slice {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(Span::lens(&self.0)))
    }

    fn transpose<M: Machine>(&self, _: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        Piece::Window(Window { spans: self.0.clone(), values: grad }).into()
    }
}

impl Structure for Slice {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        lie_within(&self.0, &args[0].shape)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        batch.on_stacks(&Self(of_all_samples(batch, &self.0)), args)
    }
}

/// Of `(x, values)`: `x` with a block overwritten.
#[derive(Clone, Debug)]
pub struct SliceAssign(pub Arc<[Span]>);

op!(SliceAssign(spans) "slice_assign": [Any, Same] -> 1, AsGeneral, work: Copy, lengths: Shape);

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

impl Structure for SliceAssign {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        lie_within(&self.0, &args[0].shape)?;
        require(args[1].shape.broadcasts_to(&Span::lens(&self.0)), WRONG_SHAPE)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        batch.on_stacks(&Self(of_all_samples(batch, &self.0)), args)
    }
}

/// The operands end to end along an axis.
#[derive(Clone, Debug)]
pub struct Cat {
    pub dim: usize,
}

op!(Cat { dim } "cat": [Any] + more -> 1, AsGeneral along dim, work: Copy; |op, args| op.check_parts(args));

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

impl Cat {
    fn check_parts(&self, parts: &[Meta]) -> Inferred<()> {
        alike(parts, usize::MAX)?;
        let across = parts[0].shape.with(self.dim, 0);
        let fits = |part: &Meta| part.shape.len() == across.len() && part.shape.with(self.dim, 0) == across;
        require(parts.iter().all(fits), "the operands must be alike along the other axes")?;
        let add = |sum: usize, part: &Meta| Some(sum + part.shape[self.dim]).filter(|&sum| sum <= MOST_ELEMENTS);
        parts.iter().try_fold(0, add).map(drop).ok_or(TOO_LARGE)
    }
}
