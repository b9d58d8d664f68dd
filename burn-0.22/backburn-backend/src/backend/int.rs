//! Burn's trait for integers. Those of its methods that are no op are here.

use core::ops::Range;

use super::ops::prelude::*;
use super::refuses_empty;

decorate! { IntTensorOps {
    forwarded! {
        fn int_from_data(data: TensorData, device: Device) -> Int;
        fn int_empty(shape: Shape, device: Device, dtype: IntDType) -> Int;
        fn int_zeros(shape: Shape, device: Device, dtype: IntDType) -> Int;
        fn int_ones(shape: Shape, device: Device, dtype: IntDType) -> Int;
        fn int_full(shape: Shape, value: Scalar, device: Device, dtype: IntDType) -> Int;
        fn int_random(shape: Shape, distribution: Distribution, device: Device, dtype: IntDType) -> Int;
        fn int_arange(range: {Range<i64>}, device: Device, dtype: IntDType) -> Int;
        fn int_arange_step(range: {Range<i64>}, step: usize, device: Device, dtype: IntDType) -> Int;
        fn int_into_data(x: Int) -> Data;
        fn int_into_float(x: Int, dtype: FloatDType) -> Float;
        fn int_cast(x: Int, dtype: IntDType) -> Int;
        fn int_mask_select(x: Int, mask: Mask) -> {impl Future<Output = IntTensor<B>> + 'static + Send};

        fn int_max(x: Reduced) -> Int;
        fn int_min(x: Reduced) -> Int;
        fn int_max_abs(x: Reduced) -> Int;
        fn int_max_abs_dim(x: Reduced, dim: usize) -> Int;
        fn int_max_dim(x: Int, dim: usize) -> Int;
        fn int_min_dim(x: Int, dim: usize) -> Int;
        fn int_argmax(x: Int, dim: usize) -> Int;
        fn int_argmin(x: Int, dim: usize) -> Int;
        fn int_sort(x: Int, dim: usize, descending: bool) -> Int;
        fn int_argsort(x: Int, dim: usize, descending: bool) -> Int;
        fn int_any(x: Int, dtype: BoolDType) -> Mask;
        fn int_all(x: Int, dtype: BoolDType) -> Mask;
        fn int_any_dim(x: Int, dim: usize, dtype: BoolDType) -> Mask;
        fn int_all_dim(x: Int, dim: usize, dtype: BoolDType) -> Mask;
    }

    // An op's number is an `f64`, which does not hold every integer.
    forwarded_unless! {
        refuses_empty::<B>;
        fn int_add_scalar(x: Int, c: Scalar) -> Int => x;
        fn int_sub_scalar(x: Int, c: Scalar) -> Int => x;
        fn int_mul_scalar(x: Int, c: Scalar) -> Int => x;
        fn int_div_scalar(x: Int, c: Scalar) -> Int => x;
        fn int_remainder_scalar(x: Int, c: Scalar) -> Int => x;
        fn int_clamp_min(x: Int, c: Scalar) -> Int => x;
        fn int_clamp_max(x: Int, c: Scalar) -> Int => x;
        fn bitwise_and_scalar(x: Int, c: Scalar) -> Int => x;
        fn bitwise_or_scalar(x: Int, c: Scalar) -> Int => x;
        fn bitwise_xor_scalar(x: Int, c: Scalar) -> Int => x;
        fn bitwise_left_shift_scalar(x: Int, c: Scalar) -> Int => x;
        fn bitwise_right_shift_scalar(x: Int, c: Scalar) -> Int => x;
        fn int_clamp(x: Int, min: Scalar, max: Scalar) -> Int => x;
        fn int_pad(x: Int, padding: {&[(usize, usize)]}, mode: PadMode) -> Int => {
            validate_padding(&x.shape(), padding, mode);
            formulas::pad(Value::<B>::int(x), padding, convert::border(mode)).int()
        };
        fn int_mask_fill(x: Int, mask: Mask, value: Scalar) -> Int => x;
        fn int_equal_elem(x: Int, c: Scalar, dtype: BoolDType) -> Mask => no_mask::<B>(&x, dtype);
        fn int_not_equal_elem(x: Int, c: Scalar, dtype: BoolDType) -> Mask => no_mask::<B>(&x, dtype);
        fn int_lower_elem(x: Int, c: Scalar, dtype: BoolDType) -> Mask => no_mask::<B>(&x, dtype);
        fn int_lower_equal_elem(x: Int, c: Scalar, dtype: BoolDType) -> Mask => no_mask::<B>(&x, dtype);
        fn int_greater_elem(x: Int, c: Scalar, dtype: BoolDType) -> Mask => no_mask::<B>(&x, dtype);
        fn int_greater_equal_elem(x: Int, c: Scalar, dtype: BoolDType) -> Mask => no_mask::<B>(&x, dtype);
    }

    forwarded_unless! {
        |_| Burn::<B>::has(Quirk::InexactIntPowers);
        fn int_powi_scalar(x: Int, c: Scalar) -> Int => power::<Self>(x, c);
        fn int_powi_scalar_impl(x: Int, c: Scalar) -> Int => power::<Self>(x, c);
    }

    fn int_scatter(
        dim: usize,
        x: IntTensor<B>,
        indices: IntTensor<B>,
        values: IntTensor<B>,
        update: IndexingUpdateOp,
    ) -> IntTensor<B> {
        if refuses_empty::<B>(&values) { x } else { B::int_scatter(dim, x, indices, values, update) }
    }

    fn int_select_assign(
        x: IntTensor<B>,
        dim: usize,
        indices: IntTensor<B>,
        values: IntTensor<B>,
        update: IndexingUpdateOp,
    ) -> IntTensor<B> {
        if refuses_empty::<B>(&values) { x } else { B::int_select_assign(x, dim, indices, values, update) }
    }

    fn int_topk_with_indices(x: IntTensor<B>, dim: usize, k: usize) -> PickedInts<B> {
        B::int_topk_with_indices(Value::<B>::int(x).dense_if(Quirk::IgnoresStrides).int(), dim, k)
    }

    fn int_topk(x: IntTensor<B>, dim: usize, k: usize) -> IntTensor<B> {
        B::int_topk(Value::<B>::int(x).dense_if(Quirk::IgnoresStrides).int(), dim, k)
    }

    fn int_to_device(x: IntTensor<B>, device: &B::Device) -> IntTensor<B> {
        super::moved(x, device, B::int_to_device)
    }
}}

/// The mask of the empty tensor `x`.
fn no_mask<B: Backend>(x: &IntTensor<B>, dtype: BoolDType) -> BoolTensor<B> {
    B::bool_empty(x.shape(), &x.device(), dtype)
}

fn power<D: Backend>(base: IntTensor<D>, exponent: Scalar) -> IntTensor<D> {
    match exponent.elem::<i64>() {
        _ if base.shape().contains(&0) => base,
        count @ 1..=4 => (1..count).fold(base.clone(), |power, _| D::int_mul(power, base.clone())),
        _ => D::int_powi(base.clone(), D::int_full(base.shape(), exponent, &base.device(), base.dtype().into())),
    }
}
