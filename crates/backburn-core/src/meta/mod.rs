//! What is known of a value without its data.

mod packed;
mod shape;

use core::fmt;

pub(crate) use packed::PackedMeta;
pub use shape::Shape;
use smallvec::SmallVec;

/// The element type of a value. Only floats are differentiated, so only they are told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DType {
    /// IEEE double precision.
    F64,
    /// IEEE single precision.
    F32,
    /// Stored as `F32`, computed with relaxed precision.
    Flex32,
    /// IEEE half precision.
    F16,
    /// Brain float.
    BF16,
    /// An integer of any width.
    Int,
    /// A boolean, however it is stored.
    Bool,
    /// A quantized float of any scheme.
    Quantized,
}

impl DType {
    /// Whether values of this type can have a gradient.
    pub fn is_float(self) -> bool {
        !matches!(self, Self::Int | Self::Bool | Self::Quantized)
    }

    /// Whether it is one of the floats of sixteen bits.
    #[inline]
    pub fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }

    /// The type in which sums, squares and positions are safe.
    pub fn widened(self) -> Self {
        if self.is_half() { Self::F32 } else { self }
    }

    /// `value`, or the nearest number of this type if it is finite and beyond its range.
    pub fn saturate(self, value: f64) -> f64 {
        let largest = match self {
            Self::F16 => 65_504.0,
            Self::BF16 => f32::from_bits(0x7F7F_0000).into(),
            Self::F32 | Self::Flex32 => f32::MAX.into(),
            _ => f64::MAX,
        };
        if value.is_finite() { value.clamp(-largest, largest) } else { value }
    }

    /// Bytes per element: exact for floats, typical for the rest.
    fn size(self) -> usize {
        match self {
            Self::F64 => 8,
            Self::F32 | Self::Flex32 | Self::Int => 4,
            Self::F16 | Self::BF16 => 2,
            Self::Bool | Self::Quantized => 1,
        }
    }
}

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
