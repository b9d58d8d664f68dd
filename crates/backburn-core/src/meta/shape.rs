//! Shapes and the arithmetic on them.

use alloc::boxed::Box;
use core::ops::{Deref, DerefMut};
use core::{array, fmt};

use smallvec::SmallVec;

use super::{Inferred, ShapeError};

/// One number per axis. Up to four of them need no allocation.
#[derive(Clone, PartialEq, Eq)]
pub struct Shape(Axes);

/// Unlike a `SmallVec`, this is made, cloned and compared without a call, which small ops would feel.
#[derive(Clone, PartialEq, Eq)]
enum Axes {
    /// The entries past the rank are zero.
    Few {
        rank: u8,
        lens: [usize; Axes::FEW],
    },
    Many(Box<[usize]>),
}

impl Axes {
    const FEW: usize = 4;
}

impl Shape {
    /// The shape of the given rank whose axis `dim` has `len(dim)` entries.
    #[inline]
    pub fn from_fn(rank: usize, len: impl Fn(usize) -> usize) -> Self {
        Self(match rank {
            ..=Axes::FEW => {
                Axes::Few { rank: rank as u8, lens: array::from_fn(|dim| if dim < rank { len(dim) } else { 0 }) }
            }
            _ => Axes::Many((0..rank).map(len).collect()),
        })
    }

    /// The number of elements.
    #[inline]
    pub fn count(&self) -> usize {
        self.iter().product()
    }

    /// The length of axis `dim`, which may not exist.
    pub fn axis(&self, dim: usize) -> Inferred<usize> {
        self.get(dim).copied().ok_or(ShapeError("the axis must be below the rank"))
    }

    /// The index of the last axis.
    pub fn last_dim(&self) -> usize {
        self.len() - 1
    }

    /// The axes of a shape whose rank is known to be `N`.
    pub fn dims<const N: usize>(&self) -> [usize; N] {
        self.try_dims().unwrap_or_else(|_| panic!("expected a tensor of rank {N}, found the shape {self:?}"))
    }

    /// The axes of a shape whose rank should be `N`.
    pub fn try_dims<const N: usize>(&self) -> Inferred<[usize; N]> {
        self[..].try_into().map_err(|_| ShapeError("an operand has the wrong rank"))
    }

    /// This shape with `len` entries along `dim`.
    pub fn with(&self, dim: usize, len: usize) -> Self {
        let mut shape = self.clone();
        shape[dim] = len;
        shape
    }

    /// This shape with axes of length one in front, up to `rank`.
    pub fn padded_to(&self, rank: usize) -> Self {
        let added = rank.saturating_sub(self.len());
        Self::from_fn(added + self.len(), |dim| dim.checked_sub(added).map_or(1, |dim| self[dim]))
    }

    /// The shape of the same rank that lies along `dim` alone, and so broadcasts against this one.
    pub fn only(&self, dim: usize) -> Self {
        Self::from_fn(self.len(), |axis| if axis == dim { self[axis] } else { 1 })
    }

    /// The number of elements in the axes before `dim`, and in the rest.
    pub fn split_counts(&self, dim: usize) -> (usize, usize) {
        (self[..dim].iter().product(), self[dim..].iter().product())
    }

    /// The axes of `head`, then those of `tail`.
    pub fn join(head: &[usize], tail: &[usize]) -> Self {
        head.iter().chain(tail).copied().collect()
    }

    /// Whether this shape has the rank of `target`, and broadcasts to it.
    pub fn broadcasts_to(&self, target: &[usize]) -> bool {
        self.len() == target.len() && self.iter().zip(target).all(|(&len, &whole)| len == whole || len == 1)
    }

    /// The smallest shape to which both broadcast.
    pub fn broadcast(&self, other: &Self) -> Inferred<Self> {
        let rank = self.len().max(other.len());
        let both = |(&a, &b): (&usize, &usize)| match (a, b) {
            (1, len) | (len, 1) => Ok(len),
            _ if a == b => Ok(a),
            _ => Err(ShapeError("the lengths along each axis must be equal, or one")),
        };
        self.padded_to(rank).iter().zip(other.padded_to(rank).iter()).map(both).collect()
    }
}

impl Deref for Shape {
    type Target = [usize];

    #[inline]
    fn deref(&self) -> &[usize] {
        match &self.0 {
            Axes::Few { rank, lens } => &lens[..usize::from(*rank)],
            Axes::Many(lens) => lens,
        }
    }
}

impl DerefMut for Shape {
    #[inline]
    fn deref_mut(&mut self) -> &mut [usize] {
        match &mut self.0 {
            Axes::Few { rank, lens } => &mut lens[..usize::from(*rank)],
            Axes::Many(lens) => lens,
        }
    }
}

impl From<&[usize]> for Shape {
    #[inline]
    fn from(dims: &[usize]) -> Self {
        Self::from_fn(dims.len(), |dim| dims[dim])
    }
}

impl From<&Shape> for Shape {
    #[inline]
    fn from(shape: &Shape) -> Self {
        shape.clone()
    }
}

impl<const N: usize> From<[usize; N]> for Shape {
    fn from(dims: [usize; N]) -> Self {
        Self::from(&dims[..])
    }
}

impl FromIterator<usize> for Shape {
    fn from_iter<I: IntoIterator<Item = usize>>(dims: I) -> Self {
        Self::from(&SmallVec::<[usize; 8]>::from_iter(dims)[..])
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}
