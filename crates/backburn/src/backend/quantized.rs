//! Burn's methods on quantized tensors. These are constants; only a float that meets one in a product is tracked.

use alloc::vec::Vec;

use backburn_core::ops::QuantizedMatmul;
use backburn_core::ops::machine::Signature;
use burn_backend::ops::QTensorOps;
use burn_backend::quantization::{QuantScheme, QuantizationParametersPrimitive};
use burn_backend::tensor::{IntTensor, QuantizedTensor};
use burn_backend::{Backend, BoolDType, FloatDType, IntDType, Scalar, Shape, Slice, TensorData, TensorPrimitive};

use super::decorator::{Decorator, Live, Own};
use crate::kernels::Value;

decorate! { QTensorOps {
    fn q_to_device(x: QuantizedTensor<B>, device: &B::Device) -> QuantizedTensor<B> {
        crate::kernels::transfer::q_to_device::<B>(x, device)
    }

    fn q_matmul(a: TensorPrimitive<Self>, b: TensorPrimitive<Self>) -> TensorPrimitive<Self> {
        if ![&a, &b].iter().any(|operand| matches!(operand, TensorPrimitive::Float(float) if float.is_tracked())) {
            return lift_primitive::<Self>(B::q_matmul(lower_primitive::<Self>(a), lower_primitive::<Self>(b)));
        }
        TensorPrimitive::Float(Self::tensor(QuantizedMatmul.of([a, b].map(live_primitive::<Self>))))
    }

    forwarded! {
        fn q_from_data(data: TensorData, device: Device) -> Quantized;
        fn quantize_dynamic(x: Float, scheme: {&QuantScheme}) -> Quantized;
        fn dequantize(x: Quantized, dtype: FloatDType) -> Float;
        fn q_reshape(x: Quantized, shape: Shape) -> Quantized;
        fn q_into_data(x: Quantized) -> Data;
        fn q_detach(x: Quantized) -> Quantized;
        fn q_set_require_grad(x: Quantized, require_grad: bool) -> Quantized;
        fn q_is_require_grad(x: {&QuantizedTensor<B>}) -> bool;
        fn q_expand(x: Quantized, shape: Shape) -> Quantized;
        fn q_transpose(x: Quantized) -> Quantized;
        fn q_swap_dims(x: Quantized, dim1: usize, dim2: usize) -> Quantized;
        fn q_permute(x: Quantized, axes: {&[usize]}) -> Quantized;
        fn q_flip(x: Quantized, axes: {&[usize]}) -> Quantized;
        fn q_select(x: Quantized, dim: usize, indices: Int) -> Quantized;
        fn q_slice(x: Quantized, slices: {&[Slice]}) -> Quantized;
        fn q_gather(dim: usize, x: Quantized, indices: Int) -> Quantized;
        fn q_repeat_dim(x: Quantized, dim: usize, times: usize) -> Quantized;
        fn q_add(a: Quantized, b: Quantized) -> FloatOrQuantized;
        fn q_add_scalar(a: Quantized, b: Scalar) -> FloatOrQuantized;
        fn q_clamp_min(x: Quantized, min: Scalar) -> FloatOrQuantized;
        fn q_clamp_max(x: Quantized, max: Scalar) -> FloatOrQuantized;
        fn q_clamp(x: Quantized, min: Scalar, max: Scalar) -> FloatOrQuantized;
        fn q_sub(a: Quantized, b: Quantized) -> FloatOrQuantized;
        fn q_sub_scalar(a: Quantized, b: Scalar) -> FloatOrQuantized;
        fn q_mul(a: Quantized, b: Quantized) -> FloatOrQuantized;
        fn q_mul_scalar(a: Quantized, b: Scalar) -> FloatOrQuantized;
        fn q_div(a: Quantized, b: Quantized) -> FloatOrQuantized;
        fn q_div_scalar(a: Quantized, b: Scalar) -> FloatOrQuantized;
        fn q_neg(x: Quantized) -> FloatOrQuantized;
        fn q_recip(x: Quantized) -> FloatOrQuantized;
        fn q_sum(x: Quantized) -> FloatOrQuantized;
        fn q_sum_dim(x: Quantized, dim: usize) -> FloatOrQuantized;
        fn q_prod(x: Quantized) -> FloatOrQuantized;
        fn q_prod_dim(x: Quantized, dim: usize) -> FloatOrQuantized;
        fn q_mean(x: Quantized) -> FloatOrQuantized;
        fn q_mean_dim(x: Quantized, dim: usize) -> FloatOrQuantized;
        fn q_cumsum(x: Quantized, dim: usize) -> FloatOrQuantized;
        fn q_cumprod(x: Quantized, dim: usize) -> FloatOrQuantized;
        fn q_cummin(x: Quantized, dim: usize) -> FloatOrQuantized;
        fn q_cummax(x: Quantized, dim: usize) -> FloatOrQuantized;
        fn q_exp(x: Quantized) -> FloatOrQuantized;
        fn q_log(x: Quantized) -> FloatOrQuantized;
        fn q_log1p(x: Quantized) -> FloatOrQuantized;
        fn q_powf(a: Quantized, b: Quantized) -> FloatOrQuantized;
        fn q_powi(a: Quantized, b: Int) -> FloatOrQuantized;
        fn q_powi_scalar(a: Quantized, b: Scalar) -> FloatOrQuantized;
        fn q_powf_scalar(x: Quantized, value: Scalar) -> FloatOrQuantized;
        fn q_sqrt(x: Quantized) -> FloatOrQuantized;
        fn q_abs(x: Quantized) -> Quantized;
        fn q_cos(x: Quantized) -> FloatOrQuantized;
        fn q_sin(x: Quantized) -> FloatOrQuantized;
        fn q_tan(x: Quantized) -> FloatOrQuantized;
        fn q_cosh(x: Quantized) -> FloatOrQuantized;
        fn q_sinh(x: Quantized) -> FloatOrQuantized;
        fn q_tanh(x: Quantized) -> FloatOrQuantized;
        fn q_erf(x: Quantized) -> FloatOrQuantized;
        fn q_cat(parts: {Vec<QuantizedTensor<B>>}, dim: usize) -> Quantized;
        fn q_argmax(x: Quantized, dim: usize, dtype: IntDType) -> Int;
        fn q_argtopk(x: Quantized, dim: usize, k: usize, dtype: IntDType) -> Int;
        fn q_topk(x: Quantized, dim: usize, k: usize) -> Quantized;
        fn q_argmin(x: Quantized, dim: usize, dtype: IntDType) -> Int;
        fn q_max(x: Quantized) -> Quantized;
        fn q_max_dim(x: Quantized, dim: usize) -> Quantized;
        fn q_max_dim_with_indices(x: Quantized, dim: usize, dtype: IntDType) -> {(QuantizedTensor<B>, IntTensor<B>)};
        fn q_min(x: Quantized) -> Quantized;
        fn q_min_dim(x: Quantized, dim: usize) -> Quantized;
        fn q_min_dim_with_indices(x: Quantized, dim: usize, dtype: IntDType) -> {(QuantizedTensor<B>, IntTensor<B>)};
        fn q_max_abs(x: Quantized) -> Quantized;
        fn q_max_abs_dim(x: Quantized, dim: usize) -> Quantized;
        fn q_any(x: Quantized, dtype: BoolDType) -> Bool;
        fn q_any_dim(x: Quantized, dim: usize, dtype: BoolDType) -> Bool;
        fn q_all(x: Quantized, dtype: BoolDType) -> Bool;
        fn q_all_dim(x: Quantized, dim: usize, dtype: BoolDType) -> Bool;
        fn q_sort(x: Quantized, dim: usize, descending: bool) -> Quantized;
        fn q_sort_with_indices(x: Quantized, dim: usize, descending: bool, dtype: IntDType)
            -> {(QuantizedTensor<B>, IntTensor<B>)};
        fn q_argsort(x: Quantized, dim: usize, descending: bool, dtype: IntDType) -> Int;
    }

    only_in_0_21! {
        forwarded! {
            fn q_device(x: {&QuantizedTensor<B>}) -> {B::Device};
        }

        fn quantize(
            x: Own<Self>,
            scheme: &QuantScheme,
            parameters: QuantizationParametersPrimitive<Self>,
        ) -> QuantizedTensor<B> {
            B::quantize(x.primitive, scheme, QuantizationParametersPrimitive { scales: parameters.scales.primitive })
        }
    }
}}

