//! Burn's methods on quantized tensors. These are constants; only a float that meets one in a product is tracked.

use burn_backend::TensorPrimitive;
use burn_backend::quantization::{QuantPropagation, QuantScheme, QuantizationParametersPrimitive};
use burn_backend::tensor::QuantizedTensor;

use super::ops::prelude::*;

decorate! { QTensorOps {
    fn q_matmul(a: TensorPrimitive<Self>, b: TensorPrimitive<Self>) -> TensorPrimitive<Self> {
        let is_tracked = |operand: &TensorPrimitive<Self>| matches!(operand, TensorPrimitive::Float(x) if x.is_tracked());
        let has_our_kernel = Burn::<B>::can(Capability::CpuKernels)
            && matches!((&a, &b), (TensorPrimitive::Float(x), TensorPrimitive::QFloat(_)) if gives_floats::<B>(&x.device()));
        if !(is_tracked(&a) || is_tracked(&b) || has_our_kernel) {
            let [a, b] = [a, b].map(|operand| with_float(operand, |float| float.primitive));
            return with_float(B::q_matmul(a, b), Self::lift);
        }
        let operands = [a, b].map(|operand| match operand {
            TensorPrimitive::Float(float) => Self::from_float(float),
            TensorPrimitive::QFloat(quantized) => Self::fixed(Value::quantized(quantized)),
        });
        TensorPrimitive::Float(Self::into_float(QuantizedMatmul.of(operands)))
    }

    fn dequantize(x: QuantizedTensor<B>, dtype: FloatDType) -> FloatTensor<Self> {
        Self::into_float(Dequantize(convert::our_dtype(dtype.into())).of([Self::fixed(Value::quantized(x))]))
    }

    fn quantize(
        x: FloatTensor<Self>,
        scheme: &QuantScheme,
        parameters: QuantizationParametersPrimitive<Self>,
    ) -> QuantizedTensor<B> {
        refuse_in_trace::<B>();
        let (scales, global) = (parameters.scales.primitive, parameters.global.map(|global| global.primitive));
        B::quantize(x.primitive, scheme, QuantizationParametersPrimitive { scales, global })
    }

    fn quantize_dynamic(x: FloatTensor<Self>, scheme: &QuantScheme) -> QuantizedTensor<B> {
        refuse_in_trace::<B>();
        B::quantize_dynamic(x.primitive, scheme)
    }

    forwarded! {
        fn q_from_data(data: TensorData, device: Device) -> Quantized;
        fn q_reshape(x: Quantized, shape: Shape) -> Quantized;
        fn q_into_data(x: Quantized) -> Data;
        fn q_detach(x: Quantized) -> Quantized;
        fn q_set_require_grad(x: Quantized, require_grad: bool) -> Quantized;
        fn q_is_require_grad(x: {&QuantizedTensor<B>}) -> bool;
        fn q_expand(x: Quantized, shape: Shape) -> Quantized;
        fn q_transpose(x: Quantized) -> Quantized;
        fn q_swap_dims(x: Quantized, dim1: usize, dim2: usize) -> Quantized;
        fn q_permute(x: Quantized, axes: Axes) -> Quantized;
        fn q_flip(x: Quantized, axes: Axes) -> Quantized;
        fn q_select(x: Quantized, dim: usize, indices: Int) -> Quantized;
        fn q_slice(x: Quantized, slices: Slices) -> Quantized;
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
        fn q_topk_with_indices(x: Quantized, dim: usize, k: usize, dtype: IntDType)
            -> {(QuantizedTensor<B>, IntTensor<B>)};
        fn q_argmin(x: Quantized, dim: usize, dtype: IntDType) -> Int;
        fn q_max(x: Quantized) -> Quantized;
        fn q_max_dim(x: Quantized, dim: usize) -> Quantized;
        fn q_max_dim_with_indices(x: Quantized, dim: usize, dtype: IntDType) -> {(QuantizedTensor<B>, IntTensor<B>)};
        fn q_min(x: Quantized) -> Quantized;
        fn q_min_dim(x: Quantized, dim: usize) -> Quantized;
        fn q_min_dim_with_indices(x: Quantized, dim: usize, dtype: IntDType) -> {(QuantizedTensor<B>, IntTensor<B>)};
        fn q_max_abs(x: Quantized) -> Quantized;
        fn q_max_abs_dim(x: Quantized, dim: usize) -> Quantized;
        fn q_any(x: Quantized, dtype: BoolDType) -> Mask;
        fn q_any_dim(x: Quantized, dim: usize, dtype: BoolDType) -> Mask;
        fn q_all(x: Quantized, dtype: BoolDType) -> Mask;
        fn q_all_dim(x: Quantized, dim: usize, dtype: BoolDType) -> Mask;
        fn q_sort(x: Quantized, dim: usize, descending: bool) -> Quantized;
        fn q_sort_with_indices(x: Quantized, dim: usize, descending: bool, dtype: IntDType)
            -> {(QuantizedTensor<B>, IntTensor<B>)};
        fn q_argsort(x: Quantized, dim: usize, descending: bool, dtype: IntDType) -> Int;
}

    fn q_to_device(x: QuantizedTensor<B>, device: &B::Device) -> QuantizedTensor<B> {
        super::moved(x, device, B::q_to_device)
    }
}}

/// A float or quantized tensor on another backend, which has the same quantized ones.
fn with_float<From: Backend, To: Backend<QuantizedTensorPrimitive = QuantizedTensor<From>>>(
    primitive: TensorPrimitive<From>,
    convert: impl FnOnce(FloatTensor<From>) -> FloatTensor<To>,
) -> TensorPrimitive<To> {
    match primitive {
        TensorPrimitive::Float(float) => TensorPrimitive::Float(convert(float)),
        TensorPrimitive::QFloat(quantized) => TensorPrimitive::QFloat(quantized),
    }
}

/// Whether a product with a quantized tensor on `device` is not quantized in its turn.
fn gives_floats<B: Backend>(device: &B::Device) -> bool {
    burn_backend::get_or_init_device_settings::<B>(device).quantization.propagation == QuantPropagation::Inhibit
}

fn refuse_in_trace<B: Backend>() {
    #[cfg(feature = "trace")]
    if Burn::<B>::can(Capability::Traces) {
        backburn_core::program::tracing::refuse(backburn_core::program::ProgramError::quantized());
    }
}
