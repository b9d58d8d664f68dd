//! The int and bool ops of [`Counting`].

use super::{Counting, log};
use burn_backend::ops::{BoolTensorOps, IntTensorOps};
use burn_backend::tensor::{BoolTensor, Device, FloatTensor, IndexingUpdateOp, IntTensor};
use burn_backend::{
    Backend, BoolDType, Distribution, ExecutionError, FloatDType, IntDType, Scalar, Shape, Slice, TensorData,
};
use std::ops::Range;

impl<B: Backend> IntTensorOps<Self> for Counting<B> {
    forward! {
        (shape: Shape, device: &Device<B>, dtype: IntDType) -> IntTensor<B> { int_empty int_zeros int_ones }
        (tensor: IntTensor<B>) -> impl Future<Output = Result<TensorData, ExecutionError>> + Send { int_into_data }
        (data: TensorData, device: &Device<B>) -> IntTensor<B> { int_from_data }
        (tensor: &IntTensor<B>) -> Device<B> { int_device }
        (tensor: IntTensor<B>, device: &Device<B>) -> IntTensor<B> { int_to_device }
        (tensor: IntTensor<B>, shape: Shape) -> IntTensor<B> { int_reshape int_expand }
        (tensor: IntTensor<B>, slices: &[Slice]) -> IntTensor<B> { int_slice }
        (tensor: IntTensor<B>, slices: &[Slice], value: IntTensor<B>) -> IntTensor<B> { int_slice_assign }
        (tensor: IntTensor<B>, out_dtype: FloatDType) -> FloatTensor<B> { int_into_float }
        (tensor: IntTensor<B>, mask: BoolTensor<B>, value: IntTensor<B>) -> IntTensor<B> { int_mask_where }
        (tensor: IntTensor<B>, mask: BoolTensor<B>, value: Scalar) -> IntTensor<B> { int_mask_fill }
        (dim: usize, tensor: IntTensor<B>, indices: IntTensor<B>) -> IntTensor<B> { int_gather }
        (dim: usize, tensor: IntTensor<B>, indices: IntTensor<B>, value: IntTensor<B>) -> IntTensor<B> {
            int_scatter_add
        }
        (
            data: IntTensor<B>, indices: IntTensor<B>, values: IntTensor<B>, reduction: IndexingUpdateOp
        ) -> IntTensor<B> { int_scatter_nd }
        (data: IntTensor<B>, indices: IntTensor<B>) -> IntTensor<B> {
            int_gather_nd int_add int_powi int_sub int_mul int_div int_remainder int_matmul bitwise_and bitwise_or
            bitwise_xor bitwise_left_shift bitwise_right_shift
        }
        (tensor: IntTensor<B>, dim: usize, indices: IntTensor<B>) -> IntTensor<B> { int_select }
        (tensor: IntTensor<B>, dim: usize, indices: IntTensor<B>, value: IntTensor<B>) -> IntTensor<B> {
            int_select_add
        }
        (tensor: IntTensor<B>, dim: usize, times: usize) -> IntTensor<B> { int_repeat_dim }
        (tensors: Vec<IntTensor<B>>, dim: usize) -> IntTensor<B> { int_cat }
        (lhs: IntTensor<B>, rhs: IntTensor<B>, out_dtype: BoolDType) -> BoolTensor<B> {
            int_equal int_not_equal int_greater int_greater_equal int_lower int_lower_equal
        }
        (lhs: IntTensor<B>, rhs: Scalar, out_dtype: BoolDType) -> BoolTensor<B> {
            int_equal_elem int_not_equal_elem int_greater_elem int_greater_equal_elem int_lower_elem
            int_lower_equal_elem
        }
        (lhs: IntTensor<B>, rhs: Scalar) -> IntTensor<B> {
            int_add_scalar int_powi_scalar int_powi_scalar_impl int_clamp_min int_clamp_max int_sub_scalar
            int_mul_scalar int_div_scalar int_remainder_scalar bitwise_and_scalar bitwise_or_scalar bitwise_xor_scalar
            bitwise_left_shift_scalar bitwise_right_shift_scalar
        }
        (tensor: IntTensor<B>, min: Scalar, max: Scalar) -> IntTensor<B> { int_clamp }
        (tensor: IntTensor<B>) -> IntTensor<B> {
            int_neg int_sum int_prod int_mean int_max int_max_abs int_min int_abs int_transpose int_sign bitwise_not
        }
        (shape: Shape, fill_value: Scalar, device: &Device<B>, dtype: IntDType) -> IntTensor<B> { int_full }
        (tensor: IntTensor<B>, dim: usize) -> IntTensor<B> {
            int_sum_dim int_prod_dim int_mean_dim int_cumsum int_cumprod int_cummin int_cummax int_argmax int_argmin
            int_max_dim int_max_abs_dim int_min_dim
        }
        (tensor: IntTensor<B>, dim: usize, k: usize) -> IntTensor<B> { int_argtopk int_topk }
        (tensor: IntTensor<B>, dim: usize) -> (IntTensor<B>, IntTensor<B>) {
            int_max_dim_with_indices int_min_dim_with_indices
        }
        (tensor: IntTensor<B>, dim1: usize, dim2: usize) -> IntTensor<B> { int_swap_dims }
        (tensor: IntTensor<B>, axes: &[usize]) -> IntTensor<B> { int_permute int_flip }
        (shape: Shape, distribution: Distribution, device: &Device<B>, dtype: IntDType) -> IntTensor<B> { int_random }
        (range: Range<i64>, step: usize, device: &Device<B>, dtype: IntDType) -> IntTensor<B> { int_arange_step }
        (range: Range<i64>, device: &Device<B>, dtype: IntDType) -> IntTensor<B> { int_arange }
        (tensor: IntTensor<B>, out_dtype: BoolDType) -> BoolTensor<B> { int_any int_all }
        (tensor: IntTensor<B>, dim: usize, out_dtype: BoolDType) -> BoolTensor<B> { int_any_dim int_all_dim }
        (tensor: IntTensor<B>, dim: usize, descending: bool) -> IntTensor<B> { int_sort int_argsort }
        (tensor: IntTensor<B>, dim: usize, descending: bool) -> (IntTensor<B>, IntTensor<B>) { int_sort_with_indices }
        (tensor: IntTensor<B>, dtype: IntDType) -> IntTensor<B> { int_cast }
        (tensor: IntTensor<B>, dim: usize, size: usize, step: usize) -> IntTensor<B> { int_unfold }
    }
}

