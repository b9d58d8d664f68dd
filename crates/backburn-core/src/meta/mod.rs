//! What is known of a value without its data.

mod dtype;
mod limits;
mod packed;
mod shape;

use core::fmt;

pub use dtype::DType;
pub(crate) use limits::{MOST_AXES, MOST_ELEMENTS, TOO_LARGE, product, within_limits};
pub(crate) use packed::PackedMeta;
pub use shape::Shape;
use smallvec::SmallVec;

/// The shape and element type of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Meta {
    /// The length of each axis.
    pub shape: Shape,
    /// The element type.
    pub dtype: DType,
}

/// The metas of an op's operands or results.
pub type Metas = SmallVec<[Meta; 2]>;

impl Meta {
    /// The same element type in another shape.
    pub fn reshaped(&self, shape: impl Into<Shape>) -> Self {
        Self { shape: shape.into(), dtype: self.dtype }
    }

    /// The same shape with another element type.
    pub fn retyped(&self, dtype: DType) -> Self {
        Self { shape: self.shape.clone(), dtype }
    }

    /// The meta with `len` entries along `dim`.
    pub fn resized(&self, dim: usize, len: usize) -> Inferred {
        self.shape.axis(dim)?;
        Ok(self.reshaped(self.shape.with(dim, len)))
    }

    /// The bytes of a dense buffer.
    pub fn bytes(&self) -> usize {
        self.shape.count() * self.dtype.size()
    }
}

impl fmt::Display for Meta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?}", self.dtype, self.shape)
    }
}

/// Operand shapes that an op cannot take; holds the requirement that they miss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShapeError(pub &'static str);

/// The result of shape inference.
pub type Inferred<T = Meta> = Result<T, ShapeError>;

/// Fails with `requirement` unless it `holds`.
pub fn require(holds: bool, requirement: &'static str) -> Inferred<()> {
    if holds { Ok(()) } else { Err(ShapeError(requirement)) }
}

impl fmt::Display for ShapeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl core::error::Error for ShapeError {}

/// A number of bytes, which displays in the largest binary unit that it fills.
pub(crate) fn byte_size(bytes: usize) -> bytesize::ByteSize {
    bytesize::ByteSize(bytes as u64)
}
