//! Formulas that a CPU runs block by block, so that their temporaries are small and stay in its cache.

use super::prelude::*;

/// The elements in a block.
const BLOCK: usize = 1 << 14;

/// The blocks of the rows of a matrix.
fn split<K: Kernels>(rows: Concrete<K>) -> impl Iterator<Item = Concrete<K>> {
    let [count, len] = rows.shape().dims();
    let step = BLOCK.div_ceil(len);
    (0..count).step_by(step).map(move |start| rows.clone().narrow(0, start, step.min(count - start)))
}

pub fn suit_log_softmax<K: Kernels>(x: &Concrete<K>, dim: usize) -> bool {
    dim + 1 == x.rank() && x.shape().count() > 4 * BLOCK
}

/// Along the last axis. The result can take the place of `x`, and nothing else is as large.
pub fn log_softmax<K: Kernels>(x: Concrete<K>) -> Concrete<K> {
    let (shape, rows) = (x.shape(), x.rows());
    let highest = Value::float(K::max_dim(rows.clone().float(), 1));
    let shifted = rows - highest;
    let totals = Val::cat(split(shifted.clone()).map(|block| block.exp().sum_dim(1)).collect(), 0);
    (shifted - totals.log()).reshape(shape)
}

pub fn cast<K: Kernels>(op: &Cast, x: Concrete<K>) -> Concrete<K> {
    let shape = x.shape();
    if !K::is_slow_at(Slow::Casts) || shape.count() <= 4 * BLOCK {
        return op.call([x]);
    }
    Val::cat(split(x.reshape([shape.count(), 1])).map(|block| op.call([block])).collect(), 0).reshape(shape)
}

pub fn suit_gelu<K: Kernels>(x: &Concrete<K>, delta: &Concrete<K>) -> bool {
    x.dtype() == DType::F32 && x.shape().count() >= BLOCK && x.shape() == delta.shape()
}

/// `delta` times the derivative of GELU at `x`, in single precision.
pub fn gelu_grad<K: Kernels>(x: Concrete<K>, delta: Concrete<K>) -> Concrete<K> {
    let shape = x.shape();
    let column = |tensor: Concrete<K>| tensor.reshape([shape.count(), 1]);
    let slopes = Val::cat(split(column(x)).map(gelu_slope).collect(), 0);
    (slopes * column(delta)).reshape(shape)
}

/// `Φ(x) + x φ(x)`, which is a half plus an odd function.
///
/// For `a ≥ 0`, `1 - Φ(a)` is `φ(a)` times a polynomial in `1 / (1 + p a)`, to within 7.5e-8, which is the rounding of
/// an `f32` (Abramowitz and Stegun, 26.2.17). So the exponential that is needed anyway replaces the error function.
fn gelu_slope<K: Kernels>(x: Concrete<K>) -> Concrete<K> {
    const P: f64 = 0.231_641_9;
    const TERMS: [f64; 5] = [1.330_274_429, -1.821_255_978, 1.781_477_937, -0.356_563_782, 0.319_381_530];
    const LOG_OF_PEAK_DENSITY: f64 = -0.918_938_533_204_672_8;

    let a = x.clone().abs();
    let t = Recip.of([a.clone() * P + 1.0]);
    let tail = TERMS[1..].iter().fold(t.clone() * TERMS[0], |sum, &term| (sum + term) * t.clone());
    let density = (a.clone().square() * -0.5 + LOG_OF_PEAK_DENSITY).exp();
    ((a - tail) * density + 0.5) * x.sign() + 0.5
}
