//! Packing floats that are all zero or one, such as dropout masks, without loss.
//!
//! A random draw cannot be repeated, so this is the only way to shrink it. The bits go into `f32` words, 24 to each:
//! that needs no integer or bit kernel, and takes the same room on every backend.

use alloc::sync::Arc;

use crate::meta::{DType, Meta};
use crate::ops::Select;
use crate::ops::machine::{Machine, Signature, Stowed, Val};

const BYTE: usize = 8;
/// Three bytes fill the significand of an `f32`.
const WORD: usize = 3;

/// The size of the packed form of `count` elements.
pub fn packed_bytes(count: usize) -> usize {
    count.div_ceil(BYTE * WORD) * size_of::<f32>()
}

pub fn stow<M: Machine>(mask: Val<M>) -> Stowed<M::Repr> {
    let (meta, words) = (mask.meta(), pack(mask));
    Arc::new(move || unpack(words.clone(), &meta).0)
}

/// A byte is exact in every float type, so the product is too, in whatever precision a backend multiplies.
fn pack<M: Machine>(mask: Val<M>) -> Val<M> {
    let bits = in_rows(mask, BYTE);
    let bit_values = bits.constant([BYTE, 1], (0..BYTE).map(|bit| f64::from(1 << bit)));
    let bytes = in_rows(bits.matmul(bit_values).cast(DType::F32), WORD);
    let byte_values = bytes.constant([1, WORD], (0..WORD).map(|byte| f64::from(1 << (BYTE * byte))));
    (bytes * byte_values).sum_dim(1)
}

/// Each byte looks up its eight elements in a table, so the full size is written only once.
fn unpack<M: Machine>(words: Val<M>, meta: &Meta) -> Val<M> {
    let count = meta.shape.count();
    let above = |value: Val<M>| (value * (1.0 / 256.0)).floor();
    let upper = above(words.clone());
    let high = above(upper.clone());
    let (low, middle) = (words - upper.clone() * 256.0, upper - high.clone() * 256.0);
    let bytes = flat(Val::cat([low, middle, high].into(), 1)).narrow(0, 0, count.div_ceil(BYTE));
    let bits = (0..256 * BYTE).map(|entry| ((entry / BYTE) >> (entry % BYTE) & 1) as f64);
    let table = bytes.constant([256, BYTE], bits).cast(meta.dtype);
    flat(Select { dim: 0 }.of([table, bytes.to_index()])).narrow(0, 0, count).reshape(&meta.shape)
}

fn flat<M: Machine>(value: Val<M>) -> Val<M> {
    let count = value.shape().count();
    value.reshape([count])
}

/// The elements in rows of `width`, the last filled up with zeros.
fn in_rows<M: Machine>(value: Val<M>, width: usize) -> Val<M> {
    let rows = value.shape().count().div_ceil(width);
    flat(value).resize(0, rows * width).reshape([rows, width])
}
