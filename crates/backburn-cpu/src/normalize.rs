//! Softmax and layer norm along the last axis, and their gradients.

use crate::reduce::sum_columns;
use crate::simd::{Isa, Lanes};
use crate::stream::{BLOCK, Block, Cut, Stream, rounded};
use crate::threads::{PASS, Shared};
use crate::view::{common_element, same};
use crate::{Array, Buffer, Output, View};

/// `e^x`, scaled to sum to one along the last axis.
pub fn softmax(operands: &mut [View]) -> Option<Output> {
    let len = row_len(operands, 1)?;
    // SAFETY: each row of the result is written, from the same row of the operand.
    unsafe {
        rows(operands, Cut::rows(len), &|block| {
            dispatch!(|isa| softmax_rows(isa, block.operands[0], block.result, block.len / len, len))
        })
    }
}

/// The logarithm of the softmax.
pub fn log_softmax(operands: &mut [View]) -> Option<Output> {
    let len = row_len(operands, 1)?;
    // SAFETY: as in `softmax`.
    unsafe {
        rows(operands, Cut::rows(len), &|block| {
            dispatch!(|isa| for start in (0..block.len).step_by(len) {
                log_softmax_row(isa, block.operands[0].add(start), block.result.add(start), len);
            })
        })
    }
}

/// Of `(y, grad)`: the gradient of a softmax whose result is `y`.
pub fn softmax_grad(operands: &mut [View]) -> Option<Output> {
    let len = row_len(operands, 2)?;
    // SAFETY: as in `softmax`.
    unsafe {
        rows(operands, Cut::rows(len), &|block| {
            dispatch!(|isa| for start in (0..block.len).step_by(len) {
                let [y, grad, _] = block.operands;
                softmax_grad_row(isa, y.add(start), grad.add(start), block.result.add(start), len, 1.0);
            })
        })
    }
}

/// Of `(y, grad)`: the gradient of a log-softmax whose result is `y`.
pub fn log_softmax_grad(operands: &mut [View]) -> Option<Output> {
    let len = row_len(operands, 2)?;
    // SAFETY: as in `softmax`.
    unsafe {
        rows(operands, Cut::rows(len), &|block| {
            dispatch!(|isa| for start in (0..block.len).step_by(len) {
                let [y, grad, _] = block.operands;
                log_softmax_grad_row(isa, y.add(start), grad.add(start), block.result.add(start), len);
            })
        })
    }
}

/// Of `(x, gamma, beta?)`: `x` standardised along its last axis, times `gamma`, plus `beta`.
pub fn layer_norm(operands: &mut [View], epsilon: f32) -> Option<Output> {
    common_element(&*operands)?;
    let (x, vectors) = operands.split_at_mut(1);
    let len = row_len(x, 1)?;
    if !matches!(vectors.len(), 1 | 2) || vectors.iter().any(|vector| vector.shape != [len]) {
        return None;
    }
    let (gamma, beta) = (vectors[0].floats(), vectors.get(1).map(View::floats));
    let (gamma, beta) = (&*gamma, beta.as_deref());
    // SAFETY: as in `softmax`, and both vectors are as long as a row.
    unsafe {
        rows(x, Cut::rows(len), &|block| {
            dispatch!(|isa| for start in (0..block.len).step_by(len) {
                layer_norm_row(isa, block.operands[0].add(start), gamma, beta, epsilon, block.result.add(start));
            })
        })
    }
}

/// Of `(x, grad, gamma)`: the gradients of a layer norm's `gamma` and of its `x`.
pub fn layer_norm_grad(operands: &mut [View], epsilon: f32) -> Option<(Array, Output)> {
    /// The fewest rows that share one partial sum for `gamma`.
    const ROWS: usize = 32;
    let element = common_element(&*operands)?;
    let (pair, [gamma]) = operands.split_at_mut_checked(2)? else { return None };
    let len = row_len(pair, 2).filter(|&len| gamma.shape == [len])?;
    let (gamma, block_len) = (gamma.floats(), ROWS.max(BLOCK / len) * len);
    let (gamma, blocks) = (&*gamma, pair[0].count.div_ceil(block_len));
    let partial = Buffer::zeros(blocks * len);
    let sums = Shared(partial.ptr::<f32>());
    // SAFETY: as in `layer_norm`. Each block adds to a row of the partial sums that is its own.
    unsafe {
        let of_x = rows(pair, Cut::Every(block_len), &|block| {
            let sums = sums.at(block.position / block_len * len);
            dispatch!(|isa| for start in (0..block.len).step_by(len) {
                let [x, grad, _] = block.operands;
                layer_norm_grad_row(
                    isa,
                    [x.add(start), grad.add(start)],
                    gamma,
                    epsilon,
                    sums,
                    block.result.add(start),
                );
            })
        })?;
        Some((rounded(sum_columns(partial, [1, blocks, len]), &[len], element), of_x))
    }
}

/// The length of a row, if there are `count` operands of one shape.
fn row_len(operands: &[View], count: usize) -> Option<usize> {
    let fits = operands.len() == count && operands.iter().all(|operand| same(operand.shape, operands[0].shape));
    fits.then(|| operands[0].last_len())
}

unsafe fn rows(operands: &mut [View], cut: Cut, kernel: &(dyn Fn(Block) + Sync)) -> Option<Output> {
    let stream = Stream { shape: operands[0].shape, element: common_element(&*operands)?, cut, work: 3 * PASS };
    Some(stream.run(operands, kernel))
}

// The functions below take rows of `len` floats. The one that they write may be one that they read.

