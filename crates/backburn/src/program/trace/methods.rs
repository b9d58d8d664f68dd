//! Burn's traits for [`Trace`]. Most methods are the ops that they are on any decorator.
//!
//! Those that a decorator forwards are written down here. Burn's defaults stay where they are made of other methods and
//! read no data. Those of `all` compare a count with a length, which a replay on a new shape would not know.

use core::ops::Range;

use backburn_core::meta::Meta;
use backburn_core::program::{Number, Symbol};
use burn_backend::{DType, ExecutionError};

use super::tensor::Writer;
use super::{Trace, TracedTensor};
use crate::backend::ops::prelude::*;
use crate::program::literals;
use crate::runtime::convert::our_dtype;

/// The ways in and out, which are the same for each kind but for their names.
macro_rules! ends {
    (
        $kind:ident, $dtype:ident: $from_data:ident $into_data:ident $device:ident $to_device:ident $empty:ident
        $zeros:ident $ones:ident
    ) => {
        methods! {
            fn $from_data(data: TensorData, device: {&B::Device}) -> $kind =>
                Writer::<B>::source(literals::source_of(&data), device, our_dtype(data.dtype));
            fn $to_device(x: $kind, device: {&B::Device}) -> $kind => Writer::<B>::moved(x, device);
            fn $empty(shape: Shape, device: {&B::Device}, dtype: $dtype) -> $kind =>
                Writer::<B>::full(like(&shape, dtype), Number::Whole(0), device);
            fn $zeros(shape: Shape, device: {&B::Device}, dtype: $dtype) -> $kind =>
                Writer::<B>::full(like(&shape, dtype), Number::Whole(0), device);
            fn $ones(shape: Shape, device: {&B::Device}, dtype: $dtype) -> $kind =>
                Writer::<B>::full(like(&shape, dtype), Number::Whole(1), device);
        }

        fn $into_data(x: TracedTensor) -> impl Future<Output = Result<TensorData, ExecutionError>> + Send {
            Self::data(x)
        }

        fn $device(x: &TracedTensor) -> B::Device {
            Writer::<B>::device_of(&x.symbol)
        }
    };
}

impl<B: Backend> FloatTensorOps<Self> for Trace<B> {
    op_methods!(FloatTensorOps);
    ends!(
        Float, FloatDType:
        float_from_data float_into_data float_device float_to_device float_empty float_zeros float_ones
    );

    methods! {
        fn float_full(shape: Shape, value: Scalar, device: {&B::Device}, dtype: FloatDType) =>
            Writer::<B>::full(like(&shape, dtype), number(value), device);
        fn float_random(shape: Shape, distribution: Distribution, device: {&B::Device}, dtype: FloatDType) =>
            random::<B>(like(&shape, dtype), distribution, device);
        fn float_detach(x: Float) -> TracedTensor => TracedTensor::float(StopGradient.of([x]));
        fn float_set_require_grad(x: Float, require_grad: bool) -> TracedTensor =>
            TracedTensor::float(if require_grad { x } else { StopGradient.of([x]) });
        fn float_into_int(x: Float, dtype: IntDType) -> Int => Writer::<B>::ints(x.to_index(), our_dtype(dtype.into()));

        fn float_max_dim(x: Float, dim: usize) => x.max_dim(dim);
        fn float_min_dim(x: Float, dim: usize) => values(MinDim(dim).all_of([x]));
        fn float_sort(x: Float, dim: usize, descending: bool) => values(Sort { dim, descending }.all_of([x]));
        fn float_argmax(x: Float, dim: usize, dtype: IntDType) -> Int =>
            Writer::<B>::ints(positions(MaxDim(dim).all_of([x])), our_dtype(dtype.into()));
        fn float_argmin(x: Float, dim: usize, dtype: IntDType) -> Int =>
            Writer::<B>::ints(positions(MinDim(dim).all_of([x])), our_dtype(dtype.into()));
        fn float_argtopk(x: Float, dim: usize, k: usize, dtype: IntDType) -> Int =>
            Writer::<B>::ints(positions(TopK { dim, k }.all_of([x])), our_dtype(dtype.into()));
        fn float_argsort(x: Float, dim: usize, descending: bool, dtype: IntDType) -> Int =>
            Writer::<B>::ints(positions(Sort { dim, descending }.all_of([x])), our_dtype(dtype.into()));

        fn float_any(x: Float, _dtype: BoolDType) -> Mask => Writer::<B>::any(x, None);
        fn float_all(x: Float, _dtype: BoolDType) -> Mask => Writer::<B>::all(x, None);
        fn float_any_dim(x: Float, dim: usize, _dtype: BoolDType) -> Mask => Writer::<B>::any(x, Some(dim));
        fn float_all_dim(x: Float, dim: usize, _dtype: BoolDType) -> Mask => Writer::<B>::all(x, Some(dim));
    }
}

