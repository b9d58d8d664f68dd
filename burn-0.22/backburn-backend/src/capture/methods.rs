//! Burn's traits for [`Trace`]. Most methods are the ops that they are on any decorator.
//!
//! Those that a decorator forwards are written down here. Burn's defaults stay where they are made of other methods and
//! read no data.

use backburn_core::meta::Meta;
use backburn_core::program::{Number, Symbol};
use burn_backend::ExecutionError;
use burn_capture::CaptureDevice;

use super::trace::{Trace, TracedTensor, Writer, like, uncalled};
use crate::backend::ops::prelude::*;
use crate::runtime::convert::{our_dtype, our_update};
use crate::runtime::literals;

/// The ways in and out, which are the same for each kind but for their names.
macro_rules! ends {
    (
        $kind:ident, $dtype:ident: $from_data:ident $into_data:ident $to_device:ident $empty:ident
        $zeros:ident $ones:ident
    ) => {
        methods! {
            fn $from_data(data: TensorData, device: {&CaptureDevice}) -> $kind =>
                Writer::source(literals::source_of(&data), device, our_dtype(data.dtype()));
            fn $to_device(x: $kind, device: {&CaptureDevice}) -> $kind => Writer::moved(x, device);
            fn $empty(shape: Shape, device: {&CaptureDevice}, dtype: $dtype) -> $kind =>
                Writer::full(like(&shape, dtype), Number::Whole(0), device);
            fn $zeros(shape: Shape, device: {&CaptureDevice}, dtype: $dtype) -> $kind =>
                Writer::full(like(&shape, dtype), Number::Whole(0), device);
            fn $ones(shape: Shape, device: {&CaptureDevice}, dtype: $dtype) -> $kind =>
                Writer::full(like(&shape, dtype), Number::Whole(1), device);
        }

        uncalled! {
            async [$into_data](TracedTensor) -> Result<TensorData, ExecutionError>;
        }
    };
}

impl FloatTensorOps<Self> for Trace {
    op_methods!(FloatTensorOps);
    ends!(
        Float, FloatDType:
        float_from_data float_into_data float_to_device float_empty float_zeros float_ones
    );

    methods! {
        fn float_full(shape: Shape, value: Scalar, device: {&CaptureDevice}, dtype: FloatDType) =>
            Writer::full(like(&shape, dtype), number(value), device);
        fn float_random(shape: Shape, distribution: Distribution, device: {&CaptureDevice}, dtype: FloatDType) =>
            random(like(&shape, dtype), distribution, device);
        fn float_into_int(x: Float, dtype: IntDType) -> Int => Writer::ints(x.to_index(), our_dtype(dtype.into()));

        fn float_hypot(a: Float, b: Float) => formulas::hypot(a.clone(), b.clone(), formulas::length(a, b));
        fn float_scatter(dim: usize, x: Float, indices: Int, values: Float, update: IndexingUpdateOp) =>
            scatter(update, dim, [x, indices, values]);
        fn float_select_assign(x: Float, dim: usize, indices: Int, values: Float, update: IndexingUpdateOp) =>
            select_assign(update, dim, [x, indices, values]);

        fn float_max_dim(x: Float, dim: usize) => x.max_dim(dim);
        fn float_min_dim(x: Float, dim: usize) => values(MinDim(dim).all_of([x]));
        fn float_sort(x: Float, dim: usize, descending: bool) => values(Sort { dim, descending }.all_of([x]));
        fn float_argmax(x: Float, dim: usize, dtype: IntDType) -> Int =>
            Writer::ints(positions(MaxDim(dim).all_of([x])), our_dtype(dtype.into()));
        fn float_argmin(x: Float, dim: usize, dtype: IntDType) -> Int =>
            Writer::ints(positions(MinDim(dim).all_of([x])), our_dtype(dtype.into()));
        fn float_argtopk(x: Float, dim: usize, k: usize, dtype: IntDType) -> Int =>
            Writer::ints(positions(TopK { dim, k }.all_of([x])), our_dtype(dtype.into()));
        fn float_argsort(x: Float, dim: usize, descending: bool, dtype: IntDType) -> Int =>
            Writer::ints(positions(Sort { dim, descending }.all_of([x])), our_dtype(dtype.into()));

        fn float_any(x: Float, _dtype: BoolDType) -> Mask => Writer::any(x, None);
        fn float_all(x: Float, _dtype: BoolDType) -> Mask => Writer::all(x, None);
        fn float_any_dim(x: Float, dim: usize, _dtype: BoolDType) -> Mask => Writer::any(x, Some(dim));
        fn float_all_dim(x: Float, dim: usize, _dtype: BoolDType) -> Mask => Writer::all(x, Some(dim));
    }
}

