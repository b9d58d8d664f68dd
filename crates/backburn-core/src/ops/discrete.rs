//! Ops without a derivative: conversions between kinds, comparisons, logic, and marks that end a derivative.

use super::batch::stacked;
use super::machine::Signature;
use super::rule::Discrete;
use super::structure::WRONG_TYPE;
use super::{Batch, Lane, Machine, Stacks, Structure};
use crate::meta::{DType, Inferred, Meta, require};

/// Integers as floats of the given type.
#[derive(Clone, Debug)]
pub struct ToFloat(pub DType);

op!(ToFloat(dtype) "to_float": [Int] -> 1, AsDiscrete elementwise; |op, _| require(op.0.is_float(), WRONG_TYPE));

/// Floats as integers, rounded toward zero.
#[derive(Clone, Debug)]
pub struct ToIndex;

op!(ToIndex "truncate_to_int": [Float] -> 1, AsDiscrete elementwise);

/// Integers or a mask as integers of a given width, or else of the device's.
#[derive(Clone, Debug)]
pub struct ToInts(pub Option<Width>);

op!(ToInts(width) "to_int": [Bits] -> 1, AsDiscrete elementwise);

impl ToInts {
    /// The op whose result has the type `dtype`.
    pub fn new(dtype: DType) -> Self {
        Self((dtype != DType::Int).then_some(Width(dtype)))
    }

    pub fn dtype(&self) -> DType {
        self.0.map_or(DType::Int, |width| width.0)
    }
}

/// An integer type other than [`DType::Int`].
#[derive(Clone, Copy, Debug)]
pub struct Width(pub DType);

/// Quantized floats as floats of the given type.
#[derive(Clone, Debug)]
pub struct Dequantize(pub DType);

op! {
    Dequantize(dtype) "dequantize": [Quantized] -> 1, AsDiscrete elementwise;
    |op, _| require(op.0.is_float(), WRONG_TYPE)
}

/// The mask of the elements that stand in a relation to a number.
#[derive(Clone, Debug)]
pub struct Compare(pub Relation, pub f64);

op!(Compare(relation, value) "compare_scalar": [Float] -> 1, AsDiscrete elementwise);

/// The mask of the places where one tensor stands in a relation to another.
#[derive(Clone, Debug)]
pub struct Relate(pub Relation);

op!(Relate(relation) "compare": [Number, Same] -> 1, AsDiscrete elementwise);

/// How two numbers are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    Below,
    AtMost,
    Above,
    AtLeast,
}

/// The mask of the places where two tensors differ.
#[derive(Clone, Debug)]
pub struct NotEqual;

op!(NotEqual "not_equal": [Number, Same] -> 1, AsDiscrete elementwise);

/// Each bit of an integer flipped, or the opposite mask.
#[derive(Clone, Debug)]
pub struct Not;

op!(Not "not": [Bits] -> 1, AsDiscrete elementwise);

/// An operation on the bits of two integers, or on two masks.
#[derive(Clone, Debug)]
pub struct Bitwise(pub Bits);

op! {
    Bitwise(operation) "bitwise": [Bits, Same] -> 1, AsDiscrete elementwise;
    |op, args| require(args[0].dtype.is_int() || matches!(op.0, Bits::And | Bits::Or | Bits::Xor), WRONG_TYPE)
}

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

op!(StopGradient "stop_gradient": [Float] -> 1, AsDiscrete elementwise, aliasing: Identity);

/// The type of each op's result, given that of its first operand.
macro_rules! result_types {
    ($($($op:ident)|+ => |$this:pat_param, $first:pat_param| $dtype:expr;)+) => {$($(
        impl Discrete for $op {
            fn infer(&self, args: &[Meta]) -> Inferred {
                let ($this, $first) = (self, args[0].dtype);
                Ok(Meta { shape: args[0].shape.broadcast(&args[args.len() - 1].shape)?, dtype: $dtype })
            }
        }
    )+)+};
}

result_types! {
    ToFloat | Dequantize => |op, _| op.0;
    ToIndex => |_, _| DType::Int;
    ToInts => |op, _| op.dtype();
    Compare | Relate | NotEqual => |_, _| DType::Bool;
    Not | Bitwise | StopGradient => |_, first| first;
}

/// Of `(value, inputs..)`: the value, whose derivative in the inputs was given by code that a program cannot hold.
#[derive(Clone, Debug)]
pub struct CustomRule(pub RuleSource);

op!(CustomRule(of) "custom_rule": [Float] + more -> 1, AsDiscrete, aliasing: Identity, precision: Given);

/// What gave a value a derivative of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleSource {
    CustomOp,
    Hook,
    /// Anything may have: it was traced where a cut of its history cannot be seen.
    Inference,
}

impl Discrete for CustomRule {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].clone())
    }
}

impl Structure for CustomRule {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        require(args.iter().all(|arg| arg.dtype.is_float()), WRONG_TYPE)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        stacked(self.of([batch.stack(&args[0])].into_iter().chain(args[1..].iter().map(Lane::value)).collect()))
    }
}
