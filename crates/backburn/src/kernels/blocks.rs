//! Formulas that a CPU runs block by block, so that their temporaries are small and stay in its cache.

use burn_backend::{DType, FloatDType};

use super::prelude::*;

/// The elements in a block.
const BLOCK: usize = 1 << 14;

/// The blocks of the rows of a matrix.
fn split<B: Backend>(rows: Val<Eager<B>>) -> impl Iterator<Item = Val<Eager<B>>> {
    let [count, len] = rows.shape().dims();
    let step = BLOCK.div_ceil(len);
    (0..count).step_by(step).map(move |start| rows.clone().narrow(0, start, step.min(count - start)))
}

pub fn suit_log_softmax<B: Backend>(x: &FloatTensor<B>, dim: usize) -> bool {
    dim + 1 == x.rank() && x.shape().num_elements() > 4 * BLOCK
}

/// Along the last axis. The result can take the place of `x`, and nothing else is as large.
pub fn log_softmax<B: Backend>(x: FloatTensor<B>) -> FloatTensor<B> {
    let x = Value::<B>::float(x);
    let (shape, rows) = (x.shape(), x.rows());
    let highest = Value::float(B::float_max_dim(rows.clone().float(), 1));
    let shifted = rows - highest;
    let totals = Val::cat(split(shifted.clone()).map(|block| block.exp().sum_dim(1)).collect(), 0);
    (shifted - totals.log()).reshape(shape).float()
}

pub fn cast<B: Backend>(x: FloatTensor<B>, dtype: FloatDType) -> FloatTensor<B> {
    if !Profile::of::<B>().wide_casts || x.shape().num_elements() <= 4 * BLOCK {
        return B::float_cast(x, dtype);
    }
    let shape = convert::shape_of(&x);
    let blocks = split(Value::<B>::float(x).reshape([shape.count(), 1]));
    let blocks = blocks.map(|block| Value::<B>::float(B::float_cast(block.float(), dtype))).collect();
    Val::cat(blocks, 0).reshape(shape).float()
}

pub fn suit_gelu<B: Backend>(x: &FloatTensor<B>, delta: &FloatTensor<B>) -> bool {
    x.dtype() == DType::F32 && x.shape().num_elements() >= BLOCK && x.shape() == delta.shape()
}

/// `delta` times the derivative of GELU at `x`, in single precision.
pub fn gelu_grad<B: Backend>(x: FloatTensor<B>, delta: FloatTensor<B>) -> FloatTensor<B> {
    let shape = convert::shape_of(&x);
    let column = |tensor| Value::<B>::float(tensor).reshape([shape.count(), 1]);
    let slopes = Val::cat(split(column(x)).map(gelu_slope).collect(), 0);
    (slopes * column(delta)).reshape(shape).float()
}

/// `Φ(x) + x φ(x)`, which is a half plus an odd function.
///
/// For `a ≥ 0`, `1 - Φ(a)` is `φ(a)` times a polynomial in `1 / (1 + p a)`, to within 7.5e-8, which is the rounding of
/// an `f32` (Abramowitz and Stegun, 26.2.17). So the exponential that is needed anyway replaces the error function.
fn gelu_slope<B: Backend>(x: Val<Eager<B>>) -> Val<Eager<B>> {
    const P: f64 = 0.231_641_9;
    const TERMS: [f64; 5] = [1.330_274_429, -1.821_255_978, 1.781_477_937, -0.356_563_782, 0.319_381_530];
    const LOG_OF_PEAK_DENSITY: f64 = -0.918_938_533_204_672_8;

    let a = x.clone().abs();
    let t = Recip.of([a.clone() * P + 1.0]);
    let tail = TERMS[1..].iter().fold(t.clone() * TERMS[0], |sum, &term| (sum + term) * t.clone());
    let density = (a.clone().square() * -0.5 + LOG_OF_PEAK_DENSITY).exp();
    ((a - tail) * density + 0.5) * x.sign() + 0.5
}
