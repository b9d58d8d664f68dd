//! The attributes of each op. Their names are part of the stored format.

use alloc::sync::Arc;

use super::{Attributes, Entries, Read};
use crate::meta::{Meta, Shape};
use crate::ops::*;
use crate::program::{Bitwise, CustomRule, Floats, Integers, Random, Relate, StopGradient, ToInts};

/// A row is the pattern of a struct, with a name for each field. A field that is a struct gives its own attributes.
macro_rules! attributes {
    (@impl $type:ident [$($fields:tt)*] $($field:ident)*) => {
        impl Attributes for $type {
            fn write(&self, _: &'static str, _entries: &mut Entries) {
                let Self $($fields)* = self;
                $($field.write(stringify!($field), _entries);)*
            }

            fn read(_: &'static str, _entries: &mut Entries) -> Read<Self> {
                $(let $field = Attributes::read(stringify!($field), _entries)?;)*
                Ok(Self $($fields)*)
            }
        }
    };
    ($($type:ident $(($($place:ident),+))? $({ $($field:ident),+ })?),+ $(,)?) => {
        $(attributes!(@impl $type [$(($($place),+))? $({ $($field),+ })?] $($($place)+)? $($($field)+)?);)+
    };
}

attributes! {
    Add, Sub, Mul, Div, Remainder, Pow, PowInt, Atan2, Neg,
    AddScalar(value), SubScalar(value), MulScalar(value), DivScalar(value), RemainderScalar(value), PowScalar(value),

    Recip, Sqrt, Exp, Log, Log1p, Erf, Sin, Cos, Tan, Sinh, Cosh, Tanh, Asin, Acos, Atan, Asinh, Acosh, Atanh,
    Abs, Sign, Round, Floor, Ceil, Trunc,
    Clamp { min, max }, MaskFill(value), MaskWhere,

    Relu, ReluGrad, LeakyRelu { slope }, Prelu, Gelu, GeluGrad, Sigmoid, SigmoidGrad, Silu,
    HardSigmoid { alpha, beta }, LogSigmoid, LogSigmoidGrad,
    Softmax(dim), Softmin(dim), LogSoftmax(dim), LayerNorm { epsilon },

    Sum, SumDim(dim), Mean, MeanDim(dim), Prod, ProdDim(dim), CumSum(dim), CumProd(dim), CumMax(dim), CumMin(dim),
    Max, Min, MaxAbs, MaxAbsDim(dim), MaxDim(dim), MinDim(dim), Sort { dim, descending }, TopK { dim, k },

    Reshape(shape), Expand(shape), Spread(shape), SwapDims(dim, other), Permute(axes), Flip(axes),
    RepeatDim { dim, times }, Slice(spans), SliceAssign(spans), Cat { dim },
    Unfold { dim, size, step }, Unfold4d { kernel, sliding }, Cast(dtype), Alias, StraightThrough,

    Gather { dim }, Select { dim }, Embedding, GatherNd, ScatterAdd { dim }, SelectAdd { dim }, ScatterNd(update),

    Matmul, QuantizedMatmul, Linear, LinearInputGrad, Cross { dim },
    Sliding { stride, padding, dilation }, ConvGeometry { sliding, groups, padding_out },
    Conv(geometry), ConvInputGrad { conv, input }, ConvWeightGrad { conv, weight },
    DeformConv { sliding, weight_groups, offset_groups, has_mask }, DeformConvGrad(conv),

    PoolGeometry { kernel, sliding, ceil_mode }, MaxPool(geometry), MaxPoolGrad { pool, input },
    AvgPool { geometry, count_padding }, AvgPoolGrad { pool, input },
    AdaptiveAvgPool(size), AdaptiveAvgPoolGrad { input },
    Interpolate { size, filter, align_corners }, InterpolateGrad { resize, input },
    GridSample { nearest, outside, align_corners },

    Attention { scale, softcap, causal, has_bias, has_mask }, CtcLoss { blank }, CtcLossGrad(loss),
    Rfft { dim, len }, Irfft { dim, len },

    Meta { dtype, shape }, Full { meta, value }, Floats { meta, values }, Integers { meta, values }, Arange { len },
    Random { meta, law, parameters },
    ToFloat(dtype), ToIndex, ToInts(width), Dequantize(dtype),
    Compare(relation, value), Relate(relation), NotEqual, Not, Bitwise(operation), StopGradient, CustomRule(of),
}

macro_rules! shared {
    ($($type:ty),+) => {$(
        impl Attributes for Arc<$type> {
            fn write(&self, name: &'static str, entries: &mut Entries) {
                <$type>::write(self, name, entries);
            }

            fn read(name: &'static str, entries: &mut Entries) -> Read<Self> {
                <$type>::read(name, entries).map(Arc::new)
            }
        }
    )+};
}

shared!(Shape, Sliding, ConvGeometry, PoolGeometry);

/// A program runs on one device, so it holds no transfer.
impl Attributes for ToDevice {
    fn write(&self, _: &'static str, _: &mut Entries) {}

    fn read(_: &'static str, _: &mut Entries) -> Read<Self> {
        Err("a program cannot hold this op".into())
    }
}

type Reader = fn(&mut Entries) -> Read<Op>;

macro_rules! dispatch {
    ($($op:ident $name:literal)+) => {
        impl Op {
            pub(in crate::program) fn write(&self, entries: &mut Entries) {
                match self {
                    $(Self::$op(op) => op.write("", entries),)+
                    Self::Custom(_) => {}
                }
            }

            pub(in crate::program) fn read(name: &str, entries: &mut Entries) -> Option<Read<Self>> {
                let readers: &[(&str, Reader)] = &[
                    (SPREAD, |entries| Spread::read("", entries).map(Self::Spread)),
                    $(($name, |entries| $op::read("", entries).map(Self::$op)),)+
                ];
                readers.iter().find(|(own, _)| *own == name).map(|(_, read)| read(entries))
            }
        }
    };
}

each_op!(dispatch);

/// Elsewhere `Spread` goes by the name of `Expand`, which users know.
const SPREAD: &str = "spread";

impl Op {
    pub(in crate::program) fn stored_name(&self) -> &'static str {
        if matches!(self, Self::Spread(_)) { SPREAD } else { self.kind().name() }
    }
}
