//! Element types.

/// The element type of a value.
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
    /// The integer type of the device that runs a program, or `I32` if that is narrower.
    Int,
    /// A signed integer of 64 bits.
    I64,
    /// A signed integer of 32 bits.
    I32,
    /// A signed integer of 16 bits.
    I16,
    /// A signed integer of 8 bits.
    I8,
    /// An unsigned integer of 64 bits.
    U64,
    /// An unsigned integer of 32 bits.
    U32,
    /// An unsigned integer of 16 bits.
    U16,
    /// An unsigned integer of 8 bits.
    U8,
    /// A boolean, however it is stored.
    Bool,
    /// A quantized float of any scheme.
    Quantized,
}

impl DType {
    /// Whether values of this type can have a gradient.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::F64 | Self::F32 | Self::Flex32 | Self::F16 | Self::BF16)
    }

    /// Whether it is an integer, of any width.
    #[inline]
    pub fn is_int(self) -> bool {
        !self.is_float() && !matches!(self, Self::Bool | Self::Quantized)
    }

    pub(crate) fn is_unsigned(self) -> bool {
        matches!(self, Self::U64 | Self::U32 | Self::U16 | Self::U8)
    }

    /// Whether the two are the same, or differ only in the width of an integer.
    pub(crate) fn is_like(self, other: Self) -> bool {
        self == other || self.is_int() && other.is_int()
    }

    /// The type in which two integers are combined.
    pub(crate) fn wider_int(self, other: Self) -> Self {
        core::cmp::max_by_key(other, self, |dtype| (dtype.size(), dtype.is_unsigned()))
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

    /// Bytes per element. For `Int`, a mask and a quantized float it is the usual number.
    pub(crate) fn size(self) -> usize {
        match self {
            Self::F64 | Self::I64 | Self::U64 => 8,
            Self::F32 | Self::Flex32 | Self::Int | Self::I32 | Self::U32 => 4,
            Self::F16 | Self::BF16 | Self::I16 | Self::U16 => 2,
            Self::I8 | Self::U8 | Self::Bool | Self::Quantized => 1,
        }
    }
}
