//! The ops that pool, resize or sample images.

use super::geometry::windows;
use super::prelude::*;
use super::{picks, stand_in};

macro_rules! pool_methods {
    (FloatTensorOps) => {
        methods! {
            fn float_grid_sample_2d(image: Float, grid: Float, options: GridSampleOptions) =>
                geometry::grid_sample(options, &image.shape()).of([image, grid]);
        }
    };
    (ModuleOps) => {
        methods! {
            fn max_pool1d_with_indices(
                x: Float, kernel: usize, stride: usize, padding: usize, dilation: usize, ceil_mode: bool,
                dtype: IntDType
            ) -> {MaxPool1dWithIndices<Self>} => {
                let pool = geometry::max_pool([[kernel], [stride], [padding], [dilation]], ceil_mode);
                let (output, indices) = Self::picked(formulas::max_pool(pool, x), convert::our_dtype(dtype.into()));
                MaxPool1dWithIndices { output, indices }
            };
            fn max_pool2d_with_indices(
                x: Float, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair, ceil_mode: bool,
                dtype: IntDType
            ) -> {MaxPool2dWithIndices<Self>} => {
                let pool = geometry::max_pool([kernel, stride, padding, dilation], ceil_mode);
                let (output, indices) = Self::picked(formulas::max_pool(pool, x), convert::our_dtype(dtype.into()));
                MaxPool2dWithIndices { output, indices }
            };
            fn max_pool1d_with_indices_backward(
                x: Like, kernel: usize, stride: usize, padding: usize, dilation: usize, ceil_mode: bool, grad: Float,
                indices: Int
            ) -> {MaxPool1dBackward<Self>} => {
                let pool = geometry::max_pool([[kernel], [stride], [padding], [dilation]], ceil_mode);
                MaxPool1dBackward::new(Self::into_float(MaxPoolGrad { pool, input: Arc::new(x) }.of([grad, indices])))
            };
            fn max_pool2d_with_indices_backward(
                x: Like, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair, ceil_mode: bool, grad: Float,
                indices: Int
            ) -> {MaxPool2dBackward<Self>} => {
                let pool = geometry::max_pool([kernel, stride, padding, dilation], ceil_mode);
                MaxPool2dBackward::new(Self::into_float(MaxPoolGrad { pool, input: Arc::new(x) }.of([grad, indices])))
            };

            fn avg_pool1d(
                x: Float, kernel: usize, stride: usize, padding: usize, count_padding: bool, ceil_mode: bool
            ) => formulas::avg_pool(geometry::avg_pool([[kernel], [stride], [padding]], count_padding, ceil_mode), x);
            fn avg_pool2d(x: Float, kernel: Pair, stride: Pair, padding: Pair, count_padding: bool, ceil_mode: bool) =>
                formulas::avg_pool(geometry::avg_pool([kernel, stride, padding], count_padding, ceil_mode), x);
            fn avg_pool1d_backward(
                x: Like, grad: Float, kernel: usize, stride: usize, padding: usize, count_padding: bool, ceil_mode: bool
            ) => {
                let pool = geometry::avg_pool([[kernel], [stride], [padding]], count_padding, ceil_mode);
                AvgPoolGrad { pool, input: Arc::new(x) }.of([grad])
            };
            fn avg_pool2d_backward(
                x: Like, grad: Float, kernel: Pair, stride: Pair, padding: Pair, count_padding: bool, ceil_mode: bool
            ) => {
                let pool = geometry::avg_pool([kernel, stride, padding], count_padding, ceil_mode);
                AvgPoolGrad { pool, input: Arc::new(x) }.of([grad])
            };

            fn adaptive_avg_pool1d(x: Float, len: usize) => AdaptiveAvgPool([len].into()).of([x]);
            fn adaptive_avg_pool2d(x: Float, size: Pair) => AdaptiveAvgPool(size.into()).of([x]);
            fn adaptive_avg_pool1d_backward(input: Like, grad: Float) => AdaptiveAvgPoolGrad { input }.of([grad]);
            fn adaptive_avg_pool2d_backward(input: Like, grad: Float) => AdaptiveAvgPoolGrad { input }.of([grad]);
            fn adaptive_avg_pool3d(x: Float, size: {[usize; 3]}) => formulas::adaptive_avg_pool3d(x, size);
            fn adaptive_avg_pool3d_backward(input: Like, grad: Float) =>
                formulas::adaptive_avg_pool3d_grad(&input, grad);

            fn interpolate(x: Float, size: Pair, options: InterpolateOptions) => match geometry::resize(size, options) {
                Some(resize) => resize.of([x]),
                None => formulas::nearest_exact(x, size),
            };
            fn interpolate_backward(x: Like, grad: Float, size: Pair, options: InterpolateOptions) =>
                match geometry::resize(size, options) {
                    Some(resize) => InterpolateGrad { resize, input: Arc::new(x) }.of([grad]),
                    None => formulas::nearest_exact_grad(&x, grad),
                };
        }
    };
    ($other:ident) => {};
}

