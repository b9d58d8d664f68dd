//! Burn's boolean methods. Masks have no gradient, so they are the inner backend's own.

use alloc::vec::Vec;

use burn_backend::ops::BoolTensorOps;
use burn_backend::tensor::{BoolTensor, IntTensor};
use burn_backend::{Backend, BoolDType, FloatDType, IntDType, Scalar, Shape, Slice, TensorData};

use super::decorator::{Decorator, Own};
use crate::kernels::views::{self, Masks};
use crate::kernels::{empty, masks};

decorate! { BoolTensorOps {
    fn bool_to_device(x: BoolTensor<B>, device: &B::Device) -> BoolTensor<B> {
        crate::kernels::transfer::bool_to_device::<B>(x, device)
    }

    cured! {
        fn bool_cat(parts: {Vec<BoolTensor<B>>}, dim: usize) -> Bool => empty::cat::<B, Masks>;
        fn bool_slice_assign(x: Bool, slices: {&[Slice]}, values: Bool) -> Bool => views::slice_assign::<B, Masks>;
        fn bool_reshape(x: Bool, shape: Shape) -> Bool => views::reshape::<B, Masks>;
        fn bool_transpose(x: Bool) -> Bool => views::transpose::<B, Masks>;
        fn bool_swap_dims(x: Bool, dim1: usize, dim2: usize) -> Bool => views::swap_dims::<B, Masks>;
        fn bool_permute(x: Bool, axes: {&[usize]}) -> Bool => views::permute::<B, Masks>;
        fn bool_unfold(x: Bool, dim: usize, size: usize, step: usize) -> Bool => views::unfold::<B, Masks>;
    }

    mapped! {
        fn bool_mask_where(x: Bool, mask: Bool, value: Bool) -> Bool;
        fn bool_mask_fill(x: Bool, mask: Bool, value: Scalar) -> Bool => masks::fill::<B>;
        fn bool_equal(a: Bool, b: Bool) -> Bool;
        fn bool_not_equal(a: Bool, b: Bool) -> Bool;
        fn bool_equal_elem(a: Bool, b: Scalar) -> Bool => masks::equal_elem::<B>;
        fn bool_not_equal_elem(a: Bool, b: Scalar) -> Bool => masks::not_equal_elem::<B>;
        fn bool_not(x: Bool) -> Bool;
        fn bool_and(a: Bool, b: Bool) -> Bool;
        fn bool_or(a: Bool, b: Bool) -> Bool;
        fn bool_xor(a: Bool, b: Bool) -> Bool;
    }

    forwarded! {
        fn bool_empty(shape: Shape, device: Device, dtype: BoolDType) -> Bool;
        fn bool_zeros(shape: Shape, device: Device, dtype: BoolDType) -> Bool;
        fn bool_ones(shape: Shape, device: Device, dtype: BoolDType) -> Bool;
        fn bool_into_data(x: Bool) -> Data;
        fn bool_from_data(data: TensorData, device: Device) -> Bool;
        fn bool_into_int(x: Bool, dtype: IntDType) -> Int;
        fn bool_into_float(x: Bool, dtype: FloatDType) -> Float;
        fn bool_slice(x: Bool, slices: {&[Slice]}) -> Bool;
        fn bool_gather(dim: usize, x: Bool, indices: Int) -> Bool;
        fn bool_scatter_or(dim: usize, x: Bool, indices: Int, value: Bool) -> Bool;
        fn bool_select(x: Bool, dim: usize, indices: SelectingInt) -> Bool;
        fn bool_select_or(x: Bool, dim: usize, indices: Int, value: Bool) -> Bool;
        fn bool_repeat_dim(x: Bool, dim: usize, times: usize) -> Bool;
        fn bool_flip(x: Bool, axes: {&[usize]}) -> Bool;
        fn bool_any(x: Bool) -> Bool;
        fn bool_any_dim(x: Bool, dim: usize) -> Bool;
        fn bool_all(x: Bool) -> Bool;
        fn bool_all_dim(x: Bool, dim: usize) -> Bool;
        fn bool_argwhere(x: Bool, dtype: IntDType) -> {impl Future<Output = IntTensor<B>> + 'static + Send};
        fn bool_expand(x: Bool, shape: Shape) -> Bool;
    }

    only_in_0_21! {
        forwarded! {
            fn bool_device(x: {&BoolTensor<B>}) -> {B::Device};
        }
    }
}}
