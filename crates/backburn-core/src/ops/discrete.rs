//! Ops without a derivative, which rules use to make constants, masks and indices.
//!
//! Those that make a constant take a float operand only to learn its device.

use alloc::sync::Arc;

use crate::meta::{DType, Meta, Shape};

/// One number everywhere.
#[derive(Clone, Debug)]
pub struct Full {
    pub meta: Meta,
    pub value: f64,
}

/// The given numbers, in the operand's element type.
#[derive(Clone, Debug)]
pub struct Constant {
    pub shape: Shape,
    pub values: Arc<[f64]>,
}

/// A vector of the given integers.
#[derive(Clone, Debug)]
pub struct Indices(pub Arc<[usize]>);

/// The integers `0..len`.
#[derive(Clone, Debug)]
pub struct Arange {
    pub len: usize,
}

/// Integers as floats of the given type.
#[derive(Clone, Debug)]
pub struct ToFloat(pub DType);

/// Whole floats as integers.
#[derive(Clone, Debug)]
pub struct ToIndex;

/// Quantized floats as floats of the given type.
#[derive(Clone, Debug)]
pub struct Dequantize(pub DType);

/// The mask of the elements that stand in a relation to a number.
#[derive(Clone, Debug)]
pub struct Compare(pub Relation, pub f64);

/// How an element is compared with a number.
#[derive(Clone, Copy, Debug)]
pub enum Relation {
    Equal,
    Below,
    AtMost,
    Above,
    AtLeast,
}

/// The mask of the places where two floats differ.
#[derive(Clone, Debug)]
pub struct NotEqual;

/// The opposite mask.
#[derive(Clone, Debug)]
pub struct Not;

/// A float op, applied to integers.
#[derive(Clone, Debug)]
pub struct OnInts<O>(pub O);

/// A float op, applied to masks.
#[derive(Clone, Debug)]
pub struct OnMasks<O>(pub O);
