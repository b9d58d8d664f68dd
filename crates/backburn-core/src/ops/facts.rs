//! What is known of an op apart from its derivative, and the line beside its struct that says so.

use super::Cost;
use crate::meta::DType;
pub use crate::scope::autocast::Precision;

/// What every part of the engine may know of an op without running it.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// The name in errors, listings and files.
    pub name: &'static str,
    /// The operands that it always has.
    pub operands: &'static [Kind],
    /// Whether further ones may follow. The op's own check covers those.
    pub is_variadic: bool,
    /// Whether each element of the result comes from the operands' elements in the same place, after broadcasting.
    pub is_elementwise: bool,
    /// Whether a program can hold it. In place of any other op, a program holds what that is made of.
    pub is_stored: bool,
    pub work: Work,
    /// What `autocast` does to its operands.
    pub precision: Precision,
    pub aliasing: Aliasing,
    pub on_empty: OnEmpty,
    pub lengths: Lengths,
}

/// The element types that an operand may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Float,
    Int,
    Mask,
    Quantized,
    /// A float or an integer.
    Number,
    /// An integer or a mask.
    Bits,
    /// A float, an integer or a mask.
    Any,
    /// That of the first operand. Integers may differ in width, and get the widest.
    Same,
    /// Any value, of which only the device counts. In a program the op has no operand.
    Device,
}

/// What an op's time goes into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Moving elements.
    Copy,
    /// Moving far more elements than the operand has, or moving them between devices.
    BulkCopy,
    /// A few operations for each element.
    Arithmetic,
    /// An exponential, a logarithm or a sine for each element.
    Exponential,
    /// A function that takes several times as long, such as `tanh` or `erf`.
    Special,
    /// Products and sorting. Also scatters: they add in any order on a GPU, so a second run may give other bits.
    Heavy,
}

/// Whether an op's result may lie in the memory of its first operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aliasing {
    Never,
    /// It is that operand.
    Identity,
    /// If the operand is in row-major order, which the result then is too.
    IfDense,
    /// It is all the same elements, in another order.
    Permuted,
    /// It is a view with other strides on some backends, and a copy on others.
    Strided,
}

impl Aliasing {
    /// Whether the result may be a view that is not in row-major order, so that a reshape of it is a copy.
    pub fn is_strided(self) -> bool {
        matches!(self, Self::Permuted | Self::Strided)
    }
}

/// What an op gives if an operand is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnEmpty {
    /// Empty results, or sums of no terms. No kernel need run.
    Zeros,
    /// Whatever its kernel gives.
    Kernel,
}

/// Which of an op's attributes the host may have computed from the shape of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lengths {
    /// None: they are axes, or the geometry of a window.
    None,
    /// A number of entries.
    Count,
    /// The lengths of the result. A program cannot give such an op an operand of a new shape.
    Shape,
}

impl Facts {
    /// What a family starts from.
    pub(super) const PLAIN: Self = Self {
        name: "",
        operands: &[],
        is_variadic: false,
        is_elementwise: false,
        is_stored: true,
        work: Work::Arithmetic,
        precision: Precision::Common,
        aliasing: Aliasing::Never,
        on_empty: OnEmpty::Kernel,
        lengths: Lengths::None,
    };

    /// Whether it makes a constant or a draw.
    pub const fn is_source(&self) -> bool {
        matches!(self.operands, [Kind::Device])
    }

    pub const fn is_view(&self) -> bool {
        !matches!(self.aliasing, Aliasing::Never)
    }

    /// Whether the result has just the elements of the operand.
    pub const fn only_rearranges(&self) -> bool {
        matches!(self.aliasing, Aliasing::Identity | Aliasing::IfDense | Aliasing::Permuted)
    }

    /// Whether operand `arg` has the type of the first.
    pub fn shares_type(&self, arg: usize) -> bool {
        arg == 0 || self.operands.get(arg).is_none_or(|&kind| kind == Kind::Same)
    }

    pub(super) fn cost(&self) -> Cost {
        match self.work {
            _ if self.is_view() => Cost::View,
            Work::Copy | Work::Arithmetic | Work::Exponential | Work::Special => Cost::Cheap,
            Work::BulkCopy | Work::Heavy => Cost::Heavy,
        }
    }
}

