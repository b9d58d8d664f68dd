//! Where the operands and results of a call lie.

use std::iter;
use std::ops::Range;

use smallvec::SmallVec;

use super::Parameter;
use crate::view::{Shape, Strides, dense_strides};

/// The memory that a place lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Home {
    /// The arena.
    Arena,
    /// This operand of the routine.
    Operand(usize),
    /// This result of the routine.
    Result(usize),
}

/// An array that is not empty, within some memory.
#[derive(Clone, Debug)]
pub struct Place {
    /// The memory.
    pub home: Home,
    /// The distance from the first element of that to its own.
    pub start: isize,
    /// The length of each axis.
    pub shape: Shape,
    /// The distance between neighbours along each axis.
    pub strides: Strides,
}

impl Place {
    pub(super) fn of(Parameter { shape, strides, .. }: &Parameter) -> Self {
        let strides = strides.clone().unwrap_or_else(|| dense_strides(shape));
        Self { home: Home::Arena, start: 0, shape: shape.clone(), strides }
    }

    pub(super) fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// One of `count` nearly equal parts along `axis`, if it is long enough.
    pub(super) fn share(&self, axis: usize, part: usize, count: usize) -> Option<Self> {
        let len = *self.shape.get(axis).filter(|&&len| len >= count)?;
        let [first, end] = [part, part + 1].map(|part| len.strict_mul(part) / count);
        let mut share = Self { start: self.start + first as isize * self.strides[axis], ..self.clone() };
        share.shape[axis] = end - first;
        Some(share)
    }

    /// The length and the stride of each axis that has neighbours.
    fn axes(&self) -> impl DoubleEndedIterator<Item = (isize, isize)> {
        iter::zip(&self.shape, &self.strides).filter(|(len, _)| **len > 1).map(|(&len, &stride)| (len as isize, stride))
    }

    /// From its lowest element to the one after its highest.
    pub(super) fn reach(&self) -> Range<isize> {
        let count = crate::view::count(&self.shape).and_then(|count| isize::try_from(count).ok());
        assert!(count.is_some() && self.shape.len() == self.strides.len(), "a place has elements");
        let widened = |reach: Range<isize>, (len, stride): (isize, isize)| {
            let far = stride.strict_mul(len - 1);
            reach.start.strict_add(far.min(0))..reach.end.strict_add(far.max(0))
        };
        self.axes().fold(self.start..self.start.strict_add(1), widened)
    }

    /// The number of its distinct elements, if they lie in row-major order without gaps.
    pub(super) fn filled(&self) -> Option<usize> {
        let mut distinct = self.axes().rev().filter(|&(_, stride)| stride != 0);
        distinct.try_fold(1, |count, (len, stride)| (stride == count).then(|| count * len)).map(|count| count as usize)
    }

    pub(super) fn is_dense(&self) -> bool {
        self.filled() == Some(self.count())
    }

    /// Whether each position is sure to have an element of its own.
    pub(super) fn is_injective(&self) -> bool {
        let mut axes: SmallVec<[_; 5]> = self.axes().map(|(len, stride)| (stride.abs(), len)).collect();
        axes.sort_unstable();
        axes.into_iter()
            .try_fold(1, |span, (stride, len)| (stride >= span).then(|| span + (len - 1) * stride))
            .is_some()
    }

    /// Whether the two are the same elements in the same order.
    pub(super) fn coincides(&self, other: &Self) -> bool {
        let is_alike = self.is_dense() && other.is_dense() && self.count() == other.count();
        is_alike && (self.home, self.start) == (other.home, other.start)
    }

    /// Whether the two are sure to share no element. They may be different columns of one matrix.
    pub(super) fn is_apart_from(&self, other: &Self) -> bool {
        let (own, others) = (self.reach(), other.reach());
        let columns = |place: &Self, pitch: isize| {
            let mut within_a_row = place.axes().filter(|(_, stride)| stride % pitch != 0);
            within_a_row.try_fold(1, |span, (len, stride)| (stride > 0).then(|| span + (len - 1) * stride))
        };
        let are_columns = |pitch: isize| {
            let distance = (other.start - self.start).rem_euclid(pitch);
            columns(self, pitch).is_some_and(|span| span <= distance)
                && columns(other, pitch).is_some_and(|span| distance + span <= pitch)
        };
        self.home != other.home
            || own.end <= others.start
            || others.end <= own.start
            || self.axes().any(|(_, stride)| stride > 1 && are_columns(stride))
    }
}
