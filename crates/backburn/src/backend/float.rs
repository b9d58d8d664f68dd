//! Burn's float methods.

use alloc::sync::Arc;
use alloc::vec::Vec;

use backburn_core::engine::graph::Mark;
use backburn_core::ops::machine::Signature;
use backburn_core::ops::*;
use burn_backend::ops::{FloatTensorOps, GridSampleOptions, GridSamplePaddingMode, InterpolateMode};
use burn_backend::tensor::{IndexingUpdateOp, IntTensor};
use burn_backend::{Backend, BoolDType, Distribution, FloatDType, IntDType, Scalar, Shape, TensorData};

use super::decorator::{Decorator, Own};
use crate::kernels::{compare, convert, device_of, empty, views};

pub(crate) type Slices<'a> = &'a [burn_backend::Slice];

/// The float methods that have a derivative, as ops.
#[rustfmt::skip]
macro_rules! float_formulas { () => {
    recorded! {
        fn float_add(a: Float, b: Float) => a + b;
        fn float_sub(a: Float, b: Float) => a - b;
        fn float_mul(a: Float, b: Float) => Self::product(a, b);
        fn float_div(a: Float, b: Float) => a / b;
        fn float_remainder(a: Float, b: Float) => Remainder.of([a, b]);
        fn float_powf(a: Float, b: Float) => a.pow(b);
        fn float_powi(a: Float, b: Int) => PowInt.of([a, b]);
        fn float_atan2(a: Float, b: Float) => Atan2.of([a, b]);
        fn float_matmul(a: Float, b: Float) => a.matmul(b);
        fn float_cross(a: Float, b: Float, dim: usize) => Cross { dim }.of([a, b]);
        fn float_add_scalar(x: Float, c: Scalar) => x + c;
        fn float_sub_scalar(x: Float, c: Scalar) => x - c;
        fn float_mul_scalar(x: Float, c: Scalar) => x * c;
        fn float_div_scalar(x: Float, c: Scalar) => x / c;
        fn float_remainder_scalar(x: Float, c: Scalar) => RemainderScalar(c).of([x]);
        fn float_powf_scalar(x: Float, c: Scalar) => x.pow_scalar(c);
        fn float_powf_scalar_impl(x: Float, c: Scalar) => x.pow_scalar(c);
        fn float_powi_scalar(x: Float, c: Scalar) => x.pow_scalar(c);
        fn float_powi_scalar_impl(x: Float, c: Scalar) => x.pow_scalar(c);
        fn float_neg(x: Float) => -x;

        fn float_recip(x: Float) => Recip.of([x]);
        fn float_sqrt(x: Float) => Sqrt.of([x]);
        fn float_exp(x: Float) => Exp.of([x]);
        fn float_log(x: Float) => Log.of([x]);
        fn float_log1p(x: Float) => Log1p.of([x]);
        fn float_erf(x: Float) => Erf.of([x]);
        fn float_sin(x: Float) => Sin.of([x]);
        fn float_cos(x: Float) => Cos.of([x]);
        fn float_tan(x: Float) => Tan.of([x]);
        fn float_sinh(x: Float) => Sinh.of([x]);
        fn float_cosh(x: Float) => Cosh.of([x]);
        fn float_tanh(x: Float) => Tanh.of([x]);
        fn float_asin(x: Float) => Asin.of([x]);
        fn float_acos(x: Float) => Acos.of([x]);
        fn float_atan(x: Float) => Atan.of([x]);
        fn float_asinh(x: Float) => Asinh.of([x]);
        fn float_acosh(x: Float) => Acosh.of([x]);
        fn float_atanh(x: Float) => Atanh.of([x]);
        fn float_abs(x: Float) => Abs.of([x]);
        fn float_sign(x: Float) => Sign.of([x]);
        fn float_round(x: Float) => Round.of([x]);
        fn float_floor(x: Float) => Floor.of([x]);
        fn float_ceil(x: Float) => Ceil.of([x]);
        fn float_trunc(x: Float) => Trunc.of([x]);

        fn float_clamp(x: Float, min: Scalar, max: Scalar) => x.clamp(min, max);
        fn float_clamp_min(x: Float, min: Scalar) => x.clamp_min(min);
        fn float_clamp_max(x: Float, max: Scalar) => Clamp { min: None, max: Some(max) }.of([x]);
        fn float_mask_fill(x: Float, mask: Bool, value: Scalar) => x.fill(mask, value);
        fn float_mask_where(x: Float, mask: Bool, other: Float) => x.replace_where(mask, other);

        fn float_sum(x: Float) => Sum.of([x]);
        fn float_sum_dim(x: Float, dim: usize) => x.sum_dim(dim);
        fn float_mean(x: Float) => Mean.of([x]);
        fn float_mean_dim(x: Float, dim: usize) => x.mean_dim(dim);
        fn float_prod(x: Float) => Prod.of([x]);
        fn float_prod_dim(x: Float, dim: usize) => ProdDim(dim).of([x]);
        fn float_cumsum(x: Float, dim: usize) => CumSum(dim).of([x]);
        fn float_cumprod(x: Float, dim: usize) => CumProd(dim).of([x]);
        fn float_cummax(x: Float, dim: usize) => CumMax(dim).of([x]);
        fn float_cummin(x: Float, dim: usize) => CumMin(dim).of([x]);
        fn float_max(x: Float) => Max.of([x]);
        fn float_min(x: Float) => Min.of([x]);
        fn float_max_abs(x: Float) => MaxAbs.of([x]);
        fn float_max_abs_dim(x: Float, dim: usize) => MaxAbsDim(dim).of([x]);
        fn float_topk(x: Float, dim: usize, k: usize) => Self::values(TopK { dim, k }.all_of([x]));

        fn float_expand(x: Float, shape: Shape) => Expand(shape.as_slice().into()).of([x]);
        fn float_flip(x: Float, axes: {&[usize]}) => Flip(axes.into()).of([x]);
        fn float_repeat_dim(x: Float, dim: usize, times: usize) => RepeatDim { dim, times }.of([x]);
        fn float_unfold(x: Float, dim: usize, size: usize, step: usize) => Unfold { dim, size, step }.of([x]);
        fn float_slice(x: Float, slices: Slices) => Slice(convert::spans(slices, &x.shape())).of([x]);
        fn float_slice_assign(x: Float, slices: Slices, values: Float) =>
            SliceAssign(convert::spans(slices, &x.shape())).of([x, values]);
        fn float_cast(x: Float, dtype: FloatDType) => Cast(convert::our_dtype(dtype.into())).of([x]);

        fn float_gather(dim: usize, x: Float, indices: Int) => x.gather(dim, indices);
        fn float_select(x: Float, dim: usize, indices: Int) => Select { dim }.of([x, indices]);
        fn float_gather_nd(x: Float, indices: Int) => GatherNd.of([x, indices]);
        fn float_scatter_nd(x: Float, indices: Int, values: Float, update: IndexingUpdateOp) =>
            scatter_nd(update).of([x, indices, values]);
        fn float_grid_sample_2d(image: Float, grid: Float, options: GridSampleOptions) =>
            grid_sample(options, &image.shape()).of([image, grid]);
    }

    picking! {
        fn float_max_dim(x: Float, dim: usize) => x.max_dim(dim);
        fn float_min_dim(x: Float, dim: usize) => Self::values(MinDim(dim).all_of([x]));
        fn float_sort(x: Float, dim: usize, descending: bool) => Self::values(Sort { dim, descending }.all_of([x]));
    }

    views! {
        fn float_reshape(x: Float, shape: Shape) => Reshape(shape.as_slice().into()).of([x]);
        fn float_transpose(x: Float) => x.transposed();
        fn float_swap_dims(x: Float, a: usize, b: usize) => SwapDims(a, b).of([x]);
        fn float_permute(x: Float, axes: {&[usize]}) => Permute(axes.into()).of([x]);
    }

    fn float_max_dim_with_indices(
        x: Own<Self>,
        dim: usize,
        dtype: IntDType,
    ) -> (Own<Self>, IntTensor<Self>) {
        Self::picked(MaxDim(dim).all_of([Self::live(x)]), dtype)
    }

    fn float_min_dim_with_indices(
        x: Own<Self>,
        dim: usize,
        dtype: IntDType,
    ) -> (Own<Self>, IntTensor<Self>) {
        Self::picked(MinDim(dim).all_of([Self::live(x)]), dtype)
    }

    fn float_sort_with_indices(
        x: Own<Self>,
        dim: usize,
        descending: bool,
        dtype: IntDType,
    ) -> (Own<Self>, IntTensor<Self>) {
        Self::picked(Sort { dim, descending }.all_of([Self::live(x)]), dtype)
    }

    only_in_0_21! {
        recorded! {
            fn float_scatter_add(dim: usize, x: Float, indices: Int, values: Float) =>
                x.scatter_add(dim, indices, values);
            fn float_select_add(x: Float, dim: usize, indices: Int, values: Float) =>
                SelectAdd { dim }.of([x, indices, values]);
        }
    }
}}
pub(crate) use float_formulas;