impl ActivationOps<Self> for Trace {
    op_methods!(ActivationOps);
}

impl ModuleOps<Self> for Trace {
    op_methods!(ModuleOps);

    methods! {
        fn max_pool1d(x: Float, kernel: usize, stride: usize, padding: usize, dilation: usize, ceil_mode: bool) =>
            values(geometry::max_pool([[kernel], [stride], [padding], [dilation]], ceil_mode).all_of([x]));
        fn max_pool2d(x: Float, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair, ceil_mode: bool) =>
            values(geometry::max_pool([kernel, stride, padding, dilation], ceil_mode).all_of([x]));
    }
}

impl IntTensorOps<Self> for Trace {
    op_methods!(IntTensorOps);
    ends!(Int, IntDType: int_from_data int_into_data int_to_device int_empty int_zeros int_ones);

    methods! {
        fn int_full(shape: Shape, value: Scalar, device: {&CaptureDevice}, dtype: IntDType) -> Int =>
            Writer::full(like(&shape, dtype), number(value), device);
        fn int_random(shape: Shape, distribution: Distribution, device: {&CaptureDevice}, dtype: IntDType) -> Int =>
            random(like(&shape, dtype), distribution, device);
        fn int_into_float(x: Int, dtype: FloatDType) => x.to_float(our_dtype(dtype.into()));
        fn int_cast(x: Int, dtype: IntDType) -> Int => Writer::cast(x, our_dtype(dtype.into()));
        fn int_mask_fill(x: Int, mask: Mask, value: Scalar) -> Int =>
            x.clone().replace_where(mask, Writer::scalar(&x, number(value)));

        fn int_scatter(dim: usize, x: Int, indices: Int, values: Int, update: IndexingUpdateOp) -> Int =>
            scatter(update, dim, [x, indices, values]);
        fn int_select_assign(x: Int, dim: usize, indices: Int, values: Int, update: IndexingUpdateOp) -> Int =>
            select_assign(update, dim, [x, indices, values]);

        fn int_add_scalar(x: Int, c: Scalar) -> Int => Writer::with_scalar(Add, x, number(c));
        fn int_sub_scalar(x: Int, c: Scalar) -> Int => Writer::with_scalar(Sub, x, number(c));
        fn int_mul_scalar(x: Int, c: Scalar) -> Int => Writer::with_scalar(Mul, x, number(c));
        fn int_div_scalar(x: Int, c: Scalar) -> Int => Writer::with_scalar(Div, x, number(c));
        fn int_remainder_scalar(x: Int, c: Scalar) -> Int => Writer::with_scalar(Remainder, x, number(c));
        fn int_powi_scalar(x: Int, c: Scalar) -> Int => Writer::with_scalar(PowInt, x, number(c));
        fn bitwise_and_scalar(x: Int, c: Scalar) -> Int => Writer::with_scalar(Bitwise(Bits::And), x, number(c));
        fn bitwise_or_scalar(x: Int, c: Scalar) -> Int => Writer::with_scalar(Bitwise(Bits::Or), x, number(c));
        fn bitwise_xor_scalar(x: Int, c: Scalar) -> Int => Writer::with_scalar(Bitwise(Bits::Xor), x, number(c));
        fn bitwise_left_shift_scalar(x: Int, c: Scalar) -> Int =>
            Writer::with_scalar(Bitwise(Bits::ShiftLeft), x, number(c));
        fn bitwise_right_shift_scalar(x: Int, c: Scalar) -> Int =>
            Writer::with_scalar(Bitwise(Bits::ShiftRight), x, number(c));
        fn int_equal_elem(x: Int, c: Scalar, _dtype: BoolDType) -> Mask =>
            Writer::with_scalar(Relate(Relation::Equal), x, number(c));
        fn int_lower_elem(x: Int, c: Scalar, _dtype: BoolDType) -> Mask =>
            Writer::with_scalar(Relate(Relation::Below), x, number(c));
        fn int_lower_equal_elem(x: Int, c: Scalar, _dtype: BoolDType) -> Mask =>
            Writer::with_scalar(Relate(Relation::AtMost), x, number(c));
        fn int_greater_elem(x: Int, c: Scalar, _dtype: BoolDType) -> Mask =>
            Writer::with_scalar(Relate(Relation::Above), x, number(c));
        fn int_greater_equal_elem(x: Int, c: Scalar, _dtype: BoolDType) -> Mask =>
            Writer::with_scalar(Relate(Relation::AtLeast), x, number(c));

        fn int_argmax(x: Int, dim: usize) -> Int => positions(MaxDim(dim).all_of([x]));
        fn int_argmin(x: Int, dim: usize) -> Int => positions(MinDim(dim).all_of([x]));
        fn int_sort(x: Int, dim: usize, descending: bool) -> Int => values(Sort { dim, descending }.all_of([x]));
        fn int_argsort(x: Int, dim: usize, descending: bool) -> Int => positions(Sort { dim, descending }.all_of([x]));
        fn int_all(x: Int, _dtype: BoolDType) -> Mask => Writer::all(x, None);
        fn int_all_dim(x: Int, dim: usize, _dtype: BoolDType) -> Mask => Writer::all(x, Some(dim));
    }
}

