//! Burn's integer methods. Integers have no gradient, so they are the inner backend's own.

use alloc::vec::Vec;
use core::ops::Range;

use burn_backend::ops::IntTensorOps;
use burn_backend::tensor::{IndexingUpdateOp, IntTensor};
use burn_backend::{Backend, BoolDType, Distribution, FloatDType, IntDType, Scalar, Shape, Slice, TensorData};

use super::decorator::{Decorator, Own};
use crate::kernels::views::{self, Ints};
use crate::kernels::{Profile, empty, layout, powers, reduce, scatter};

decorate! { IntTensorOps {
    fn int_to_device(x: IntTensor<B>, device: &B::Device) -> IntTensor<B> {
        crate::kernels::transfer::int_to_device::<B>(x, device)
    }

    cured! {
        fn int_cat(parts: {Vec<IntTensor<B>>}, dim: usize) -> Int => empty::cat::<B, Ints>;
        fn int_slice_assign(x: Int, slices: {&[Slice]}, values: Int) -> Int => views::slice_assign::<B, Ints>;
        fn int_reshape(x: Int, shape: Shape) -> Int => views::reshape::<B, Ints>;
        fn int_transpose(x: Int) -> Int => views::transpose::<B, Ints>;
        fn int_swap_dims(x: Int, dim1: usize, dim2: usize) -> Int => views::swap_dims::<B, Ints>;
        fn int_permute(x: Int, axes: {&[usize]}) -> Int => views::permute::<B, Ints>;
        fn int_unfold(x: Int, dim: usize, size: usize, step: usize) -> Int => views::unfold::<B, Ints>;
        fn int_gather_nd(x: Int, indices: Int) -> Int => layout::int_gather_nd::<B>;
        fn int_scatter_nd(x: Int, indices: Int, values: Int, update: IndexingUpdateOp) -> Int => scatter::ints::<B>;
        fn int_topk(x: Int, dim: usize, k: usize) -> Int => reduce::int_topk::<B>;
        fn int_argtopk(x: Int, dim: usize, k: usize) -> Int => reduce::int_argtopk::<B>;
    }

    mapped! {
        fn int_mask_where(x: Int, mask: Bool, value: Int) -> Int;
        fn int_mask_fill(x: Int, mask: Bool, value: Scalar) -> Int;
        fn int_equal(a: Int, b: Int, dtype: BoolDType) -> Bool;
        fn int_not_equal(a: Int, b: Int, dtype: BoolDType) -> Bool;
        fn int_equal_elem(a: Int, b: Scalar, dtype: BoolDType) -> Bool;
        fn int_not_equal_elem(a: Int, b: Scalar, dtype: BoolDType) -> Bool;
        fn int_greater(a: Int, b: Int, dtype: BoolDType) -> Bool;
        fn int_greater_elem(a: Int, b: Scalar, dtype: BoolDType) -> Bool;
        fn int_greater_equal(a: Int, b: Int, dtype: BoolDType) -> Bool;
        fn int_greater_equal_elem(a: Int, b: Scalar, dtype: BoolDType) -> Bool;
        fn int_lower(a: Int, b: Int, dtype: BoolDType) -> Bool;
        fn int_lower_elem(a: Int, b: Scalar, dtype: BoolDType) -> Bool;
        fn int_lower_equal(a: Int, b: Int, dtype: BoolDType) -> Bool;
        fn int_lower_equal_elem(a: Int, b: Scalar, dtype: BoolDType) -> Bool;
        fn int_add(a: Int, b: Int) -> Int;
        fn int_add_scalar(a: Int, b: Scalar) -> Int;
        fn int_powi(a: Int, b: Int) -> Int => powers::by_ints::<B>;
        fn int_powi_scalar(a: Int, b: Scalar) -> Int => powers::by_scalar::<B>;
        fn int_powi_scalar_impl(a: Int, b: Scalar) -> Int => powers::by_scalar::<B>;
        fn int_clamp_min(x: Int, min: Scalar) -> Int;
        fn int_clamp_max(x: Int, max: Scalar) -> Int;
        fn int_clamp(x: Int, min: Scalar, max: Scalar) -> Int;
        fn int_sub(a: Int, b: Int) -> Int;
        fn int_sub_scalar(a: Int, b: Scalar) -> Int;
        fn int_mul(a: Int, b: Int) -> Int;
        fn int_mul_scalar(a: Int, b: Scalar) -> Int;
        fn int_div(a: Int, b: Int) -> Int;
        fn int_div_scalar(a: Int, b: Scalar) -> Int;
        fn int_remainder(a: Int, b: Int) -> Int;
        fn int_remainder_scalar(a: Int, b: Scalar) -> Int;
        fn int_neg(x: Int) -> Int;
        fn int_abs(x: MappedInt) -> Int;
        fn int_sign(x: Int) -> Int;
        fn bitwise_and(a: Int, b: Int) -> Int;
        fn bitwise_and_scalar(a: Int, b: Scalar) -> Int;
        fn bitwise_or(a: Int, b: Int) -> Int;
        fn bitwise_or_scalar(a: Int, b: Scalar) -> Int;
        fn bitwise_xor(a: Int, b: Int) -> Int;
        fn bitwise_xor_scalar(a: Int, b: Scalar) -> Int;
        fn bitwise_not(x: MappedInt) -> Int;
        fn bitwise_left_shift(a: Int, b: Int) -> Int;
        fn bitwise_left_shift_scalar(a: Int, b: Scalar) -> Int;
        fn bitwise_right_shift(a: Int, b: Int) -> Int;
        fn bitwise_right_shift_scalar(a: Int, b: Scalar) -> Int;
    }

    forwarded! {
        fn int_empty(shape: Shape, device: Device, dtype: IntDType) -> Int;
        fn int_into_data(x: Int) -> Data;
        fn int_from_data(data: TensorData, device: Device) -> Int;
        fn int_slice(x: Int, slices: {&[Slice]}) -> Int;
        fn int_into_float(x: Int, dtype: FloatDType) -> Float;
        fn int_gather(dim: usize, x: Int, indices: Int) -> Int;
        fn int_select(x: Int, dim: usize, indices: SelectingInt) -> Int;
        fn int_repeat_dim(x: Int, dim: usize, times: usize) -> Int;
        fn int_matmul(a: Int, b: Int) -> Int;
        fn int_zeros(shape: Shape, device: Device, dtype: IntDType) -> Int;
        fn int_ones(shape: Shape, device: Device, dtype: IntDType) -> Int;
        fn int_full(shape: Shape, value: Scalar, device: Device, dtype: IntDType) -> Int;
        fn int_sum(x: ReducedInt) -> Int;
        fn int_sum_dim(x: ReducedInt, dim: usize) -> Int;
        fn int_prod(x: ReducedInt) -> Int;
        fn int_prod_dim(x: ReducedInt, dim: usize) -> Int;
        fn int_mean(x: ReducedInt) -> Int;
        fn int_mean_dim(x: ReducedInt, dim: usize) -> Int;
        fn int_cumsum(x: Int, dim: usize) -> Int;
        fn int_cumprod(x: Int, dim: usize) -> Int;
        fn int_cummin(x: Int, dim: usize) -> Int;
        fn int_cummax(x: Int, dim: usize) -> Int;
        fn int_argmax(x: Int, dim: usize) -> Int;
        fn int_argmin(x: Int, dim: usize) -> Int;
        fn int_max(x: ReducedInt) -> Int;
        fn int_max_dim(x: Int, dim: usize) -> Int;
        fn int_max_dim_with_indices(x: Int, dim: usize) -> {(IntTensor<B>, IntTensor<B>)};
        fn int_max_abs(x: ReducedInt) -> Int;
        fn int_max_abs_dim(x: ReducedInt, dim: usize) -> Int;
        fn int_min(x: ReducedInt) -> Int;
        fn int_min_dim(x: Int, dim: usize) -> Int;
        fn int_min_dim_with_indices(x: Int, dim: usize) -> {(IntTensor<B>, IntTensor<B>)};
        fn int_flip(x: Int, axes: {&[usize]}) -> Int;
        fn int_random(shape: Shape, distribution: Distribution, device: Device, dtype: IntDType) -> Int;
        fn int_arange_step(range: {Range<i64>}, step: usize, device: Device, dtype: IntDType) -> Int;
        fn int_arange(range: {Range<i64>}, device: Device, dtype: IntDType) -> Int;
        fn int_any(x: Int, dtype: BoolDType) -> Bool;
        fn int_any_dim(x: Int, dim: usize, dtype: BoolDType) -> Bool;
        fn int_all(x: Int, dtype: BoolDType) -> Bool;
        fn int_all_dim(x: Int, dim: usize, dtype: BoolDType) -> Bool;
        fn int_expand(x: Int, shape: Shape) -> Int;
        fn int_sort(x: Int, dim: usize, descending: bool) -> Int;
        fn int_sort_with_indices(x: Int, dim: usize, descending: bool) -> {(IntTensor<B>, IntTensor<B>)};
        fn int_argsort(x: Int, dim: usize, descending: bool) -> Int;
        fn int_cast(x: Int, dtype: IntDType) -> Int;
    }

    only_in_0_21! {
        forwarded! {
            fn int_device(x: {&IntTensor<B>}) -> {B::Device};
            fn int_scatter_add(dim: usize, x: Int, indices: Int, value: Int) -> Int;
            fn int_select_add(x: Int, dim: usize, indices: Int, value: Int) -> Int;
        }
    }
}}