impl<B: Backend> ActivationOps<Self> for Trace<B> {
    op_methods!(ActivationOps);
}

impl<B: Backend> ModuleOps<Self> for Trace<B> {
    op_methods!(ModuleOps);

    methods! {
        fn max_pool1d(x: Float, kernel: usize, stride: usize, padding: usize, dilation: usize, ceil_mode: bool) =>
            values(geometry::max_pool([[kernel], [stride], [padding], [dilation]], ceil_mode).all_of([x]));
        fn max_pool2d(x: Float, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair, ceil_mode: bool) =>
            values(geometry::max_pool([kernel, stride, padding, dilation], ceil_mode).all_of([x]));
    }
}

impl<B: Backend> IntTensorOps<Self> for Trace<B> {
    op_methods!(IntTensorOps);
    ends!(Int, IntDType: int_from_data int_into_data int_device int_to_device int_empty int_zeros int_ones);

    methods! {
        fn int_full(shape: Shape, value: Scalar, device: {&B::Device}, dtype: IntDType) -> Int =>
            Writer::<B>::full(like(&shape, dtype), number(value), device);
        fn int_random(shape: Shape, distribution: Distribution, device: {&B::Device}, dtype: IntDType) -> Int =>
            random::<B>(like(&shape, dtype), distribution, device);
        fn int_arange_step(range: {Range<i64>}, step: usize, device: {&B::Device}, dtype: IntDType) -> Int =>
            Writer::<B>::arange(range, step, device, our_dtype(dtype.into()));
        fn int_into_float(x: Int, dtype: FloatDType) => x.to_float(our_dtype(dtype.into()));
        fn int_cast(x: Int, dtype: IntDType) -> Int => Writer::<B>::cast(x, our_dtype(dtype.into()));
        fn int_mask_fill(x: Int, mask: Mask, value: Scalar) -> Int =>
            x.clone().replace_where(mask, Writer::<B>::scalar(&x, number(value)));

        fn int_add_scalar(x: Int, c: Scalar) -> Int => Writer::<B>::with_scalar(Add, x, number(c));
        fn int_sub_scalar(x: Int, c: Scalar) -> Int => Writer::<B>::with_scalar(Sub, x, number(c));
        fn int_mul_scalar(x: Int, c: Scalar) -> Int => Writer::<B>::with_scalar(Mul, x, number(c));
        fn int_div_scalar(x: Int, c: Scalar) -> Int => Writer::<B>::with_scalar(Div, x, number(c));
        fn int_remainder_scalar(x: Int, c: Scalar) -> Int => Writer::<B>::with_scalar(Remainder, x, number(c));
        fn int_powi_scalar(x: Int, c: Scalar) -> Int => Writer::<B>::with_scalar(PowInt, x, number(c));
        fn bitwise_and_scalar(x: Int, c: Scalar) -> Int => Writer::<B>::with_scalar(Bitwise(Bits::And), x, number(c));
        fn bitwise_or_scalar(x: Int, c: Scalar) -> Int => Writer::<B>::with_scalar(Bitwise(Bits::Or), x, number(c));
        fn bitwise_xor_scalar(x: Int, c: Scalar) -> Int => Writer::<B>::with_scalar(Bitwise(Bits::Xor), x, number(c));
        fn bitwise_left_shift_scalar(x: Int, c: Scalar) -> Int =>
            Writer::<B>::with_scalar(Bitwise(Bits::ShiftLeft), x, number(c));
        fn bitwise_right_shift_scalar(x: Int, c: Scalar) -> Int =>
            Writer::<B>::with_scalar(Bitwise(Bits::ShiftRight), x, number(c));
        fn int_equal_elem(x: Int, c: Scalar, _dtype: BoolDType) -> Mask =>
            Writer::<B>::with_scalar(Relate(Relation::Equal), x, number(c));
        fn int_lower_elem(x: Int, c: Scalar, _dtype: BoolDType) -> Mask =>
            Writer::<B>::with_scalar(Relate(Relation::Below), x, number(c));
        fn int_lower_equal_elem(x: Int, c: Scalar, _dtype: BoolDType) -> Mask =>
            Writer::<B>::with_scalar(Relate(Relation::AtMost), x, number(c));
        fn int_greater_elem(x: Int, c: Scalar, _dtype: BoolDType) -> Mask =>
            Writer::<B>::with_scalar(Relate(Relation::Above), x, number(c));
        fn int_greater_equal_elem(x: Int, c: Scalar, _dtype: BoolDType) -> Mask =>
            Writer::<B>::with_scalar(Relate(Relation::AtLeast), x, number(c));

        fn int_argmax(x: Int, dim: usize) -> Int => positions(MaxDim(dim).all_of([x]));
        fn int_argmin(x: Int, dim: usize) -> Int => positions(MinDim(dim).all_of([x]));
        fn int_sort(x: Int, dim: usize, descending: bool) -> Int => values(Sort { dim, descending }.all_of([x]));
        fn int_argsort(x: Int, dim: usize, descending: bool) -> Int => positions(Sort { dim, descending }.all_of([x]));
        fn int_all(x: Int, _dtype: BoolDType) -> Mask => Writer::<B>::all(x, None);
        fn int_all_dim(x: Int, dim: usize, _dtype: BoolDType) -> Mask => Writer::<B>::all(x, Some(dim));
    }
}

