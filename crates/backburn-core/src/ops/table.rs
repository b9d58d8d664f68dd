//! The list of all ops, from which [`Op`], [`OpKind`] and [`Machine`] are generated.

use alloc::vec::Vec;
use core::fmt;

use super::*;
use crate::meta::{Inferred, Meta, Metas};
use crate::ops::machine::{Arity, Fixed, Many, Outputs, Runs, Signature, Val};
use crate::ops::rule::families::{AsBilinear, AsBroadcasting, AsGeneral, AsLinear, AsPointwise, AsSelection, Own};
use crate::ops::rule::{Needs, Rule, Saved};

/// An op that has a rule, and so can be a node.
pub(crate) trait Recorded: Signature + Rule<Self::Family> + Into<Op> {
    type Family;

    const COST: Cost;

    /// The op inside `op`, which is known to be of this type.
    fn unwrap(op: &Op) -> &Self;
}

macro_rules! arity {
    (_) => { Many };
    ($count:literal) => { Fixed<$count> };
}

macro_rules! count {
    (_) => {
        None
    };
    ($count:literal) => {
        Some($count)
    };
}

macro_rules! signature {
    ($op:ty, $args:tt, $outputs:tt) => {
        impl Signature for $op {
            type Args = arity!($args);
            type Outputs = arity!($outputs);

            fn apply<M: Machine>(&self, args: impl Iterator<Item = Val<M>>) -> Outputs<Self, Val<M>> {
                self.all_of(Self::Args::collect(args))
            }
        }
    };
}

/// `Op`, which holds any op that can be a node, and its dispatch.
macro_rules! nodes {
    ($($op:ident: $args:tt -> $outputs:tt, $family:ident, $cost:ident;)+) => {
        /// Any op that can be a node. Its generic methods compile every rule or kernel, so they serve only the
        /// passes that cannot know their ops in advance.
        #[derive(Clone, Debug)]
        pub enum Op {
            $($op($op),)+
        }

        impl Op {
            pub fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
                match self { $(Self::$op(op) => Rule::<$family>::infer(op, args),)+ }
            }

            pub fn flops(&self, args: &[Meta], output: &Meta) -> u64 {
                match self { $(Self::$op(op) => Rule::<$family>::flops(op, args, output),)+ }
            }

            pub fn scratch(&self, args: &[Meta]) -> usize {
                match self { $(Self::$op(op) => Rule::<$family>::scratch(op, args),)+ }
            }

            pub fn needs(&self, arg: usize) -> Needs {
                match self { $(Self::$op(op) => Rule::<$family>::needs(op, arg),)+ }
            }

            pub fn is_unbounded(&self, operand_is: bool) -> bool {
                match self { $(Self::$op(op) => Rule::<$family>::is_unbounded(op, operand_is),)+ }
            }

            /// The number of operands, if it is fixed.
            pub fn operands(&self) -> Option<usize> {
                match self { $(Self::$op(_) => count!($args),)+ }
            }

            pub fn is_elementwise(&self) -> bool {
                match self { $(Self::$op(_) => <$op as Rule<$family>>::ELEMENTWISE,)+ }
            }

            pub fn run<M: Machine>(&self, mut args: Vec<Val<M>>) -> Vec<Val<M>> {
                self.run_in_place(&mut args);
                args
            }

            /// Replaces the operands by the results.
            pub fn run_in_place<M: Machine>(&self, values: &mut Vec<Val<M>>) {
                match self { $(Self::$op(op) => op.apply_in_place(values),)+ }
            }

            pub fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]) {
                match self { $(Self::$op(op) => Rule::<$family>::vjp(op, at, grads),)+ }
            }
        }

        $(
            signature!($op, $args, $outputs);

            impl From<$op> for Op {
                #[inline]
                fn from(op: $op) -> Self {
                    Self::$op(op)
                }
            }

            impl Recorded for $op {
                type Family = $family;

                const COST: Cost = Cost::$cost;

                #[inline]
                fn unwrap(op: &Op) -> &Self {
                    let Op::$op(op) = op else { unreachable!("a node holds the code of its own op") };
                    op
                }
            }
        )+
    };
}

