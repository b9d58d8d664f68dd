//! Operators and element-wise methods on values, so that a rule reads like its formula.

use core::ops as std_ops;

use super::{Machine, Signature, Val};
use crate::ops::*;

macro_rules! operators {
    ($($operator:ident $method:ident: $op:ident, $scalar_op:ident;)+) => {$(
        impl<M: Machine> std_ops::$operator for Val<M> {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                $op.of([self, other])
            }
        }

        impl<M: Machine> std_ops::$operator<f64> for Val<M> {
            type Output = Self;

            #[inline]
            fn $method(self, scalar: f64) -> Self {
                $scalar_op(scalar).of([self])
            }
        }
    )+};
}

operators! {
    Add add: Add, AddScalar;
    Sub sub: Sub, SubScalar;
    Mul mul: Mul, MulScalar;
    Div div: Div, DivScalar;
}

impl<M: Machine> std_ops::Neg for Val<M> {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Neg.of([self])
    }
}

impl<M: Machine> std_ops::Sub<Val<M>> for f64 {
    type Output = Val<M>;

    fn sub(self, value: Val<M>) -> Val<M> {
        -value + self
    }
}

impl<M: Machine> std_ops::Not for Val<M> {
    type Output = Self;

    fn not(self) -> Self {
        Not.of([self])
    }
}

macro_rules! methods {
    ($($method:ident($($name:ident: $type:ty),*) => $op:expr, $($operand:ident)?;)+) => {
        impl<M: Machine> Val<M> {$(
            #[doc = concat!("Applies `", stringify!($op), "`.")]
            #[inline]
            pub fn $method(self, $($name: $type),*) -> Self {
                $op.of([self, $($operand)?])
            }
        )+}
    };
}

methods! {
    abs() => Abs,;
    cos() => Cos,;
    cosh() => Cosh,;
    erf() => Erf,;
    exp() => Exp,;
    floor() => Floor,;
    log() => Log,;
    sigmoid() => Sigmoid,;
    sign() => Sign,;
    sin() => Sin,;
    sinh() => Sinh,;
    sqrt() => Sqrt,;
    square() => PowScalar(2.0),;
    pow_scalar(exponent: f64) => PowScalar(exponent),;
    pow(exponent: Self) => Pow, exponent;
    clamp(min: f64, max: f64) => Clamp { min: Some(min), max: Some(max) },;
    clamp_min(min: f64) => Clamp { min: Some(min), max: None },;

    equals(scalar: f64) => Compare(Relation::Equal, scalar),;
    below(scalar: f64) => Compare(Relation::Below, scalar),;
    at_most(scalar: f64) => Compare(Relation::AtMost, scalar),;
    above(scalar: f64) => Compare(Relation::Above, scalar),;
    at_least(scalar: f64) => Compare(Relation::AtLeast, scalar),;
    differs_from(other: Self) => NotEqual, other;

    fill(mask: Self, value: f64) => MaskFill(value), mask;
    zero_where(mask: Self) => MaskFill(0.0), mask;
}

impl<M: Machine> Val<M> {
    /// `other` where `mask` is set, and this value elsewhere.
    pub fn replace_where(self, mask: Self, other: Self) -> Self {
        MaskWhere.of([self, mask, other])
    }

    /// This value with `stand_in` for each zero, to keep a singular point out of a formula.
    pub fn zeros_as(self, stand_in: f64) -> Self {
        let is_zero = self.clone().equals(0.0);
        self.fill(is_zero, stand_in)
    }
}
