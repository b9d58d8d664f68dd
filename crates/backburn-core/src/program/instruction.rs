//! What a step can do: any op that has a rule, or one of those that only programs need.

// Attributes are described by the instruction that holds them.
#![allow(missing_docs)]

use alloc::sync::Arc;

use super::attributes::{Attributes, Entries};
use crate::meta::Meta;
use crate::ops::*;

/// Floats in row-major order.
#[derive(Clone, Debug)]
pub struct Floats {
    pub meta: Meta,
    pub values: Arc<[f64]>,
}

/// Integers, or a mask of zeros and ones, in row-major order.
#[derive(Clone, Debug)]
pub struct Integers {
    pub meta: Meta,
    pub values: Arc<[i64]>,
}

/// Numbers that are drawn anew on each evaluation.
#[derive(Clone, Debug)]
pub struct Random {
    pub meta: Meta,
    pub law: Law,
    pub parameters: Arc<[f64]>,
}

/// A distribution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Law {
    /// Whatever the backend draws when it is told nothing.
    Standard,
    /// Of the probability of a one.
    Bernoulli,
    /// Of the lower and the upper bound.
    Uniform,
    /// Of the mean and the standard deviation.
    Normal,
}

/// Integers or a mask as integers of a given type, or else of the device's.
#[derive(Clone, Debug)]
pub struct ToInts(pub Option<IntType>);

/// The width and sign of an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntType {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
}

/// The mask of the places where one tensor stands in a relation to another.
#[derive(Clone, Debug)]
pub struct Relate(pub Relation);

/// An operation on the bits of two integers, or on two masks.
#[derive(Clone, Debug)]
pub struct Bitwise(pub Bits);

/// How bits are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bits {
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
}

/// The same value, without a derivative.
#[derive(Clone, Debug)]
pub struct StopGradient;

/// Of `(value, inputs..)`: the value, whose derivative in the inputs was given by code that a program cannot hold.
#[derive(Clone, Debug)]
pub struct CustomRule(pub RuleSource);

/// What gave a value a derivative of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleSource {
    CustomOp,
    Hook,
}

macro_rules! instructions {
    ($($op:ident $name:literal,)+) => {
        /// An op in a program. One that makes a constant has no operand here, and the type of its first operand
        /// says whether an [`Op`] works on floats, integers or masks.
        #[derive(Clone, Debug)]
        pub enum Instruction {
            Op(Op),
            $($op($op),)+
        }

        $(impl From<$op> for Instruction {
            fn from(op: $op) -> Self {
                Self::$op(op)
            }
        })+

        impl Instruction {
            /// The name in listings and files.
            pub fn name(&self) -> &'static str {
                match self {
                    Self::Op(op) => op.stored_name(),
                    $(Self::$op(_) => $name,)+
                }
            }

            pub(super) fn attributes(&self) -> Entries {
                let mut entries = Entries::default();
                match self {
                    Self::Op(op) => op.write(&mut entries),
                    $(Self::$op(op) => op.write("", &mut entries),)+
                }
                entries
            }

            /// The instruction `name`, if there is one. Its attributes leave `entries`.
            #[cfg(feature = "serde")]
            pub(super) fn read(name: &str, entries: &mut Entries) -> Option<super::attributes::Read<Self>> {
                match name {
                    $($name => Some($op::read("", entries).map(Self::$op)),)+
                    _ => Op::read(name, entries).map(|op| op.map(Self::Op)),
                }
            }
        }
    };
}

instructions! {
    SigmoidGrad "sigmoid_backward",
    LogSigmoidGrad "log_sigmoid_backward",
    DeformConvGrad "deform_conv2d_backward",
    CtcLossGrad "ctc_loss_backward",

    Full "full",
    Floats "floats",
    Integers "integers",
    Arange "arange",
    Random "random",

    ToFloat "to_float",
    ToIndex "truncate_to_int",
    ToInts "to_int",
    Dequantize "dequantize",
    Compare "compare_scalar",
    Relate "compare",
    NotEqual "not_equal",
    Not "not",
    Bitwise "bitwise",
    StopGradient "stop_gradient",
    CustomRule "custom_rule",
}

impl<O: Into<Op>> From<O> for Instruction {
    fn from(op: O) -> Self {
        Self::Op(op.into())
    }
}

impl Instruction {
    /// Whether each element of the result comes from the operands' elements in the same place, after broadcasting.
    pub(super) fn is_elementwise(&self) -> bool {
        match self {
            Self::Op(op) => op.is_elementwise() || matches!(op, Op::Cast(_)),
            Self::DeformConvGrad(_) | Self::CtcLossGrad(_) | Self::CustomRule(_) => false,
            _ => !self.is_source(),
        }
    }

    /// Whether it has no operand.
    pub(super) fn is_source(&self) -> bool {
        matches!(self, Self::Full(_) | Self::Floats(_) | Self::Integers(_) | Self::Arange(_) | Self::Random(_))
    }
}

impl Op {
    /// The axis of an op that works along one, and treats all others alike.
    pub(super) fn axis_mut(&mut self) -> Option<&mut usize> {
        match self {
            Op::Softmax(Softmax(dim))
            | Op::Softmin(Softmin(dim))
            | Op::LogSoftmax(LogSoftmax(dim))
            | Op::SumDim(SumDim(dim))
            | Op::MeanDim(MeanDim(dim))
            | Op::ProdDim(ProdDim(dim))
            | Op::CumSum(CumSum(dim))
            | Op::CumProd(CumProd(dim))
            | Op::CumMax(CumMax(dim))
            | Op::CumMin(CumMin(dim))
            | Op::MaxAbsDim(MaxAbsDim(dim))
            | Op::MaxDim(MaxDim(dim))
            | Op::MinDim(MinDim(dim))
            | Op::Sort(Sort { dim, .. })
            | Op::TopK(TopK { dim, .. })
            | Op::RepeatDim(RepeatDim { dim, .. })
            | Op::Cat(Cat { dim })
            | Op::Unfold(Unfold { dim, .. })
            | Op::Gather(Gather { dim })
            | Op::ScatterAdd(ScatterAdd { dim })
            | Op::Select(Select { dim })
            | Op::SelectAdd(SelectAdd { dim })
            | Op::Cross(Cross { dim })
            | Op::Rfft(Rfft { dim, .. })
            | Op::Irfft(Irfft { dim, .. }) => Some(dim),
            _ => None,
        }
    }
}