macro_rules! table {
    (
        differentiable { $($op:ident $name:literal: $args:tt -> $outputs:tt, $family:ident, $cost:ident;)+ }
        composite { $($composite:ty: $composite_args:tt -> $composite_outputs:tt;)+ }
        discrete { $($discrete:ty: $discrete_args:tt -> $discrete_outputs:tt;)+ }
    ) => {
        /// Runs every op, and so every rule.
        pub trait Machine: $(Runs<$op> +)+ $(Runs<$composite> +)+ $(Runs<$discrete> +)+ Runs<Custom> {}

        nodes!($($op: $args -> $outputs, $family, $cost;)+ Custom: _ -> _, Own, Heavy;);

        /// Calls a macro with the type and the name of each op that has a rule of ours.
        macro_rules! each_op {
            ($then:ident) => { $then! { $($op $name)+ } };
        }
        pub(crate) use each_op;

        /// Calls a macro with the type of each op that a machine runs, after the section of the table that it is in.
        macro_rules! each_signature {
            ($then:ident) => {
                $then! { $(differentiable $op;)+ differentiable Custom; $(composite $composite;)+ $(discrete $discrete;)+ }
            };
        }
        pub(crate) use each_signature;

        $(signature!($composite, $composite_args, $composite_outputs);)+
        $(signature!($discrete, $discrete_args, $discrete_outputs);)+

        /// Which op, without its attributes. Displays as the name that Burn gives it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum OpKind {
            $(#[doc = concat!("`", $name, "`")] $op,)+
            /// A custom op, by its name.
            Custom(&'static str),
        }

        impl Op {
            pub fn kind(&self) -> OpKind {
                match self {
                    $(Self::$op(_) => OpKind::$op,)+
                    Self::Custom(op) => OpKind::Custom(op.0.name),
                }
            }
        }

        impl OpKind {
            /// The name that Burn gives the op.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$op => $name,)+
                    Self::Custom(name) => name,
                }
            }

            /// What it costs to run the op again.
            pub fn cost(self) -> Cost {
                match self {
                    $(Self::$op => Cost::$cost,)+
                    Self::Custom(_) => Cost::Heavy,
                }
            }
        }
    };
}