impl<B: Backend> BoolTensorOps<Self> for Counting<B> {
    forward! {
        (shape: Shape, device: &Device<B>, dtype: BoolDType) -> BoolTensor<B> { bool_empty bool_zeros bool_ones }
        (tensor: BoolTensor<B>) -> impl Future<Output = Result<TensorData, ExecutionError>> + Send { bool_into_data }
        (data: TensorData, device: &Device<B>) -> BoolTensor<B> { bool_from_data }
        (tensor: BoolTensor<B>, out_dtype: IntDType) -> IntTensor<B> { bool_into_int }
        (tensor: BoolTensor<B>, out_dtype: FloatDType) -> FloatTensor<B> { bool_into_float }
        (tensor: &BoolTensor<B>) -> Device<B> { bool_device }
        (tensor: BoolTensor<B>, device: &Device<B>) -> BoolTensor<B> { bool_to_device }
        (tensor: BoolTensor<B>, shape: Shape) -> BoolTensor<B> { bool_reshape bool_expand }
        (tensor: BoolTensor<B>, slices: &[Slice]) -> BoolTensor<B> { bool_slice }
        (tensor: BoolTensor<B>, slices: &[Slice], value: BoolTensor<B>) -> BoolTensor<B> { bool_slice_assign }
        (tensor: BoolTensor<B>, mask: BoolTensor<B>, value: BoolTensor<B>) -> BoolTensor<B> { bool_mask_where }
        (tensor: BoolTensor<B>, mask: BoolTensor<B>, value: Scalar) -> BoolTensor<B> { bool_mask_fill }
        (dim: usize, tensor: BoolTensor<B>, indices: IntTensor<B>) -> BoolTensor<B> { bool_gather }
        (dim: usize, tensor: BoolTensor<B>, indices: IntTensor<B>, value: BoolTensor<B>) -> BoolTensor<B> {
            bool_scatter_or
        }
        (tensor: BoolTensor<B>, dim: usize, indices: IntTensor<B>) -> BoolTensor<B> { bool_select }
        (tensor: BoolTensor<B>, dim: usize, indices: IntTensor<B>, value: BoolTensor<B>) -> BoolTensor<B> {
            bool_select_or
        }
        (tensor: BoolTensor<B>, dim: usize, times: usize) -> BoolTensor<B> { bool_repeat_dim }
        (tensors: Vec<BoolTensor<B>>, dim: usize) -> BoolTensor<B> { bool_cat }
        (lhs: BoolTensor<B>, rhs: BoolTensor<B>) -> BoolTensor<B> {
            bool_equal bool_not_equal bool_and bool_or bool_xor
        }
        (lhs: BoolTensor<B>, rhs: Scalar) -> BoolTensor<B> { bool_equal_elem bool_not_equal_elem }
        (tensor: BoolTensor<B>) -> BoolTensor<B> { bool_not bool_transpose bool_any bool_all }
        (tensor: BoolTensor<B>, dim1: usize, dim2: usize) -> BoolTensor<B> { bool_swap_dims }
        (tensor: BoolTensor<B>, axes: &[usize]) -> BoolTensor<B> { bool_permute bool_flip }
        (tensor: BoolTensor<B>, dim: usize) -> BoolTensor<B> { bool_any_dim bool_all_dim }
        (tensor: BoolTensor<B>, out_dtype: IntDType) -> impl Future<Output = IntTensor<B>> + 'static + Send {
            bool_argwhere
        }
        (tensor: BoolTensor<B>, dim: usize, size: usize, step: usize) -> BoolTensor<B> { bool_unfold }
    }
}