/// The sum of `$term` over the strips of a row.
macro_rules! sum {
    ($isa:ident, $len:expr, |$strip:ident| $term:expr) => {{
        let mut sum = Lanes::splat($isa, 0.0);
        strips!($isa, $len, |$strip| sum = sum + $strip.padded($term, 0.0));
        sum.total()
    }};
}

/// It is finite even if the row has only minus infinity, whose exponentials are then zero.
#[inline(always)]
pub(crate) unsafe fn highest<S: Isa>(isa: S, x: *const f32, len: usize) -> f32 {
    let mut highest = Lanes::splat(isa, f32::MIN);
    strips!(isa, len, |strip| highest = highest.max(strip.padded(strip.load(x), f32::MIN)));
    highest.largest()
}

/// Each pass over a row waits for a reduction in the pass before. So a few rows take each pass together.
#[inline(always)]
unsafe fn softmax_rows<S: Isa>(isa: S, x: *const f32, to: *mut f32, rows: usize, len: usize) {
    const TOGETHER: usize = 16;
    for first in (0..rows).step_by(TOGETHER) {
        let (x, to, rows, mut reduced) =
            (x.add(first * len), to.add(first * len), TOGETHER.min(rows - first), [0.0; TOGETHER]);
        for row in 0..rows {
            reduced[row] = highest(isa, x.add(row * len), len);
        }
        for row in 0..rows {
            reduced[row] = exponentials(isa, x.add(row * len), reduced[row], to.add(row * len), len).recip();
        }
        for row in 0..rows {
            scale(isa, to.add(row * len), len, reduced[row]);
        }
    }
}

/// Writes the exponentials of `x` less its `highest` entry, and gives their sum.
#[inline(always)]
pub(crate) unsafe fn exponentials<S: Isa>(isa: S, x: *const f32, highest: f32, to: *mut f32, len: usize) -> f32 {
    sum!(isa, len, |strip| {
        let share = (strip.load(x) - highest).exp();
        strip.store(to, share);
        share
    })
}

#[inline(always)]
pub(crate) unsafe fn scale<S: Isa>(isa: S, row: *mut f32, len: usize, factor: f32) {
    strips!(isa, len, |strip| strip.store(row, strip.load(row) * factor));
}

#[inline(always)]
unsafe fn log_softmax_row<S: Isa>(isa: S, x: *const f32, to: *mut f32, len: usize) {
    let highest = highest(isa, x, len);
    let log_total = sum!(isa, len, |strip| (strip.load(x) - highest).exp()).ln();
    strips!(isa, len, |strip| strip.store(to, strip.load(x) - highest - log_total));
}

#[inline(always)]
pub(crate) unsafe fn softmax_grad_row<S: Isa>(
    isa: S,
    y: *const f32,
    grad: *const f32,
    to: *mut f32,
    len: usize,
    factor: f32,
) {
    let expected = sum!(isa, len, |strip| strip.load(y) * strip.load(grad));
    strips!(isa, len, |strip| strip.store(to, strip.load(y) * (strip.load(grad) - expected) * factor));
}

#[inline(always)]
unsafe fn log_softmax_grad_row<S: Isa>(isa: S, y: *const f32, grad: *const f32, to: *mut f32, len: usize) {
    let total = sum!(isa, len, |strip| strip.load(grad));
    strips!(isa, len, |strip| strip.store(to, strip.load(y).exp().mul_add(-total, strip.load(grad))));
}

/// The mean, and the inverse of the deviation. The variance takes a second pass, so that a large mean costs no digits.
#[inline(always)]
unsafe fn moments<S: Isa>(isa: S, x: *const f32, len: usize, epsilon: f32) -> (f32, f32) {
    let mean = sum!(isa, len, |strip| strip.load(x)) / len as f32;
    let squares = sum!(isa, len, |strip| (strip.load(x) - mean) * (strip.load(x) - mean));
    (mean, (squares / len as f32 + epsilon).sqrt().recip())
}

#[inline(always)]
unsafe fn layer_norm_row<S: Isa>(
    isa: S,
    x: *const f32,
    gamma: &[f32],
    beta: Option<&[f32]>,
    epsilon: f32,
    to: *mut f32,
) {
    let (mean, precision) = moments(isa, x, gamma.len(), epsilon);
    strips!(isa, gamma.len(), |strip| {
        let scaled = (strip.load(x) - mean) * precision * strip.load(gamma.as_ptr());
        strip.store(to, if let Some(beta) = beta { scaled + strip.load(beta.as_ptr()) } else { scaled });
    });
}

/// Adds this row's share of the gradient of `gamma` to `sums`.
#[inline(always)]
unsafe fn layer_norm_grad_row<S: Isa>(
    isa: S,
    [x, grad]: [*const f32; 2],
    gamma: &[f32],
    epsilon: f32,
    sums: *mut f32,
    to: *mut f32,
) {
    let (len, gamma) = (gamma.len(), gamma.as_ptr());
    let (mean, precision) = moments(isa, x, len, epsilon);
    let (mut shift, mut stretch) = (Lanes::splat(isa, 0.0), Lanes::splat(isa, 0.0));
    strips!(isa, len, |strip| {
        let standard = strip.padded((strip.load(x) - mean) * precision, 0.0);
        let delta = strip.load(grad) * strip.load(gamma);
        (shift, stretch) = (shift + delta, delta.mul_add(standard, stretch));
        strip.store(sums, standard.mul_add(strip.load(grad), strip.load(sums)));
    });
    let (shift, stretch) = (shift.total() / len as f32, stretch.total() / len as f32);
    strips!(isa, len, |strip| {
        let (standard, delta) = ((strip.load(x) - mean) * precision, strip.load(grad) * strip.load(gamma));
        strip.store(to, standard.mul_add(-stretch, delta - shift) * precision);
    });
}
