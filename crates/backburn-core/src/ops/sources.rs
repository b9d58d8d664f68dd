//! Ops that make a constant or a draw. Their operand only says on which device.

use alloc::sync::Arc;

use super::Op;
use super::rule::Discrete;
use super::structure::fits;
use crate::meta::{DType, Inferred, Meta, require, within_limits};

const WRONG_VALUES: &str = "the element type does not fit the values";

/// One number everywhere.
#[derive(Clone, Debug)]
pub struct Full {
    pub meta: Meta,
    pub value: f64,
}

op! {
    Full { meta, value } "full": [Device] -> 1, AsSource looped;
    |op, _| require(op.meta.dtype != DType::Quantized, WRONG_VALUES).and(fits(op.value, op.meta.dtype))
}

/// Floats in row-major order.
#[derive(Clone, Debug)]
pub struct Floats {
    pub meta: Meta,
    pub values: Arc<[f64]>,
}

op! {
    Floats { meta, values } "floats": [Device] -> 1, AsSource looped;
    |op, _| literal(&op.meta, op.values.len(), op.meta.dtype.is_float())
}

/// Integers, or a mask of zeros and ones, in row-major order.
#[derive(Clone, Debug)]
pub struct Integers {
    pub meta: Meta,
    pub values: Arc<[i64]>,
}

op! {
    Integers { meta, values } "integers": [Device] -> 1, AsSource looped;
    |op, _| literal(&op.meta, op.values.len(), op.meta.dtype.is_int() || op.meta.dtype == DType::Bool)
}

fn literal(meta: &Meta, count: usize, has_type: bool) -> Inferred<()> {
    within_limits(&meta.shape)?;
    require(meta.shape.count() == count, "there must be one value for each element")?;
    require(has_type, WRONG_VALUES)
}

/// The integers `0..len`.
#[derive(Clone, Debug)]
pub struct Arange {
    pub len: usize,
}

op!(Arange { len } "arange": [Device] -> 1, AsSource looped; |_, _| Ok(()));

impl Discrete for Arange {
    fn infer(&self, _: &[Meta]) -> Inferred {
        Ok(Meta { shape: [self.len].into(), dtype: DType::Int })
    }
}

/// Numbers that are drawn anew each time.
#[derive(Clone, Debug)]
pub struct Random {
    pub meta: Meta,
    pub law: Law,
    pub parameters: Arc<[f64]>,
}

op!(Random { meta, law, parameters } "random": [Device] -> 1, AsSource looped; |op, _| op.check_law());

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

impl Random {
    fn check_law(&self) -> Inferred<()> {
        let is_sound = match (self.law, &self.parameters[..]) {
            (Law::Standard, []) => true,
            (Law::Bernoulli, [probability]) => (0.0..=1.0).contains(probability),
            (Law::Uniform, [low, high]) => low <= high && (high - low).is_finite(),
            (Law::Normal, [mean, deviation]) => mean.is_finite() && deviation.is_finite(),
            _ => false,
        };
        require(is_sound, "the parameters must fit the distribution")?;
        require(self.meta.dtype.is_float() || self.meta.dtype.is_int(), WRONG_VALUES)
    }
}

macro_rules! as_stated {
    ($($op:ident)+) => {$(
        impl Discrete for $op {
            fn infer(&self, _: &[Meta]) -> Inferred {
                Ok(self.meta.clone())
            }
        }
    )+};
}

as_stated!(Full Floats Integers Random);

impl Op {
    /// The source that makes the floats `values`, which are like `meta`.
    pub fn of_floats(meta: Meta, values: Arc<[f64]>) -> Self {
        match values.first().copied().unwrap_or(0.0) {
            value if values.iter().all(|other| other.to_bits() == value.to_bits()) => Full { meta, value }.into(),
            _ => Floats { meta, values }.into(),
        }
    }
}
