//! The list of all ops, from which [`Op`], [`OpKind`] and [`Machine`] are generated.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use smallvec::smallvec;

use super::attributes::{Attributes, Entries, Read};
use super::*;
use crate::meta::{Inferred, Meta, Metas};
use crate::ops::machine::{Arity, Runs, Signature, Val};
use crate::ops::rule::{Composite, Discrete, Needs, Rule, Saved};

/// An op of the table.
pub(crate) trait Listed: Signature + Into<Op> {
    /// The op inside `op`, which is known to be of this type.
    fn unwrap(op: &Op) -> &Self;
}

/// An op that has a rule, and so can be a node.
pub(crate) trait Recorded: Listed + Rule<Self::Family> {}

/// What all ops have, whatever their section. `$held` is the type in which [`Op`] holds one.
macro_rules! common {
    ($($section:ident $op:ident $held:ty;)+) => {
        /// Runs every op, and so every rule.
        pub trait Machine: $(Runs<$op> +)+ {}

        /// Any op. Its generic methods compile every rule or kernel, so they serve only the code that cannot know its
        /// ops in advance.
        #[derive(Clone, Debug)]
        pub enum Op {
            $($op($held),)+
        }

        $(impl From<$op> for Op {
            #[inline]
            fn from(op: $op) -> Self {
                Self::$op(op.into())
            }
        })+

        $(impl Listed for $op {
            #[inline]
            fn unwrap(op: &Op) -> &Self {
                let Op::$op(op) = op else { unreachable!("a recipe holds the code of its own op") };
                op
            }
        })+

        impl Op {
            pub fn facts(&self) -> &'static Facts {
                match self { $(Self::$op(_) => &$op::FACTS,)+ }
            }

            /// Replaces the operands by the results.
            pub fn run_in_place<M: Machine>(&self, values: &mut Vec<Val<M>>) {
                match self { $(Self::$op(op) => op.apply_in_place(values),)+ }
            }

            pub(super) fn check_structure(&self, args: &[Meta]) -> Inferred<()> {
                match self { $(Self::$op(op) => op.check(args),)+ }
            }

            pub(crate) fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
                match self { $(Self::$op(op) => op.batch(batch, args),)+ }
            }

            pub(crate) fn attributes(&self) -> Entries {
                let mut entries = Entries::default();
                match self { $(Self::$op(op) => $op::write(op, "", &mut entries),)+ }
                entries
            }

            /// The op `name`, if there is one. Its attributes leave `entries`.
            #[cfg_attr(not(feature = "serde"), expect(dead_code, reason = "only files are read"))]
            pub(crate) fn read(name: &str, entries: &mut Entries) -> Option<Read<Self>> {
                $(if name == $op::FACTS.name {
                    return Some($op::read("", entries).map(Self::from));
                })+
                None
            }
        }

        /// Calls a macro with the type of each op, after its section of the table. A source counts as discrete.
        macro_rules! each_op {
            ($then:ident) => { $then! { $($section $op;)+ } };
        }
        pub(crate) use each_op;
    };
}

/// The dispatch of the ops that have a rule. No other op gives a gradient to an operand.
macro_rules! rules {
    ($($op:ident)+) => {
        impl Op {
            pub fn has_rule(&self) -> bool {
                matches!(self, $(Self::$op(_))|+)
            }

            pub fn needs(&self, arg: usize) -> Needs {
                match self {
                    $(Self::$op(op) => Rule::<<$op as Signature>::Family>::needs(op, arg),)+
                    _ => Needs::NOTHING,
                }
            }

            pub fn flops(&self, args: &[Meta], output: &Meta) -> u64 {
                match self {
                    $(Self::$op(op) => Rule::<<$op as Signature>::Family>::flops(op, args, output),)+
                    _ => 0,
                }
            }

            pub fn scratch(&self, args: &[Meta]) -> usize {
                match self {
                    $(Self::$op(op) => Rule::<<$op as Signature>::Family>::scratch(op, args),)+
                    _ => 0,
                }
            }

            pub fn is_unbounded(&self, operand_is: bool) -> bool {
                match self {
                    $(Self::$op(op) => Rule::<<$op as Signature>::Family>::is_unbounded(op, operand_is),)+
                    Self::Full(op) => !op.value.is_finite(),
                    Self::Floats(op) => !op.values.iter().all(|value| value.is_finite()),
                    _ => operand_is,
                }
            }

            pub fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]) {
                match self {
                    $(Self::$op(op) => Rule::<<$op as Signature>::Family>::vjp(op, at, grads),)+
                    other => unreachable!("`{}` has no rule", other.name()),
                }
            }
        }

        $(impl Recorded for $op {})+

        /// Calls a macro with the type of each op that has a rule.
        macro_rules! each_rule {
            ($then:ident) => { $then! { $($op)+ } };
        }
        pub(crate) use each_rule;
    };
}

