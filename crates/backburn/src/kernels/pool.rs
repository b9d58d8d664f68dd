//! Kernels that pool, resize or sample images.

use backburn_core::meta::Shape;
use burn_backend::ops::{GridSampleOptions, GridSamplePaddingMode, InterpolateMode, InterpolateOptions};

use super::conv::stand_in;
use super::prelude::*;

/// Kernel size, stride, padding and dilation.
fn windows<const N: usize>(geometry: &PoolGeometry) -> [[usize; N]; 4] {
    let Sliding { stride, padding, dilation } = &geometry.sliding;
    [&geometry.kernel, stride, padding, dilation].map(Shape::dims)
}

impl<B: Backend> Runs<MaxPool> for Eager<B> {
    fn run(op @ MaxPool(geometry): &MaxPool, args: [Val<Self>; 1]) -> [Val<Self>; 2] {
        if let Some(zeros) = super::empty::zeros(op, &args) {
            return zeros;
        }
        let [x] = args;
        let (values, indices) = if geometry.kernel.len() == 1 {
            let pooled = max_pool1d::<B>(x.float(), windows(geometry), geometry.ceil_mode);
            (pooled.output, pooled.indices)
        } else {
            let pooled = max_pool2d::<B>(x.float(), windows(geometry), geometry.ceil_mode);
            (pooled.output, pooled.indices)
        };
        [Value::float(values), Value::int(indices)]
    }
}

kernels! {
    nonempty:
    MaxPoolGrad => |op, grad, indices: int| {
        let (geometry, x) = (&op.pool.0, stand_in::<B>(&op.input, &grad));
        let ceil_mode = geometry.ceil_mode;
        if geometry.kernel.len() == 1 {
            let [[kernel], [stride], [padding], [dilation]] = windows(geometry);
            B::max_pool1d_with_indices_backward(x, kernel, stride, padding, dilation, ceil_mode, grad, indices).x_grad
        } else {
            let [kernel, stride, padding, dilation] = windows(geometry);
            B::max_pool2d_with_indices_backward(x, kernel, stride, padding, dilation, ceil_mode, grad, indices).x_grad
        }
    };
    AvgPool => |AvgPool { geometry, count_padding }, x| {
        if geometry.kernel.len() == 1 {
            let [[kernel], [stride], [padding], _] = windows(geometry);
            B::avg_pool1d(x, kernel, stride, padding, *count_padding, geometry.ceil_mode)
        } else {
            let [kernel, stride, padding, _] = windows(geometry);
            B::avg_pool2d(x, kernel, stride, padding, *count_padding, geometry.ceil_mode)
        }
    };
    AvgPoolGrad => |op, grad| {
        let AvgPool { geometry, count_padding } = &op.pool;
        let x = |grad| stand_in::<B>(&op.input, grad);
        if geometry.ceil_mode && *count_padding && !Profile::of::<B>().overhanging_averages {
            // On ones, the forward kernel gives each window's share of real entries, whatever it divides by.
            let grad = Value::<B>::float(grad);
            let shares = op.pool.of([grad.full(op.input.with(0, 1).with(1, 1), 1.0)]);
            let pool = AvgPool { count_padding: false, ..op.pool.clone() };
            AvgPoolGrad { pool, input: op.input.clone() }.of([grad * shares]).float()
        } else if geometry.kernel.len() == 1 {
            let [[kernel], [stride], [padding], _] = windows(geometry);
            B::avg_pool1d_backward(x(&grad), grad, kernel, stride, padding, *count_padding, geometry.ceil_mode)
        } else {
            let [kernel, stride, padding, _] = windows(geometry);
            B::avg_pool2d_backward(x(&grad), grad, kernel, stride, padding, *count_padding, geometry.ceil_mode)
        }
    };
    AdaptiveAvgPool => |op, x| match op.0[..] {
        [len] => B::adaptive_avg_pool1d(x, len),
        _ => B::adaptive_avg_pool2d(x, op.0.dims()),
    };
    AdaptiveAvgPoolGrad => |op, grad| match stand_in::<B>(&op.input, &grad) {
        x if op.input.len() == 3 => B::adaptive_avg_pool1d_backward(x, grad),
        x => B::adaptive_avg_pool2d_backward(x, grad),
    };
    Interpolate => |op, x| B::interpolate(x, op.size, interpolation(op));
    InterpolateGrad => |InterpolateGrad { resize, input }, grad| {
        if Profile::of::<B>().interpolate_backward.contains(&resize.filter) {
            B::interpolate_backward(stand_in::<B>(input, &grad), grad, resize.size, interpolation(resize))
        } else {
            let (grad, dtype) = (Value::<B>::float(grad.clone()).widened(), convert::our_dtype(grad.dtype()));
            let transpose = |grad, dim: usize| transpose_resize(resize, grad, dim, input[dim]);
            [3, 2].into_iter().fold(grad, transpose).cast(dtype).float()
        }
    };
    GridSample => |op, image, grid| {
        let mode = if op.nearest { InterpolateMode::Nearest } else { InterpolateMode::Bilinear };
        let padding_mode = match op.outside {
            Outside::Zeros => GridSamplePaddingMode::Zeros,
            Outside::Border => GridSamplePaddingMode::Border,
            Outside::Reflection => GridSamplePaddingMode::Reflection,
        };
        let grid = views::unstrided::<B, Floats>(grid);
        B::float_grid_sample_2d(image, grid, GridSampleOptions { mode, padding_mode, align_corners: op.align_corners })
    };
}

fn interpolation(op: &Interpolate) -> InterpolateOptions {
    InterpolateOptions::new(convert::interpolate_mode(op.filter)).with_align_corners(op.align_corners)
}

/// The gradient of a resize along `dim` alone, from `len` entries.
///
/// The weights come from the forward kernel, so they agree with it whatever its conventions are. A result reads a few
/// adjacent entries, and so only one of every so many. On a comb of those entries the kernel gives that one's weight,
/// and on a comb of their positions its position times the weight.
fn transpose_resize<B: Backend>(resize: &Interpolate, grad: Val<Eager<B>>, dim: usize, len: usize) -> Val<Eager<B>> {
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