impl Kind {
    pub(super) fn admits(self, dtype: DType, first: DType) -> bool {
        match self {
            Self::Float => dtype.is_float(),
            Self::Int => dtype.is_int(),
            Self::Mask => dtype == DType::Bool,
            Self::Quantized => dtype == DType::Quantized,
            Self::Number => dtype.is_float() || dtype.is_int(),
            Self::Bits => dtype.is_int() || dtype == DType::Bool,
            Self::Any | Self::Device => dtype != DType::Quantized,
            Self::Same => dtype.is_like(first),
        }
    }
}

/// Declares an op, beside its struct.
///
/// ```text
/// op!(SumDim(dim) "sum_dim": [Number] -> 1, AsLinear along dim, precision: Full);
/// ```
///
/// - The struct's pattern names its attributes in a stored program. `unstored` after the name keeps it out of those.
/// - The operands are [`Kind`]s, and `+ more` allows further ones. `_` results are a number known only at run time.
/// - The family gives the op's other [`Facts`], unless they are stated at the end.
/// - The words after the family implement [`Structure`](super::Structure): `elementwise`, `broadcasting`, `along` an
///   axis, `stacked`, `folded` or `looped`. A closure after a semicolon checks the operands further. An op that is not of an
///   element-wise family and has no such word implements that trait by hand.
macro_rules! op {
    (
        $op:ident $(($($place:ident),+))? $({ $($field:ident),+ })? $name:literal $($unstored:ident)?:
        [$($kind:ident),+] $(+ $more:ident)? -> $results:tt,
        $family:ident $($structure:ident)* $(, $fact:ident: $value:ident)* $(; $check:expr)?
    ) => {
        impl $crate::ops::machine::Signature for $op {
            type Args = op!(@arity [$($kind),+] $($more)?);
            type Outputs = op!(@arity $results);
            type Family = $crate::ops::rule::families::$family;

            const FACTS: $crate::ops::Facts = $crate::ops::Facts {
                name: $name,
                operands: &[$($crate::ops::Kind::$kind),+],
                is_variadic: op!(@has $($more)?),
                is_stored: !op!(@has $($unstored)?),
                is_elementwise: op!(@is_elementwise $family $($structure)*),
                $($fact: op!(@fact $fact $value),)*
                ..<Self::Family as $crate::ops::rule::families::Family>::FACTS
            };

            fn apply<M: $crate::ops::Machine>(
                &self,
                args: impl Iterator<Item = $crate::ops::machine::Val<M>>,
            ) -> $crate::ops::machine::Outputs<Self, $crate::ops::machine::Val<M>> {
                M::run(self, <Self::Args as $crate::ops::machine::Arity>::collect(args))
            }
        }

        attributes!($($unstored)? $op $(($($place),+))? $({ $($field),+ })?);
        structure!($op [$(($($place),+))? $({ $($field),+ })?] [$family $($structure)*] $($check)?);
    };
    (@arity _) => { $crate::ops::machine::Many };
    (@arity $count:literal) => { $crate::ops::machine::Fixed<$count> };
    (@arity $kinds:tt more) => { $crate::ops::machine::Many };
    (@arity [$($kind:ident),+]) => { $crate::ops::machine::Fixed<{ [$($crate::ops::Kind::$kind),+].len() }> };
    (@has) => { false };
    (@has $word:ident) => { true };
    (@is_elementwise AsPointwise) => { true };
    (@is_elementwise AsBroadcasting $($structure:ident)?) => { true };
    (@is_elementwise $family:ident elementwise) => { true };
    (@is_elementwise $($other:ident)+) => { false };
    (@fact work $value:ident) => { $crate::ops::Work::$value };
    (@fact precision $value:ident) => { $crate::ops::Precision::$value };
    (@fact aliasing $value:ident) => { $crate::ops::Aliasing::$value };
    (@fact on_empty $value:ident) => { $crate::ops::OnEmpty::$value };
    (@fact lengths $value:ident) => { $crate::ops::Lengths::$value };
}
