//! Where a value lies in a buffer. A view of it is other numbers here, and no call.

use core::iter;

use smallvec::SmallVec;

use super::BufferId;
use crate::lower::cpu::kernels::{Shape, Strides, dense_strides};
use crate::ops::*;

/// An axis of length one has the stride zero, so that equal places compare equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub buffer: BufferId,
    pub start: isize,
    pub shape: Shape,
    pub strides: Strides,
}

impl Place {
    pub fn new(buffer: BufferId, start: isize, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let (shape, strides) = axes.into_iter().map(|(len, stride)| (len, if len == 1 { 0 } else { stride })).unzip();
        Self { buffer, start, shape, strides }
    }

    /// All of `buffer`, in row-major order.
    pub fn dense(buffer: BufferId, shape: &[usize]) -> Self {
        Self::new(buffer, 0, iter::zip(shape.iter().copied(), dense_strides(shape)))
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether its elements lie in row-major order without gaps.
    pub fn is_dense(&self) -> bool {
        matches!(self.runs()[..], [] | [(_, 1)])
    }

    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + Clone {
        iter::zip(self.shape.iter().copied(), self.strides.iter().copied())
    }

    fn with(&self, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        Self::new(self.buffer, self.start, axes)
    }

    /// Its axes, with those that continue each other joined.
    fn runs(&self) -> SmallVec<[(usize, isize); 4]> {
        let mut runs = SmallVec::<[(usize, isize); 4]>::new();
        for (len, stride) in self.axes().filter(|&(len, _)| len != 1) {
            match runs.last_mut() {
                Some(outer) if outer.1 == stride * len as isize => *outer = (outer.0 * len, stride),
                _ => runs.push((len, stride)),
            }
        }
        runs
    }

    /// The same elements in another shape, if that takes no copy.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let (mut runs, mut left, mut stride) = (self.runs(), 1, 0);
        let mut strides = Strides::from_elem(0, shape.len());
        for (own, &len) in iter::zip(&mut strides, shape).rev().filter(|(_, len)| **len != 1) {
            if left == 1 {
                (left, stride) = runs.pop()?;
            }
            left = left.is_multiple_of(len).then(|| left / len)?;
            (*own, stride) = (stride, stride * len as isize);
        }
        Some(Self { shape: shape.into(), strides, ..*self })
    }

    pub fn broadcast(&self, shape: &[usize]) -> Self {
        let added = iter::repeat_n(0, shape.len() - self.shape.len());
        self.with(iter::zip(shape.iter().copied(), added.chain(self.strides.iter().copied())))
    }

    pub fn permuted(&self, axes: &[usize]) -> Self {
        self.with(axes.iter().map(|&dim| (self.shape[dim], self.strides[dim])))
    }

    pub fn sliced(&self, spans: &[Span]) -> Self {
        let skipped: isize = iter::zip(spans, &self.strides).map(|(span, stride)| span.start as isize * stride).sum();
        let axes = iter::zip(spans, &self.strides).map(|(span, stride)| (span.len, span.step * stride));
        Self::new(self.buffer, self.start + skipped, axes)
    }

    /// With a new axis before `dim`, along which it repeats.
    pub fn repeated(&self, dim: usize, times: usize) -> Self {
        self.with(self.axes().take(dim).chain([(times, 0)]).chain(self.axes().skip(dim)))
    }

    /// The result of the view `op`, which has this `shape`, unless that takes a copy.
    pub fn viewed(&self, op: &Op, shape: &[usize]) -> Option<Self> {
        Some(match op {
            Op::Reshape(_) => self.reshaped(shape)?,
            Op::Expand(_) | Op::Spread(_) => self.broadcast(shape),
            Op::SwapDims(op) => self.permuted(&op.axes(shape.len())),
            Op::Permute(Permute(axes)) => self.permuted(axes),
            Op::Slice(Slice(spans)) => self.sliced(spans),
            Op::Flip(Flip(axes)) => {
                let span = |(dim, &len): (usize, &usize)| match axes.contains(&dim) {
                    true => Span { start: len - 1, len, step: -1 },
                    false => Span::whole(len),
                };
                self.sliced(&shape.iter().enumerate().map(span).collect::<SmallVec<[_; 4]>>())
            }
            &Op::Unfold(Unfold { dim, size, step }) => {
                let stride = |axis: usize| self.strides[axis] * if axis == dim { step as isize } else { 1 };
                self.with(
                    (0..self.shape.len()).map(|axis| (shape[axis], stride(axis))).chain([(size, self.strides[dim])]),
                )
            }
            _ if op.facts().aliasing == Aliasing::Identity => self.clone(),
            _ => unreachable!("`{}` is no view", op.name()),
        })
    }

    /// Whether a product can read this matrix where it lies.
    pub fn is_matrix(&self) -> bool {
        self.axes().all(|(_, stride)| stride >= 0) && self.axes().any(|(len, stride)| len == 1 || stride == 1)
    }

    /// Whether a product can be added to this matrix.
    pub fn is_addend(&self) -> bool {
        self.strides[0] >= 0 && (self.shape[1] == 1 || self.strides[1] == 1)
    }
}
