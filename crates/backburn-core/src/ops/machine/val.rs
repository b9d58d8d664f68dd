//! The value type that rules compute with, and the constants they can make.

use alloc::sync::Arc;

use super::{Machine, Signature, Values};
use crate::meta::{DType, Meta, Shape};
use crate::ops::{Arange, Cast, Floats, Full, Integers, ToFloat, ToIndex, ToInts};

/// A value on the machine `M`. Methods consume it, so every `clone` in a rule shows where a buffer is shared.
pub struct Val<M: Values>(pub M::Repr);

impl<M: Values> Clone for Val<M> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M: Values> Val<M> {
    /// The machine's own value.
    #[inline]
    pub fn into_repr(self) -> M::Repr {
        self.0
    }

    /// The shape and element type.
    #[inline]
    pub fn meta(&self) -> Meta {
        M::meta(&self.0)
    }

    /// The length of each axis.
    #[inline]
    pub fn shape(&self) -> Shape {
        self.meta().shape
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        M::rank(&self.0)
    }

    /// The element type.
    #[inline]
    pub fn dtype(&self) -> DType {
        M::dtype(&self.0)
    }
}

/// Constants are made beside a value: on its device and, unless they are told another, in its type.
impl<M: Machine> Val<M> {
    /// `value` everywhere.
    pub fn full(&self, shape: impl Into<Shape>, value: f64) -> Self {
        Full { meta: self.meta().reshaped(shape), value }.of([self.clone()])
    }

    /// Zero everywhere.
    pub fn zeros(&self, shape: impl Into<Shape>) -> Self {
        self.full(shape, 0.0)
    }

    /// Zeros in this value's shape.
    pub fn zeros_like(&self) -> Self {
        self.zeros(self.shape())
    }

    /// The given numbers, in row-major order.
    pub fn constant(&self, shape: impl Into<Shape>, values: impl IntoIterator<Item = f64>) -> Self {
        Floats { meta: self.meta().reshaped(shape), values: Arc::from_iter(values) }.of([self.clone()])
    }

    /// The given positions, as a vector of integers.
    pub fn indices(&self, positions: impl IntoIterator<Item = usize>) -> Self {
        let values: Arc<[i64]> = positions.into_iter().map(|position| position as i64).collect();
        Integers { meta: Meta { shape: [values.len()].into(), dtype: DType::Int }, values }.of([self.clone()])
    }

    /// The integers `0..len`.
    pub fn arange(&self, len: usize) -> Self {
        Arange { len }.of([self.clone()])
    }

    /// One integer for each point of a grid, in row-major order: the sum of its coordinates, each times the step of
    /// its axis. `axes` are lengths with their steps.
    pub fn lattice(&self, axes: &[(usize, usize)]) -> Self {
        let extend = |outer: Self, &(len, step): &(usize, usize)| {
            let count = outer.shape().count();
            (outer.reshape([count, 1]) + (self.arange(len) * step as f64).reshape([1, len])).reshape([count * len])
        };
        axes.iter().fold(self.arange(1), extend)
    }

    /// Floats that count the entries of `shape` along `dim`, and broadcast along the other axes. They are at
    /// least single precision, since half precision cannot count far.
    pub fn positions(&self, shape: &Shape, dim: usize) -> Self {
        self.arange(shape[dim]).to_float(self.dtype().widened()).reshape(shape.only(dim))
    }
}

/// Conversions between element types.
impl<M: Machine> Val<M> {
    /// This float in another float type.
    pub fn cast(self, dtype: DType) -> Self {
        if self.dtype() == dtype { self } else { Cast(dtype).of([self]) }
    }

    /// This float in at least single precision.
    pub fn widened(self) -> Self {
        let dtype = self.dtype().widened();
        self.cast(dtype)
    }

    /// These integers as floats.
    pub fn to_float(self, dtype: DType) -> Self {
        ToFloat(dtype).of([self])
    }

    /// These integers, or this mask, as integers of the type `dtype`.
    pub fn to_ints(self, dtype: DType) -> Self {
        if self.dtype() == dtype { self } else { ToInts::new(dtype).of([self]) }
    }

    /// These whole floats as integers.
    pub fn to_index(self) -> Self {
        ToIndex.of([self])
    }
}