impl<B: Backend> BoolTensorOps<Self> for Trace<B> {
    op_methods!(BoolTensorOps);
    ends!(Mask, BoolDType: bool_from_data bool_into_data bool_device bool_to_device bool_empty bool_zeros bool_ones);

    methods! {
        fn bool_into_int(x: Mask, dtype: IntDType) -> Int => Writer::<B>::cast(x, our_dtype(dtype.into()));
        fn bool_into_float(x: Mask, dtype: FloatDType) =>
            ToInts(None).of([x]).to_float(our_dtype(dtype.into()));
        fn bool_all(x: Mask) -> Mask => Writer::<B>::all(x, None);
        fn bool_all_dim(x: Mask, dim: usize) -> Mask => Writer::<B>::all(x, Some(dim));
    }
}

/// The meta of a tensor of this shape and type.
pub(super) fn like(shape: &[usize], dtype: impl Into<DType>) -> Meta {
    Meta { shape: shape.into(), dtype: our_dtype(dtype.into()) }
}

/// The largest unsigned integers wrap, as they do again when they are cast back.
fn number(scalar: Scalar) -> Number {
    match scalar {
        Scalar::Float(value) => Number::Real(value),
        Scalar::UInt(value) => Number::Whole(value as i64),
        other => Number::Whole(other.elem()),
    }
}

fn random<B: Backend>(like: Meta, distribution: Distribution, device: &B::Device) -> Symbol {
    let law: (_, &[f64]) = match distribution {
        Distribution::Default => (Law::Standard, &[]),
        Distribution::Bernoulli(probability) => (Law::Bernoulli, &[probability]),
        Distribution::Uniform(low, high) => (Law::Uniform, &[low, high]),
        Distribution::Normal(mean, deviation) => (Law::Normal, &[mean, deviation]),
    };
    Writer::<B>::random(like, law, device)
}