/// A decorator whose quantized tensors are those of its inner backend.
trait Transparent: Backend + Decorator<Inner: Backend<QuantizedTensorPrimitive = QuantizedTensor<Self>>> {}

impl<D: Backend + Decorator<Inner: Backend<QuantizedTensorPrimitive = QuantizedTensor<D>>>> Transparent for D {}

fn lift_primitive<D: Transparent>(primitive: TensorPrimitive<D::Inner>) -> TensorPrimitive<D> {
    match primitive {
        TensorPrimitive::Float(float) => TensorPrimitive::Float(D::lift(float)),
        TensorPrimitive::QFloat(quantized) => TensorPrimitive::QFloat(quantized),
    }
}

fn lower_primitive<D: Transparent>(primitive: TensorPrimitive<D>) -> TensorPrimitive<D::Inner> {
    match primitive {
        TensorPrimitive::Float(float) => TensorPrimitive::Float(D::inner(float)),
        TensorPrimitive::QFloat(quantized) => TensorPrimitive::QFloat(quantized),
    }
}

fn live_primitive<D: Transparent>(primitive: TensorPrimitive<D>) -> Live<D> {
    match primitive {
        TensorPrimitive::Float(float) => D::live(float),
        TensorPrimitive::QFloat(quantized) => D::fixed(Value::quantized(quantized)),
    }
}