// Op "name": operands -> results, family, cost. `_` is a number known only at run time.
table! {
    differentiable {
        Add "add": 2 -> 1, AsBroadcasting, Cheap;
        Sub "sub": 2 -> 1, AsBroadcasting, Cheap;
        Mul "mul": 2 -> 1, AsBroadcasting, Cheap;
        Div "div": 2 -> 1, AsBroadcasting, Cheap;
        Remainder "remainder": 2 -> 1, AsBroadcasting, Cheap;
        Pow "powf": 2 -> 1, AsBroadcasting, Cheap;
        PowInt "powi": 2 -> 1, AsBroadcasting, Cheap;
        Atan2 "atan2": 2 -> 1, AsBroadcasting, Cheap;
        AddScalar "add_scalar": 1 -> 1, AsPointwise, Cheap;
        SubScalar "sub_scalar": 1 -> 1, AsPointwise, Cheap;
        MulScalar "mul_scalar": 1 -> 1, AsPointwise, Cheap;
        DivScalar "div_scalar": 1 -> 1, AsPointwise, Cheap;
        RemainderScalar "remainder_scalar": 1 -> 1, AsPointwise, Cheap;
        PowScalar "powf_scalar": 1 -> 1, AsPointwise, Cheap;
        Neg "neg": 1 -> 1, AsPointwise, Cheap;

        Recip "recip": 1 -> 1, AsPointwise, Cheap;
        Sqrt "sqrt": 1 -> 1, AsPointwise, Cheap;
        Exp "exp": 1 -> 1, AsPointwise, Cheap;
        Log "log": 1 -> 1, AsPointwise, Cheap;
        Log1p "log1p": 1 -> 1, AsPointwise, Cheap;
        Erf "erf": 1 -> 1, AsPointwise, Cheap;
        Sin "sin": 1 -> 1, AsPointwise, Cheap;
        Cos "cos": 1 -> 1, AsPointwise, Cheap;
        Tan "tan": 1 -> 1, AsPointwise, Cheap;
        Sinh "sinh": 1 -> 1, AsPointwise, Cheap;
        Cosh "cosh": 1 -> 1, AsPointwise, Cheap;
        Tanh "tanh": 1 -> 1, AsPointwise, Cheap;
        Asin "asin": 1 -> 1, AsPointwise, Cheap;
        Acos "acos": 1 -> 1, AsPointwise, Cheap;
        Atan "atan": 1 -> 1, AsPointwise, Cheap;
        Asinh "asinh": 1 -> 1, AsPointwise, Cheap;
        Acosh "acosh": 1 -> 1, AsPointwise, Cheap;
        Atanh "atanh": 1 -> 1, AsPointwise, Cheap;
        Abs "abs": 1 -> 1, AsPointwise, Cheap;
        Sign "sign": 1 -> 1, AsPointwise, Cheap;
        Round "round": 1 -> 1, AsPointwise, Cheap;
        Floor "floor": 1 -> 1, AsPointwise, Cheap;
        Ceil "ceil": 1 -> 1, AsPointwise, Cheap;
        Trunc "trunc": 1 -> 1, AsPointwise, Cheap;

        Clamp "clamp": 1 -> 1, AsPointwise, Cheap;
        MaskFill "mask_fill": 2 -> 1, AsBroadcasting, Cheap;
        MaskWhere "mask_where": 3 -> 1, AsBroadcasting, Cheap;

        Relu "relu": 1 -> 1, AsPointwise, Cheap;
        ReluGrad "relu_backward": 2 -> 1, AsBroadcasting, Cheap;
        LeakyRelu "leaky_relu": 1 -> 1, AsPointwise, Cheap;
        Prelu "prelu": 2 -> 1, AsBroadcasting, Cheap;
        Gelu "gelu": 1 -> 1, AsPointwise, Cheap;
        GeluGrad "gelu_backward": 2 -> 1, AsBroadcasting, Cheap;
        Sigmoid "sigmoid": 1 -> 1, AsPointwise, Cheap;
        Silu "silu": 2 -> 1, AsBroadcasting, Cheap;
        HardSigmoid "hard_sigmoid": 1 -> 1, AsPointwise, Cheap;
        LogSigmoid "log_sigmoid": 1 -> 1, AsPointwise, Cheap;

        Softmax "softmax": 1 -> 1, AsGeneral, Cheap;
        Softmin "softmin": 1 -> 1, AsGeneral, Cheap;
        LogSoftmax "log_softmax": 1 -> 1, AsGeneral, Cheap;
        LayerNorm "layer_norm": _ -> 1, AsGeneral, Cheap;

        Sum "sum": 1 -> 1, AsLinear, Cheap;
        SumDim "sum_dim": 1 -> 1, AsLinear, Cheap;
        Mean "mean": 1 -> 1, AsLinear, Cheap;
        MeanDim "mean_dim": 1 -> 1, AsLinear, Cheap;
        Prod "prod": 1 -> 1, AsGeneral, Cheap;
        ProdDim "prod_dim": 1 -> 1, AsGeneral, Cheap;
        CumSum "cumsum": 1 -> 1, AsLinear, Cheap;
        CumProd "cumprod": 1 -> 1, AsGeneral, Cheap;
        CumMax "cummax": 1 -> 1, AsGeneral, Cheap;
        CumMin "cummin": 1 -> 1, AsGeneral, Cheap;

        Max "max": 1 -> 1, AsGeneral, Cheap;
        Min "min": 1 -> 1, AsGeneral, Cheap;
        MaxAbs "max_abs": 1 -> 1, AsGeneral, Cheap;
        MaxAbsDim "max_abs_dim": 1 -> 1, AsGeneral, Cheap;
        MaxDim "max_dim": 1 -> 2, AsSelection, Cheap;
        MinDim "min_dim": 1 -> 2, AsSelection, Cheap;
        Sort "sort": 1 -> 2, AsSelection, Heavy;
        TopK "topk": 1 -> 2, AsSelection, Heavy;

        Reshape "reshape": 1 -> 1, AsLinear, View;
        Expand "expand": 1 -> 1, AsLinear, View;
        Spread "expand": 1 -> 1, AsLinear, View;
        SwapDims "swap_dims": 1 -> 1, AsLinear, View;
        Permute "permute": 1 -> 1, AsLinear, View;
        Flip "flip": 1 -> 1, AsLinear, View;
        RepeatDim "repeat_dim": 1 -> 1, AsLinear, Cheap;
        Slice "slice": 1 -> 1, AsLinear, View;
        SliceAssign "slice_assign": 2 -> 1, AsGeneral, Cheap;
        Cat "cat": _ -> 1, AsGeneral, Cheap;
        Unfold "unfold": 1 -> 1, AsLinear, View;
        Unfold4d "unfold4d": 1 -> 1, AsLinear, Heavy;
        Cast "cast": 1 -> 1, AsLinear, Cheap;
        Alias "alias": 1 -> 1, AsPointwise, View;
        StraightThrough "straight_through": 2 -> 1, AsBroadcasting, View;
        ToDevice "to_device": 1 -> 1, AsLinear, Heavy;

        Gather "gather": 2 -> 1, AsLinear, Cheap;
        Select "select": 2 -> 1, AsLinear, Cheap;
        Embedding "embedding": 2 -> 1, AsLinear, Cheap;
        GatherNd "gather_nd": 2 -> 1, AsLinear, Cheap;
        // Scatters add in any order on a GPU, so running one again need not give the same bits.
        ScatterAdd "scatter_add": 3 -> 1, AsGeneral, Heavy;
        SelectAdd "select_add": 3 -> 1, AsGeneral, Heavy;
        ScatterNd "scatter_nd": 3 -> 1, AsGeneral, Heavy;

        Matmul "matmul": 2 -> 1, AsBilinear, Heavy;
        QuantizedMatmul "q_matmul": 2 -> 1, AsBilinear, Heavy;
        Linear "linear": _ -> 1, AsBilinear, Heavy;
        LinearInputGrad "linear_x_backward": 2 -> 1, AsBilinear, Heavy;
        Cross "cross": 2 -> 1, AsBilinear, Cheap;
        Conv "conv": _ -> 1, AsBilinear, Heavy;
        ConvInputGrad "conv_x_backward": 2 -> 1, AsBilinear, Heavy;
        ConvWeightGrad "conv_weight_backward": 2 -> 1, AsBilinear, Heavy;
        DeformConv "deform_conv2d": _ -> 1, AsGeneral, Heavy;

        MaxPool "max_pool": 1 -> 2, Own, Cheap;
        MaxPoolGrad "max_pool_backward": 2 -> 1, AsLinear, Cheap;
        AvgPool "avg_pool": 1 -> 1, AsLinear, Cheap;
        AvgPoolGrad "avg_pool_backward": 1 -> 1, AsLinear, Cheap;
        AdaptiveAvgPool "adaptive_avg_pool": 1 -> 1, AsLinear, Cheap;
        AdaptiveAvgPoolGrad "adaptive_avg_pool_backward": 1 -> 1, AsLinear, Cheap;
        Interpolate "interpolate": 1 -> 1, AsLinear, Cheap;
        InterpolateGrad "interpolate_backward": 1 -> 1, AsLinear, Cheap;
        GridSample "grid_sample_2d": 2 -> 1, AsGeneral, Heavy;

        Attention "attention": _ -> 1, AsGeneral, Heavy;
        CtcLoss "ctc_loss": 4 -> 1, AsGeneral, Heavy;
        Rfft "rfft": 1 -> 2, Own, Heavy;
        Irfft "irfft": 2 -> 1, AsGeneral, Heavy;
    }

    composite {
        SigmoidGrad: 2 -> 1;
        LogSigmoidGrad: 2 -> 1;
        DeformConvGrad: _ -> _;
        CtcLossGrad: 5 -> 1;
    }

    discrete {
        Full: 1 -> 1;
        Constant: 1 -> 1;
        Indices: 1 -> 1;
        Arange: 1 -> 1;
        ToFloat: 1 -> 1;
        ToIndex: 1 -> 1;
        Dequantize: 1 -> 1;
        Compare: 1 -> 1;
        NotEqual: 2 -> 1;
        Not: 1 -> 1;
        OnInts<Add>: 2 -> 1;
        OnInts<MulScalar>: 1 -> 1;
        OnInts<MaskFill>: 2 -> 1;
        OnInts<CumMax>: 1 -> 1;
        OnInts<Reshape>: 1 -> 1;
        OnInts<Expand>: 1 -> 1;
        OnInts<Slice>: 1 -> 1;
        OnInts<Cat>: _ -> 1;
        OnMasks<Slice>: 1 -> 1;
    }
}

// Every recipe holds an op, so large attributes go behind a pointer.
const _: () = assert!(size_of::<Op>() <= 48);

impl fmt::Display for OpKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
