//! The float ops of [`Counting`].

use super::{Counting, log};
use burn_backend::ops::{FloatTensorOps, GridSampleOptions};
use burn_backend::tensor::{BoolTensor, Device, FloatTensor, IndexingUpdateOp, IntTensor};
use burn_backend::{
    Backend, BoolDType, Distribution, ExecutionError, FloatDType, IntDType, Scalar, Shape, Slice, TensorData,
};

impl<B: Backend> FloatTensorOps<Self> for Counting<B> {
    forward! {
        (data: TensorData, device: &Device<B>) -> FloatTensor<B> { float_from_data }
        (shape: Shape, distribution: Distribution, device: &Device<B>, dtype: FloatDType) -> FloatTensor<B> {
            float_random
        }
        (shape: Shape, device: &Device<B>, dtype: FloatDType) -> FloatTensor<B> { float_zeros float_ones float_empty }
        (shape: Shape, fill_value: Scalar, device: &Device<B>, dtype: FloatDType) -> FloatTensor<B> { float_full }
        (tensor: FloatTensor<B>) -> impl Future<Output = Result<TensorData, ExecutionError>> + Send { float_into_data }
        (tensor: &FloatTensor<B>) -> Device<B> { float_device }
        (tensor: FloatTensor<B>, device: &Device<B>) -> FloatTensor<B> { float_to_device }
        (tensor: FloatTensor<B>, out_dtype: IntDType) -> IntTensor<B> { float_into_int }
        (tensor: FloatTensor<B>, dim: usize, times: usize) -> FloatTensor<B> { float_repeat_dim }
        (lhs: FloatTensor<B>, rhs: FloatTensor<B>) -> FloatTensor<B> {
            float_add float_sub float_mul float_div float_remainder float_matmul float_powf float_atan2
        }
        (lhs: FloatTensor<B>, rhs: Scalar) -> FloatTensor<B> {
            float_add_scalar float_clamp_min float_clamp_max float_sub_scalar float_mul_scalar float_div_scalar
            float_remainder_scalar float_powi_scalar float_powi_scalar_impl float_powf_scalar float_powf_scalar_impl
        }
        (tensor: FloatTensor<B>, min: Scalar, max: Scalar) -> FloatTensor<B> { float_clamp }
        (lhs: FloatTensor<B>, rhs: FloatTensor<B>, dim: usize) -> FloatTensor<B> { float_cross }
        (tensor: FloatTensor<B>) -> FloatTensor<B> {
            float_neg float_recip float_transpose float_detach float_sum float_prod float_mean float_exp float_log
            float_log1p float_sqrt float_abs float_cos float_sin float_tan float_cosh float_sinh float_tanh float_acos
            float_acosh float_asin float_asinh float_atan float_atanh float_round float_floor float_ceil float_trunc
            float_erf float_max float_min float_max_abs float_sign
        }
        (tensor: FloatTensor<B>, dim1: usize, dim2: usize) -> FloatTensor<B> { float_swap_dims }
        (tensor: FloatTensor<B>, axes: &[usize]) -> FloatTensor<B> { float_permute float_flip }
        (tensor: FloatTensor<B>, shape: Shape) -> FloatTensor<B> { float_reshape float_expand }
        (dim: usize, tensor: FloatTensor<B>, indices: IntTensor<B>) -> FloatTensor<B> { float_gather }
        (dim: usize, tensor: FloatTensor<B>, indices: IntTensor<B>, value: FloatTensor<B>) -> FloatTensor<B> {
            float_scatter_add
        }
        (
            data: FloatTensor<B>, indices: IntTensor<B>, values: FloatTensor<B>, reduction: IndexingUpdateOp
        ) -> FloatTensor<B> { float_scatter_nd }
        (data: FloatTensor<B>, indices: IntTensor<B>) -> FloatTensor<B> { float_gather_nd float_powi }
        (tensor: FloatTensor<B>, dim: usize, indices: IntTensor<B>) -> FloatTensor<B> { float_select }
        (tensor: FloatTensor<B>, dim: usize, indices: IntTensor<B>, value: FloatTensor<B>) -> FloatTensor<B> {
            float_select_add
        }
        (tensor: FloatTensor<B>, slices: &[Slice]) -> FloatTensor<B> { float_slice }
        (tensor: FloatTensor<B>, slices: &[Slice], value: FloatTensor<B>) -> FloatTensor<B> { float_slice_assign }
        (tensor: FloatTensor<B>, mask: BoolTensor<B>, value: FloatTensor<B>) -> FloatTensor<B> { float_mask_where }
        (tensor: FloatTensor<B>, mask: BoolTensor<B>, value: Scalar) -> FloatTensor<B> { float_mask_fill }
        (lhs: FloatTensor<B>, rhs: FloatTensor<B>, out_dtype: BoolDType) -> BoolTensor<B> {
            float_equal float_not_equal float_greater float_greater_equal float_lower float_lower_equal
        }
        (lhs: FloatTensor<B>, rhs: Scalar, out_dtype: BoolDType) -> BoolTensor<B> {
            float_equal_elem float_not_equal_elem float_greater_elem float_greater_equal_elem float_lower_elem
            float_lower_equal_elem
        }
        (tensor: FloatTensor<B>, require_grad: bool) -> FloatTensor<B> { float_set_require_grad }
        (tensor: &FloatTensor<B>) -> bool { float_is_require_grad }
        (tensor: FloatTensor<B>, dim: usize) -> FloatTensor<B> {
            float_sum_dim float_prod_dim float_mean_dim float_cumsum float_cumprod float_cummin float_cummax
            float_max_dim float_min_dim float_max_abs_dim
        }
        (tensor: FloatTensor<B>, dtype: FloatDType) -> FloatTensor<B> { float_cast }
        (tensors: Vec<FloatTensor<B>>, dim: usize) -> FloatTensor<B> { float_cat }
        (tensor: FloatTensor<B>, dim: usize, out_dtype: IntDType) -> IntTensor<B> { float_argmax float_argmin }
        (tensor: FloatTensor<B>, dim: usize, k: usize, out_dtype: IntDType) -> IntTensor<B> { float_argtopk }
        (tensor: FloatTensor<B>, dim: usize, k: usize) -> FloatTensor<B> { float_topk }
        (tensor: FloatTensor<B>, dim: usize, indices_dtype: IntDType) -> (FloatTensor<B>, IntTensor<B>) {
            float_max_dim_with_indices float_min_dim_with_indices
        }
        (tensor: FloatTensor<B>, out_dtype: BoolDType) -> BoolTensor<B> {
            float_any float_all float_is_nan float_is_inf
        }
        (tensor: FloatTensor<B>, dim: usize, out_dtype: BoolDType) -> BoolTensor<B> { float_any_dim float_all_dim }
        (tensor: FloatTensor<B>, dim: usize, descending: bool) -> FloatTensor<B> { float_sort }
        (
            tensor: FloatTensor<B>, dim: usize, descending: bool, indices_dtype: IntDType
        ) -> (FloatTensor<B>, IntTensor<B>) { float_sort_with_indices }
        (tensor: FloatTensor<B>, dim: usize, descending: bool, out_dtype: IntDType) -> IntTensor<B> { float_argsort }
        (tensor: FloatTensor<B>, grid: FloatTensor<B>, options: GridSampleOptions) -> FloatTensor<B> {
            float_grid_sample_2d
        }
        (tensor: FloatTensor<B>, dim: usize, size: usize, step: usize) -> FloatTensor<B> { float_unfold }
    }
}
