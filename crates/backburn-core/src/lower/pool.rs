//! Cures for the ops that pool, resize or sample images.

use super::prelude::*;

cures! {
    AvgPoolGrad => |op, grad| match &op.pool {
        AvgPool { geometry, count_padding: true } if geometry.ceil_mode && K::has(Quirk::MiscountsOverhang) => {
            // On ones, the forward kernel gives each window's share of real entries, whatever it divides by.
            let shares = op.pool.of([grad.full(op.input.with(0, 1).with(1, 1), 1.0)]);
            let pool = AvgPool { count_padding: false, ..op.pool.clone() };
            AvgPoolGrad { pool, input: op.input.clone() }.call([grad * shares])
        }
        _ => op.call([grad]),
    };
    InterpolateGrad => |op, grad| match grad.dtype() {
        dtype if K::has(Quirk::LacksInterpolateGrad(op.resize.filter)) => {
            let transpose = |grad, dim: usize| transpose_resize(&op.resize, grad, dim, op.input[dim]);
            [3, 2].into_iter().fold(grad.widened(), transpose).cast(dtype)
        }
        _ => op.call([grad]),
    };
    GridSample => |op, image, grid| op.call([image, grid.dense_if(Quirk::IgnoresStrides)]);
}

/// The gradient of a resize along `dim` alone, from `len` entries.
///
/// The weights come from the forward kernel, so they agree with it whatever its conventions are. A result reads a few
/// adjacent entries, and so only one of every so many. On a comb of those entries the kernel gives that one's weight,
/// and on a comb of their positions its position times the weight.
fn transpose_resize<K: Kernels>(resize: &Interpolate, grad: Concrete<K>, dim: usize, len: usize) -> Concrete<K> {
    let taps = match resize.filter {
        Filter::Nearest => 1,
        Filter::Bilinear => 2,
        Filter::Bicubic => 4,
        Filter::Lanczos3 => 6,
    };
    let (shape, taps) = (grad.shape(), len.min(taps));
    let (line, along) = ([1, 1, 1, len].into(), Interpolate { size: [1, shape[dim]], ..resize.clone() });
    let teeth = (grad.positions(&line, 3) / taps as f64 + 0.5 / taps as f64).floor();
    let phases = grad.positions(&line, 3) - teeth.clone() * taps as f64;
    (0..taps).fold(grad.zeros(shape.with(dim, len)), |total, phase| {
        let comb = grad.zeros(&line).fill(phases.clone().equals(phase as f64), 1.0);
        let [weights, weighted] = [comb.clone(), comb * teeth.clone()].map(|comb| along.of([comb]));
        let tooth = (weighted / weights.clone().zeros_as(1.0) + 0.5).floor();
        let sources = (tooth * taps as f64 + phase as f64).clamp(0.0, (len - 1) as f64).reshape([shape[dim]]);
        SelectAdd { dim }.of([total, sources.to_index(), grad.clone() * weights.reshape(shape.only(dim))])
    })
}