kernels! {
    values:
    MaxPool => |MaxPool(pool), [x]| {
        let (dtype, x) = (convert::int_dtype::<B>(&x.device()), x.float());
        picks(if pool.kernel.len() == 1 {
            let [[kernel], [stride], [padding], [dilation]] = windows(pool);
            let pooled = B::max_pool1d_with_indices(x, kernel, stride, padding, dilation, pool.ceil_mode, dtype);
            (pooled.output, pooled.indices)
        } else {
            let [kernel, stride, padding, dilation] = windows(pool);
            let pooled = B::max_pool2d_with_indices(x, kernel, stride, padding, dilation, pool.ceil_mode, dtype);
            (pooled.output, pooled.indices)
        })
    };
}

kernels! {
    MaxPoolGrad => |MaxPoolGrad { pool: MaxPool(pool), input }, grad, indices: int| {
        let (x, ceil_mode) = (stand_in::<B>(input, &grad), pool.ceil_mode);
        if pool.kernel.len() == 1 {
            let [[kernel], [stride], [padding], [dilation]] = windows(pool);
            B::max_pool1d_with_indices_backward(x, kernel, stride, padding, dilation, ceil_mode, grad, indices).x_grad
        } else {
            let [kernel, stride, padding, dilation] = windows(pool);
            B::max_pool2d_with_indices_backward(x, kernel, stride, padding, dilation, ceil_mode, grad, indices).x_grad
        }
    };
    AvgPool => |AvgPool { geometry: pool, count_padding }, x| if pool.kernel.len() == 1 {
        let [[kernel], [stride], [padding], _] = windows(pool);
        B::avg_pool1d(x, kernel, stride, padding, *count_padding, pool.ceil_mode)
    } else {
        let [kernel, stride, padding, _] = windows(pool);
        B::avg_pool2d(x, kernel, stride, padding, *count_padding, pool.ceil_mode)
    };
    AvgPoolGrad => |AvgPoolGrad { pool: AvgPool { geometry: pool, count_padding }, input }, grad| {
        let x = stand_in::<B>(input, &grad);
        if pool.kernel.len() == 1 {
            let [[kernel], [stride], [padding], _] = windows(pool);
            B::avg_pool1d_backward(x, grad, kernel, stride, padding, *count_padding, pool.ceil_mode)
        } else {
            let [kernel, stride, padding, _] = windows(pool);
            B::avg_pool2d_backward(x, grad, kernel, stride, padding, *count_padding, pool.ceil_mode)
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
    Interpolate => |op, x| B::interpolate(x, op.size, geometry::resize_options(op));
    InterpolateGrad => |InterpolateGrad { resize, input }, grad| {
        B::interpolate_backward(stand_in::<B>(input, &grad), grad, resize.size, geometry::resize_options(resize))
    };
    GridSample => |op, image, grid| B::float_grid_sample_2d(image, grid, geometry::grid_sample_options(op));
}
