//! The quantized ops of [`Counting`].

use super::{Counting, log};
use burn_backend::ops::QTensorOps;
use burn_backend::quantization::{QuantScheme, QuantizationParametersPrimitive};
use burn_backend::tensor::{BoolTensor, Device, FloatTensor, IntTensor, QuantizedTensor};
use burn_backend::{
    Backend, BoolDType, ExecutionError, FloatDType, IntDType, Scalar, Shape, Slice, TensorData, TensorPrimitive,
};

impl<B: Backend> QTensorOps<Self> for Counting<B> {
    forward! {
        (data: TensorData, device: &Device<B>) -> QuantizedTensor<B> { q_from_data }
        (tensor: FloatTensor<B>, scheme: &QuantScheme) -> QuantizedTensor<B> { quantize_dynamic }
        (tensor: QuantizedTensor<B>, dtype: FloatDType) -> FloatTensor<B> { dequantize }
        (tensor: &QuantizedTensor<B>) -> Device<B> { q_device }
        (tensor: QuantizedTensor<B>, device: &Device<B>) -> QuantizedTensor<B> { q_to_device }
        (tensor: QuantizedTensor<B>, shape: Shape) -> QuantizedTensor<B> { q_reshape q_expand }
        (tensor: QuantizedTensor<B>) -> impl Future<Output = Result<TensorData, ExecutionError>> + Send { q_into_data }
        (tensor: QuantizedTensor<B>) -> QuantizedTensor<B> { q_detach q_transpose q_abs q_max q_min q_max_abs }
        (tensor: QuantizedTensor<B>, require_grad: bool) -> QuantizedTensor<B> { q_set_require_grad }
        (tensor: &QuantizedTensor<B>) -> bool { q_is_require_grad }
        (tensor: QuantizedTensor<B>, dim1: usize, dim2: usize) -> QuantizedTensor<B> { q_swap_dims }
        (tensor: QuantizedTensor<B>, axes: &[usize]) -> QuantizedTensor<B> { q_permute q_flip }
        (tensor: QuantizedTensor<B>, dim: usize, indices: IntTensor<B>) -> QuantizedTensor<B> { q_select }
        (tensor: QuantizedTensor<B>, slices: &[Slice]) -> QuantizedTensor<B> { q_slice }
        (dim: usize, tensor: QuantizedTensor<B>, indices: IntTensor<B>) -> QuantizedTensor<B> { q_gather }
        (tensor: QuantizedTensor<B>, dim: usize, times: usize) -> QuantizedTensor<B> { q_repeat_dim }
        (lhs: QuantizedTensor<B>, rhs: QuantizedTensor<B>) -> TensorPrimitive<Self> where recast {
            q_add q_sub q_mul q_div q_powf
        }
        (lhs: QuantizedTensor<B>, rhs: Scalar) -> TensorPrimitive<Self> where recast {
            q_add_scalar q_clamp_min q_clamp_max q_sub_scalar q_mul_scalar q_div_scalar q_powi_scalar q_powf_scalar
        }
        (tensor: QuantizedTensor<B>, min: Scalar, max: Scalar) -> TensorPrimitive<Self> where recast { q_clamp }
        (tensor: QuantizedTensor<B>) -> TensorPrimitive<Self> where recast {
            q_neg q_recip q_sum q_prod q_mean q_exp q_log q_log1p q_sqrt q_cos q_sin q_tan q_cosh q_sinh q_tanh q_erf
        }
        (tensor: QuantizedTensor<B>, dim: usize) -> TensorPrimitive<Self> where recast {
            q_sum_dim q_prod_dim q_mean_dim q_cumsum q_cumprod q_cummin q_cummax
        }
        (lhs: QuantizedTensor<B>, rhs: IntTensor<B>) -> TensorPrimitive<Self> where recast { q_powi }
        (tensors: Vec<QuantizedTensor<B>>, dim: usize) -> QuantizedTensor<B> { q_cat }
        (tensor: QuantizedTensor<B>, dim: usize, out_dtype: IntDType) -> IntTensor<B> { q_argmax q_argmin }
        (tensor: QuantizedTensor<B>, dim: usize, k: usize, out_dtype: IntDType) -> IntTensor<B> { q_argtopk }
        (tensor: QuantizedTensor<B>, dim: usize, k: usize) -> QuantizedTensor<B> { q_topk }
        (tensor: QuantizedTensor<B>, dim: usize) -> QuantizedTensor<B> { q_max_dim q_min_dim q_max_abs_dim }
        (tensor: QuantizedTensor<B>, dim: usize, out_dtype: IntDType) -> (QuantizedTensor<B>, IntTensor<B>) {
            q_max_dim_with_indices q_min_dim_with_indices
        }
        (tensor: QuantizedTensor<B>, out_dtype: BoolDType) -> BoolTensor<B> { q_any q_all }
        (tensor: QuantizedTensor<B>, dim: usize, out_dtype: BoolDType) -> BoolTensor<B> { q_any_dim q_all_dim }
        (tensor: QuantizedTensor<B>, dim: usize, descending: bool) -> QuantizedTensor<B> { q_sort }
        (
            tensor: QuantizedTensor<B>, dim: usize, descending: bool, out_dtype: IntDType
        ) -> (QuantizedTensor<B>, IntTensor<B>) { q_sort_with_indices }
        (tensor: QuantizedTensor<B>, dim: usize, descending: bool, out_dtype: IntDType) -> IntTensor<B> { q_argsort }
    }

    fn quantize(
        tensor: FloatTensor<B>,
        scheme: &QuantScheme,
        qparams: QuantizationParametersPrimitive<Self>,
    ) -> QuantizedTensor<B> {
        log("quantize");
        B::quantize(tensor, scheme, QuantizationParametersPrimitive { scales: qparams.scales })
    }

    fn q_matmul(lhs: TensorPrimitive<Self>, rhs: TensorPrimitive<Self>) -> TensorPrimitive<Self> {
        log("q_matmul");
        recast(B::q_matmul(recast(lhs), recast(rhs)))
    }
}

/// The same primitive under another backend's name.
fn recast<Source: Backend, Target>(tensor: TensorPrimitive<Source>) -> TensorPrimitive<Target>
where
    Target: Backend<FloatTensorPrimitive = FloatTensor<Source>, QuantizedTensorPrimitive = QuantizedTensor<Source>>,
{
    match tensor {
        TensorPrimitive::Float(tensor) => TensorPrimitive::Float(tensor),
        TensorPrimitive::QFloat(tensor) => TensorPrimitive::QFloat(tensor),
    }
}