macro_rules! table {
    (
        differentiable { $($op:ident)+ }
        composite { $($composite:ident)+ }
        discrete { $($discrete:ident)+ }
        sources { $($source:ident)+ }
    ) => {
        common! {
            $(differentiable $op $op;)+
            differentiable Custom Custom;
            $(composite $composite $composite;)+
            $(discrete $discrete $discrete;)+
            $(discrete $source Arc<$source>;)+
        }
        rules!($($op)+ Custom);

        impl Op {
            /// The metas of the results, for operands that a kernel has accepted.
            pub fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
                match self {
                    $(Self::$op(op) => Rule::<<$op as Signature>::Family>::infer(op, args),)+
                    Self::Custom(op) => op.infer(args),
                    $(Self::$composite(op) => op.infer(args),)+
                    $(Self::$discrete(op) => Ok(smallvec![op.infer(args)?]),)+
                    $(Self::$source(op) => Ok(smallvec![op.infer(args)?]),)+
                }
            }

            /// Replaces the operands by the results of its formula, if it is a composite op. Tells whether it is.
            pub(crate) fn expand_in_place<M: Machine>(&self, values: &mut Vec<Val<M>>) -> bool {
                $(if let Self::$composite(op) = self {
                    let results = op.expand(<$composite as Signature>::Args::collect(values.drain(..)));
                    values.extend(results);
                    return true;
                })+
                false
            }

            pub fn kind(&self) -> OpKind {
                match self {
                    $(Self::$op(_) => OpKind::$op,)+
                    Self::Custom(op) => OpKind::Custom(op.0.name),
                    $(Self::$composite(_) => OpKind::$composite,)+
                    $(Self::$discrete(_) => OpKind::$discrete,)+
                    $(Self::$source(_) => OpKind::$source,)+
                }
            }
        }

        /// An op, without its attributes. Displays as the name that Burn gives it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum OpKind {
            $(#[doc = concat!("`", stringify!($op), "`")] $op,)+
            /// A custom op, by its name.
            Custom(&'static str),
            $(#[doc = concat!("`", stringify!($composite), "`")] $composite,)+
            $(#[doc = concat!("`", stringify!($discrete), "`")] $discrete,)+
            $(#[doc = concat!("`", stringify!($source), "`")] $source,)+
        }

        impl OpKind {
            fn facts(self) -> &'static Facts {
                match self {
                    $(Self::$op => &$op::FACTS,)+
                    Self::Custom(_) => &Custom::FACTS,
                    $(Self::$composite => &$composite::FACTS,)+
                    $(Self::$discrete => &$discrete::FACTS,)+
                    $(Self::$source => &$source::FACTS,)+
                }
            }
        }
    };
}

table! {
    differentiable {
        Add Sub Mul Div Remainder Pow PowInt Atan2 Neg
        AddScalar SubScalar MulScalar DivScalar RemainderScalar PowScalar
        Recip Sqrt Exp Log Log1p Erf Sin Cos Tan Sinh Cosh Tanh Asin Acos Atan Asinh Acosh Atanh
        Abs Sign Round Floor Ceil Trunc Clamp MaskFill MaskWhere
        Relu ReluGrad LeakyRelu Prelu Gelu GeluGrad Sigmoid Silu HardSigmoid LogSigmoid
        Softmax Softmin LogSoftmax LayerNorm
        Sum SumDim Mean MeanDim Prod ProdDim CumSum CumProd CumMax CumMin
        Max Min MaxAbs MaxAbsDim MaxDim MinDim Sort TopK
        Reshape Expand Spread SwapDims Permute Flip RepeatDim Slice SliceAssign Cat Unfold Unfold4d
        Cast Alias StraightThrough ToDevice
        Gather Select Embedding GatherNd ScatterAdd SelectAdd ScatterNd
        Matmul QuantizedMatmul Linear LinearInputGrad Cross
        Conv ConvInputGrad ConvWeightGrad DeformConv
        MaxPool MaxPoolGrad AvgPool AvgPoolGrad AdaptiveAvgPool AdaptiveAvgPoolGrad
        Interpolate InterpolateGrad GridSample Attention CtcLoss Rfft Irfft
        Cholesky SolveTriangular Solve LogDet Eigh Svd
    }
    composite {
        TanhGrad SigmoidGrad SiluGrad LogSigmoidGrad SoftmaxGrad LogSoftmaxGrad LayerNormGrad
        QuantizedMatmulGrad AttentionGrad DeformConvGrad CtcLossGrad CholeskyGrad
    }
    discrete {
        ToFloat ToIndex ToInts Dequantize Compare Relate NotEqual Not Bitwise StopGradient CustomRule Lu
    }
    sources {
        Full Floats Integers Arange Random
    }
}

// Every recipe holds an op, so large attributes go behind a pointer.
const _: () = assert!(size_of::<Op>() <= 48);

impl Op {
    /// The name in errors, listings and files.
    pub fn name(&self) -> &'static str {
        if let Self::Custom(op) = self { op.0.name } else { self.facts().name }
    }

    /// The results on `args`.
    pub fn run<M: Machine>(&self, mut args: Vec<Val<M>>) -> Vec<Val<M>> {
        self.run_in_place(&mut args);
        args
    }
}

impl OpKind {
    /// The name that Burn gives the op.
    pub fn name(self) -> &'static str {
        match self {
            Self::Custom(name) => name,
            Self::Spread => Expand::FACTS.name,
            other => other.facts().name,
        }
    }

    /// What it costs to run the op again.
    pub fn cost(self) -> Cost {
        self.facts().cost()
    }
}

impl fmt::Display for OpKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