impl BoolTensorOps<Self> for Trace {
    op_methods!(BoolTensorOps);
    ends!(Mask, BoolDType: bool_from_data bool_into_data bool_to_device bool_empty bool_zeros bool_ones);

    methods! {
        fn bool_into_int(x: Mask, dtype: IntDType) -> Int => Writer::cast(x, our_dtype(dtype.into()));
        fn bool_into_float(x: Mask, dtype: FloatDType) =>
            ToInts(None).of([x]).to_float(our_dtype(dtype.into()));
        fn bool_all(x: Mask) -> Mask => Writer::all(x, None);
        fn bool_all_dim(x: Mask, dim: usize) -> Mask => Writer::all(x, Some(dim));
    }
}

fn scatter(update: IndexingUpdateOp, dim: usize, [x, indices, values]: [Symbol; 3]) -> Symbol {
    match our_update(update) {
        Update::Add => x.scatter_add(dim, indices, values),
        update => formulas::scatter_to_places(update, [x, values], |all| all.gather(dim, indices.clone())),
    }
}

fn select_assign(update: IndexingUpdateOp, dim: usize, [x, indices, values]: [Symbol; 3]) -> Symbol {
    match our_update(update) {
        Update::Add => SelectAdd { dim }.of([x, indices, values]),
        update => formulas::scatter_to_places(update, [x, values], |all| all.select(dim, indices.clone())),
    }
}

/// The largest unsigned integers wrap, as they do again when they are cast back.
fn number(scalar: Scalar) -> Number {
    match scalar {
        Scalar::Float(value) => Number::Real(value),
        Scalar::UInt(value) => Number::Whole(value as i64),
        other => Number::Whole(other.elem()),
    }
}

fn random(like: Meta, distribution: Distribution, device: &CaptureDevice) -> Symbol {
    let law: (_, &[f64]) = match distribution {
        Distribution::Default => (Law::Standard, &[]),
        Distribution::Bernoulli(probability) => (Law::Bernoulli, &[probability]),
        Distribution::Uniform(low, high) => (Law::Uniform, &[low, high]),
        Distribution::Normal(mean, deviation) => (Law::Normal, &[mean, deviation]),
    };
    Writer::random(like, law, device)
}
