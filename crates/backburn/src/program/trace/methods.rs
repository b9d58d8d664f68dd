//! Burn's traits for [`Trace`]. Most methods are the ops that they are on any decorator.
//!
//! Those that a decorator forwards are written down here. Burn's defaults stay where they are made of other methods and
//! read no data. Those of `all` compare a count with a length, which a replay on a new shape would not know.

use core::ops::Range;

use backburn_core::program::Symbol;
use burn_backend::ExecutionError;

use super::{Trace, TracedTensor};
use crate::backend::ops::prelude::*;

/// The ways in and out, which are the same for each kind but for their names.
macro_rules! ends {
    (
        $kind:ident, $dtype:ident: $from_data:ident $into_data:ident $device:ident $to_device:ident $empty:ident
        $zeros:ident $ones:ident
    ) => {
        methods! {
            fn $from_data(data: TensorData, device: {&B::Device}) -> $kind => Self::constant(data, device);
            fn $to_device(x: $kind, device: {&B::Device}) -> $kind => Self::moved(x, device);
            fn $empty(shape: Shape, device: {&B::Device}, dtype: $dtype) -> $kind =>
                Self::full(shape, 0.into(), device, dtype);
            fn $zeros(shape: Shape, device: {&B::Device}, dtype: $dtype) -> $kind =>
                Self::full(shape, 0.into(), device, dtype);
            fn $ones(shape: Shape, device: {&B::Device}, dtype: $dtype) -> $kind =>
                Self::full(shape, 1.into(), device, dtype);
        }

        fn $into_data(x: TracedTensor) -> impl Future<Output = Result<TensorData, ExecutionError>> + Send {
            Self::data(x)
        }

        fn $device(x: &TracedTensor) -> B::Device {
            Self::device_of(&x.symbol)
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
            Self::full(shape, value, device, dtype);
        fn float_random(shape: Shape, distribution: Distribution, device: {&B::Device}, dtype: FloatDType) =>
            Self::random(shape, distribution, device, dtype);
        fn float_detach(x: Float) -> TracedTensor => TracedTensor::float(StopGradient.of([x]));
        fn float_set_require_grad(x: Float, require_grad: bool) -> TracedTensor =>
            TracedTensor::float(if require_grad { x } else { StopGradient.of([x]) });
        fn float_into_int(x: Float, dtype: IntDType) -> Int => Self::ints(x.to_index(), dtype);

        fn float_max_dim(x: Float, dim: usize) => x.max_dim(dim);
        fn float_min_dim(x: Float, dim: usize) => values(MinDim(dim).all_of([x]));
        fn float_sort(x: Float, dim: usize, descending: bool) => values(Sort { dim, descending }.all_of([x]));
        fn float_argmax(x: Float, dim: usize, dtype: IntDType) -> Int =>
            Self::ints(positions(MaxDim(dim).all_of([x])), dtype);
        fn float_argmin(x: Float, dim: usize, dtype: IntDType) -> Int =>
            Self::ints(positions(MinDim(dim).all_of([x])), dtype);
        fn float_argtopk(x: Float, dim: usize, k: usize, dtype: IntDType) -> Int =>
            Self::ints(positions(TopK { dim, k }.all_of([x])), dtype);
        fn float_argsort(x: Float, dim: usize, descending: bool, dtype: IntDType) -> Int =>
            Self::ints(positions(Sort { dim, descending }.all_of([x])), dtype);

        fn float_any(x: Float, _dtype: BoolDType) -> Mask => any(!x.equals(0.0), None);
        fn float_all(x: Float, _dtype: BoolDType) -> Mask => !any(x.equals(0.0), None);
        fn float_any_dim(x: Float, dim: usize, _dtype: BoolDType) -> Mask => any(!x.equals(0.0), Some(dim));
        fn float_all_dim(x: Float, dim: usize, _dtype: BoolDType) -> Mask => !any(x.equals(0.0), Some(dim));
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
            Self::full(shape, value, device, dtype);
        fn int_random(shape: Shape, distribution: Distribution, device: {&B::Device}, dtype: IntDType) -> Int =>
            Self::random(shape, distribution, device, dtype);
        fn int_arange_step(range: {Range<i64>}, step: usize, device: {&B::Device}, dtype: IntDType) -> Int => {
            let counts = Self::source(Arange { len: range.clone().step_by(step).count() }, device, dtype.into());
            let steps = if step == 1 { counts } else { Self::with_scalar(Mul, counts, (step as i64).into()) };
            if range.start == 0 { steps } else { Self::with_scalar(Add, steps, range.start.into()) }
        };
        fn int_into_float(x: Int, dtype: FloatDType) => x.to_float(convert::our_dtype(dtype.into()));
        fn int_cast(x: Int, dtype: IntDType) -> Int => Self::cast(x, dtype);
        fn int_mask_fill(x: Int, mask: Mask, value: Scalar) -> Int =>
            x.clone().replace_where(mask, Self::scalar(&x, value));

        fn int_add_scalar(x: Int, c: Scalar) -> Int => Self::with_scalar(Add, x, c);
        fn int_sub_scalar(x: Int, c: Scalar) -> Int => Self::with_scalar(Sub, x, c);
        fn int_mul_scalar(x: Int, c: Scalar) -> Int => Self::with_scalar(Mul, x, c);
        fn int_div_scalar(x: Int, c: Scalar) -> Int => Self::with_scalar(Div, x, c);
        fn int_remainder_scalar(x: Int, c: Scalar) -> Int => Self::with_scalar(Remainder, x, c);
        fn int_powi_scalar(x: Int, c: Scalar) -> Int => Self::with_scalar(PowInt, x, c);
        fn bitwise_and_scalar(x: Int, c: Scalar) -> Int => Self::with_scalar(Bitwise(Bits::And), x, c);
        fn bitwise_or_scalar(x: Int, c: Scalar) -> Int => Self::with_scalar(Bitwise(Bits::Or), x, c);
        fn bitwise_xor_scalar(x: Int, c: Scalar) -> Int => Self::with_scalar(Bitwise(Bits::Xor), x, c);
        fn bitwise_left_shift_scalar(x: Int, c: Scalar) -> Int => Self::with_scalar(Bitwise(Bits::ShiftLeft), x, c);
        fn bitwise_right_shift_scalar(x: Int, c: Scalar) -> Int => Self::with_scalar(Bitwise(Bits::ShiftRight), x, c);
        fn int_equal_elem(x: Int, c: Scalar, _dtype: BoolDType) -> Mask =>
            Self::with_scalar(Relate(Relation::Equal), x, c);
        fn int_lower_elem(x: Int, c: Scalar, _dtype: BoolDType) -> Mask =>
            Self::with_scalar(Relate(Relation::Below), x, c);
        fn int_lower_equal_elem(x: Int, c: Scalar, _dtype: BoolDType) -> Mask =>
            Self::with_scalar(Relate(Relation::AtMost), x, c);
        fn int_greater_elem(x: Int, c: Scalar, _dtype: BoolDType) -> Mask =>
            Self::with_scalar(Relate(Relation::Above), x, c);
        fn int_greater_equal_elem(x: Int, c: Scalar, _dtype: BoolDType) -> Mask =>
            Self::with_scalar(Relate(Relation::AtLeast), x, c);

        fn int_argmax(x: Int, dim: usize) -> Int => positions(MaxDim(dim).all_of([x]));
        fn int_argmin(x: Int, dim: usize) -> Int => positions(MinDim(dim).all_of([x]));
        fn int_sort(x: Int, dim: usize, descending: bool) -> Int => values(Sort { dim, descending }.all_of([x]));
        fn int_argsort(x: Int, dim: usize, descending: bool) -> Int => positions(Sort { dim, descending }.all_of([x]));
        fn int_all(x: Int, _dtype: BoolDType) -> Mask => !any(is_zero(x), None);
        fn int_all_dim(x: Int, dim: usize, _dtype: BoolDType) -> Mask => !any(is_zero(x), Some(dim));
    }
}

impl<B: Backend> BoolTensorOps<Self> for Trace<B> {
    op_methods!(BoolTensorOps);
    ends!(Mask, BoolDType: bool_from_data bool_into_data bool_device bool_to_device bool_empty bool_zeros bool_ones);

    methods! {
        fn bool_into_int(x: Mask, dtype: IntDType) -> Int => Self::cast(x, dtype);
        fn bool_into_float(x: Mask, dtype: FloatDType) =>
            ToInts(None).of([x]).to_float(convert::our_dtype(dtype.into()));
        fn bool_all(x: Mask) -> Mask => !any(!x, None);
        fn bool_all_dim(x: Mask, dim: usize) -> Mask => !any(!x, Some(dim));
    }
}

/// Whether any element of `mask` is set, along an axis or at all.
fn any(mask: Symbol, dim: Option<usize>) -> Symbol {
    let ones = ToInts(None).of([mask]);
    !is_zero(match dim {
        Some(dim) => ones.sum_dim(dim),
        None => Sum.of([ones]),
    })
}

fn is_zero(ints: Symbol) -> Symbol {
    Relate(Relation::Equal).of([ints.clone(), ints.zeros(&alloc::vec![1; ints.rank()][..])])
}