decorate! { FloatTensorOps {
    float_formulas! {}

    forwarded! {
        fn float_from_data(data: TensorData, device: Device) -> Float;
        fn float_empty(shape: Shape, device: Device, dtype: FloatDType) -> Float;
        fn float_zeros(shape: Shape, device: Device, dtype: FloatDType) -> Float;
        fn float_ones(shape: Shape, device: Device, dtype: FloatDType) -> Float;
        fn float_into_data(x: Float) -> Data;
        fn float_into_int(x: Float, dtype: IntDType) -> Int;
        fn float_argmax(x: Float, dim: usize, dtype: IntDType) -> Int;
        fn float_argmin(x: Float, dim: usize, dtype: IntDType) -> Int;
        fn float_argsort(x: Float, dim: usize, descending: bool, dtype: IntDType) -> Int;
    }

    mapped! {
        fn float_greater(a: Float, b: Float, dtype: BoolDType) -> Bool;
        fn float_greater_elem(x: Float, c: Scalar, dtype: BoolDType) -> Bool;
        fn float_greater_equal(a: Float, b: Float, dtype: BoolDType) -> Bool;
        fn float_greater_equal_elem(x: Float, c: Scalar, dtype: BoolDType) -> Bool;
        fn float_lower(a: Float, b: Float, dtype: BoolDType) -> Bool;
        fn float_lower_elem(x: Float, c: Scalar, dtype: BoolDType) -> Bool;
        fn float_lower_equal(a: Float, b: Float, dtype: BoolDType) -> Bool;
        fn float_lower_equal_elem(x: Float, c: Scalar, dtype: BoolDType) -> Bool;
        fn float_equal(a: Float, b: Float, dtype: BoolDType) -> Bool => compare::equal::<B>;
        fn float_equal_elem(x: Float, c: Scalar, dtype: BoolDType) -> Bool => compare::equal_elem::<B>;
        fn float_not_equal(a: Float, b: Float, dtype: BoolDType) -> Bool => compare::not_equal::<B>;
        fn float_not_equal_elem(x: Float, c: Scalar, dtype: BoolDType) -> Bool => compare::not_equal_elem::<B>;
        fn float_is_nan(x: Float, dtype: BoolDType) -> Bool => compare::is_nan::<B>;
        fn float_is_inf(x: Float, dtype: BoolDType) -> Bool => compare::is_inf::<B>;
    }

    cured! {
        fn float_any(x: Float, dtype: BoolDType) -> Bool => compare::any::<B>;
        fn float_any_dim(x: Float, dim: usize, dtype: BoolDType) -> Bool => compare::any_dim::<B>;
        fn float_all(x: Float, dtype: BoolDType) -> Bool => compare::all::<B>;
        fn float_all_dim(x: Float, dim: usize, dtype: BoolDType) -> Bool => compare::all_dim::<B>;
    }

    fn float_full(shape: Shape, value: Scalar, device: &B::Device, dtype: FloatDType) -> Own<Self> {
        let mark = if value.elem::<f64>().is_finite() { Mark::Plain } else { Mark::Unbounded };
        Self::marked(B::float_full(shape, convert::saturated(value.elem(), dtype.into()), device, dtype), mark)
    }

    fn float_argtopk(x: Own<Self>, dim: usize, k: usize, dtype: IntDType) -> IntTensor<B> {
        Self::picked(TopK { dim, k }.all_of([Self::live(Self::lift(x.primitive))]), dtype).1
    }

    fn float_random(
        shape: Shape,
        distribution: Distribution,
        device: &B::Device,
        dtype: FloatDType,
    ) -> Own<Self> {
        let mark = if matches!(distribution, Distribution::Bernoulli(_)) { Mark::Binary } else { Mark::Plain };
        Self::marked(B::float_random(shape, distribution, device, dtype), mark)
    }

    fn float_cat(mut parts: Vec<Own<Self>>, dim: usize) -> Own<Self> {
        autocast!(float_cat, Vec::from_iter(parts.iter_mut().map(Some)));
        Self::tensor(Cat { dim }.of(parts.into_iter().map(Self::live).collect()))
    }

    fn float_to_device(x: Own<Self>, device: &B::Device) -> Own<Self> {
        if !x.is_tracked() {
            return Self::lift(crate::kernels::transfer::float_to_device::<B>(x.primitive, device));
        }
        let transfer = ToDevice { from: Arc::new(device_of::<B>(&x.primitive)), to: Arc::new(device.clone()) };
        Self::tensor(transfer.of([Self::live(x)]))
    }

    fn float_detach(x: Own<Self>) -> Own<Self> {
        Self::detach(x)
    }

    fn float_set_require_grad(x: Own<Self>, require_grad: bool) -> Own<Self> {
        Self::set_require_grad(x, require_grad)
    }

    fn float_is_require_grad(x: &Own<Self>) -> bool {
        Self::is_require_grad(x)
    }

    only_in_0_21! {
        forwarded! {
            fn float_device(x: FloatRef) -> {B::Device};
        }
    }
}}

pub(crate) fn scatter_nd(update: IndexingUpdateOp) -> ScatterNd {
    ScatterNd(match update {
        IndexingUpdateOp::Assign => Update::Assign,
        IndexingUpdateOp::Add => Update::Add,
        IndexingUpdateOp::Mul => Update::Mul,
        IndexingUpdateOp::Min => Update::Min,
        IndexingUpdateOp::Max => Update::Max,
    })
}

pub(crate) fn grid_sample(options: GridSampleOptions, image: &[usize]) -> GridSample {
    let nearest = match options.mode {
        InterpolateMode::Nearest => true,
        InterpolateMode::Bilinear => false,
        mode => panic!(
            "grid_sample_2d: the mode {mode:?} cannot be differentiated (image shape {image:?}). Use Bilinear or \
             Nearest, or sample untracked tensors"
        ),
    };
    let outside = match options.padding_mode {
        GridSamplePaddingMode::Zeros => Outside::Zeros,
        GridSamplePaddingMode::Border => Outside::Border,
        GridSamplePaddingMode::Reflection => Outside::Reflection,
    };
    GridSample { nearest, outside, align_corners: options.align_corners }
}
