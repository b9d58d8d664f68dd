//! Kernels that pool, resize or sample images.

use alloc::sync::Arc;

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
    fn run(MaxPool(geometry): &MaxPool, [x]: [Val<Self>; 1]) -> [Val<Self>; 2] {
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
        // Flex and CubeCL divide an overhanging window by one number forward and by another backward.
        if geometry.ceil_mode && *count_padding {
            transpose_separable::<B>(grad, &op.input, |axis, lines| pool_along(&op.pool, axis).of([lines]))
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
            transpose_separable::<B>(grad, input, |axis, lines| {
                let [_, lines_count, len] = lines.shape().dims();
                let along_rows = Interpolate { size: [1, resize.size[axis]], ..resize.clone() };
                along_rows.of([lines.reshape([1, lines_count, 1, len])])
            })
        }
    };
    GridSample => |op, image, grid| {
        let mode = if op.nearest { InterpolateMode::Nearest } else { InterpolateMode::Bilinear };
        let padding_mode = match op.outside {
            Outside::Zeros => GridSamplePaddingMode::Zeros,
            Outside::Border => GridSamplePaddingMode::Border,
            Outside::Reflection => GridSamplePaddingMode::Reflection,
        };
        B::float_grid_sample_2d(image, grid, GridSampleOptions { mode, padding_mode, align_corners: op.align_corners })
    };
}

fn interpolation(op: &Interpolate) -> InterpolateOptions {
    InterpolateOptions::new(convert::interpolate_mode(op.filter)).with_align_corners(op.align_corners)
}

/// The one-dimensional pool that `pool` applies along a spatial axis.
fn pool_along(pool: &AvgPool, axis: usize) -> AvgPool {
    let PoolGeometry { kernel, sliding: Sliding { stride, padding, dilation }, ceil_mode } = &*pool.geometry;
    let [kernel, stride, padding, dilation] = [kernel, stride, padding, dilation].map(|all| [all[axis]].into());
    let geometry = PoolGeometry { kernel, sliding: Sliding { stride, padding, dilation }, ceil_mode: *ceil_mode };
    AvgPool { geometry: Arc::new(geometry), ..*pool }
}

/// The transpose of a linear map that treats the one or two spatial axes of `input` independently.
///
/// `forward(axis, lines)` applies one axis's map to each line of `[1, lines, len]`. On the identity that gives the
/// map's own matrix, so the result agrees with the forward kernel whatever its conventions are.
fn transpose_separable<B: Backend>(
    grad: FloatTensor<B>,
    input: &Shape,
    forward: impl Fn(usize, Val<Eager<B>>) -> Val<Eager<B>>,
) -> FloatTensor<B> {
    let mut grad = Value::<B>::float(grad);
    for axis in (0..input.len() - 2).rev() {
        let (shape, len) = (grad.shape(), input[axis + 2]);
        let square = [1, len, len].into();
        let diagonal = (grad.positions(&square, 1) - grad.positions(&square, 2)).equals(0.0);
        let matrix = forward(axis, grad.zeros(square).fill(diagonal, 1.0)).reshape([len, shape[axis + 2]]);
        grad = if axis + 3 == input.len() {
            grad.rows().matmul(matrix.transposed()).reshape(shape.with(axis + 2, len))
        } else {
            matrix.reshape([1, 1, len, shape[2]]).matmul(grad)
        };
    }
    grad.float()
}
