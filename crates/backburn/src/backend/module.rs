//! Burn's module methods.

use alloc::sync::Arc;
use alloc::vec::Vec;

use backburn_core::ops::machine::{Machine, Signature, Val};
use backburn_core::ops::rule::families::{Bilinear, bias_gradient};
use backburn_core::ops::*;
use burn_backend::ops::*;
use burn_backend::tensor::IntTensor;
use burn_backend::{Backend, TensorMetadata};

use super::conv;
use super::decorator::{Decorator, Own};
use super::geometry::{avg_pool, deformable, max_pool, patches, resize, transposed};

pub(crate) type Pair = [usize; 2];

/// Every module method, as ops.
#[rustfmt::skip]
macro_rules! module_formulas { () => {
    recorded! {
        fn linear(x: Float, weight: Float, bias: MaybeFloat) => Linear.of(operands([x, weight], [bias]));
        fn linear_x_backward(weight: Float, grad: Float) => {
            let x = grad.meta().reshaped(grad.shape().with(grad.shape().last_dim(), weight.shape()[0]));
            Linear.transpose_left(&x, weight, grad)
        };
        fn linear_weight_backward(x: Float, grad: Float) => x.rows().transposed().matmul(grad.rows());
        fn linear_bias_backward(grad: Float) => bias_gradient(grad.rows(), 1);
        fn embedding(table: Float, indices: Int) => Embedding.of([table, indices]);
        fn embedding_backward(table: Like, grad: Float, indices: Int) => {
            let lookups = indices.shape().count();
            SelectAdd { dim: 0 }.of([grad.zeros(table), indices.reshape_indices([lookups]), grad.rows()])
        };
        fn layer_norm(x: Float, gamma: Float, beta: MaybeFloat, epsilon: f64) =>
            LayerNorm { epsilon }.of(operands([x, gamma], [beta]));
        fn attention(
            query: Float, key: Float, value: Float, mask: MaybeBool, bias: MaybeFloat, options: AttentionModuleOptions
        ) => {
            let AttentionModuleOptions { scale, softcap, is_causal: causal } = options;
            let op = Attention { scale, softcap, causal, has_bias: bias.is_some(), has_mask: mask.is_some() };
            op.of(operands([query, key, value], [bias, mask]))
        };
        fn ctc_loss(log_probs: Float, targets: Int, frames: Int, labels: Int, blank: usize) =>
            CtcLoss { blank }.of([log_probs, targets, frames, labels]);

        fn conv1d(x: Float, weight: Float, bias: MaybeFloat, options: {ConvOptions<1>}) =>
            conv(options).of(operands([x, weight], [bias]));
        fn conv1d_x_backward(x: Like, weight: Float, grad: Float, options: {ConvOptions<1>}) =>
            conv(options).input_grad(&x, weight, grad);
        fn conv1d_bias_backward(_x: Like, _bias: Like, grad: Float) => bias_gradient(grad, 1);
        fn conv_transpose1d(x: Float, weight: Float, bias: MaybeFloat, options: {ConvTransposeOptions<1>}) =>
            transposed(options).of(operands([x, weight], [bias]));
        fn conv_transpose1d_x_backward(weight: Float, grad: Float, options: {ConvTransposeOptions<1>}) =>
            transposed_input_grad(transposed(options), weight, grad);
        fn conv_transpose1d_weight_backward(x: Float, weight: Like, grad: Float, options: {ConvTransposeOptions<1>}) =>
            transposed(options).weight_grad(x, &weight, grad);
        fn conv_transpose1d_bias_backward(_x: Like, _bias: Like, grad: Float) => bias_gradient(grad, 1);

        fn conv2d(x: Float, weight: Float, bias: MaybeFloat, options: {ConvOptions<2>}) =>
            conv(options).of(operands([x, weight], [bias]));
        fn conv2d_x_backward(x: Like, weight: Float, grad: Float, options: {ConvOptions<2>}) =>
            conv(options).input_grad(&x, weight, grad);
        fn conv2d_bias_backward(_x: Like, _bias: Like, grad: Float) => bias_gradient(grad, 1);
        fn conv_transpose2d(x: Float, weight: Float, bias: MaybeFloat, options: {ConvTransposeOptions<2>}) =>
            transposed(options).of(operands([x, weight], [bias]));
        fn conv_transpose2d_x_backward(weight: Float, grad: Float, options: {ConvTransposeOptions<2>}) =>
            transposed_input_grad(transposed(options), weight, grad);
        fn conv_transpose2d_weight_backward(x: Float, weight: Like, grad: Float, options: {ConvTransposeOptions<2>}) =>
            transposed(options).weight_grad(x, &weight, grad);
        fn conv_transpose2d_bias_backward(_x: Like, _bias: Like, grad: Float) => bias_gradient(grad, 1);

        fn conv3d(x: Float, weight: Float, bias: MaybeFloat, options: {ConvOptions<3>}) =>
            conv(options).of(operands([x, weight], [bias]));
        fn conv3d_x_backward(x: Like, weight: Float, grad: Float, options: {ConvOptions<3>}) =>
            conv(options).input_grad(&x, weight, grad);
        fn conv3d_bias_backward(_x: Like, _bias: Like, grad: Float) => bias_gradient(grad, 1);
        fn conv_transpose3d(x: Float, weight: Float, bias: MaybeFloat, options: {ConvTransposeOptions<3>}) =>
            transposed(options).of(operands([x, weight], [bias]));
        fn conv_transpose3d_x_backward(weight: Float, grad: Float, options: {ConvTransposeOptions<3>}) =>
            transposed_input_grad(transposed(options), weight, grad);
        fn conv_transpose3d_weight_backward(x: Float, weight: Like, grad: Float, options: {ConvTransposeOptions<3>}) =>
            transposed(options).weight_grad(x, &weight, grad);
        fn conv_transpose3d_bias_backward(_x: Like, _bias: Like, grad: Float) => bias_gradient(grad, 1);
        fn deform_conv2d(
            x: Float, offset: Float, weight: Float, mask: MaybeFloat, bias: MaybeFloat, options: {DeformConvOptions<2>}
        ) => deformable(options, mask.is_some()).of(operands([x, offset, weight], [mask, bias]));
        fn unfold4d(x: Float, kernel: Pair, options: UnfoldOptions) => patches(kernel, options).of([x]);

        fn avg_pool1d(x: Float, kernel: usize, stride: usize, padding: usize, count_padding: bool, ceil_mode: bool) =>
            avg_pool([[kernel], [stride], [padding]], count_padding, ceil_mode).of([x]);
        fn avg_pool2d(x: Float, kernel: Pair, stride: Pair, padding: Pair, count_padding: bool, ceil_mode: bool) =>
            avg_pool([kernel, stride, padding], count_padding, ceil_mode).of([x]);
        fn adaptive_avg_pool1d(x: Float, len: usize) => AdaptiveAvgPool([len].into()).of([x]);
        fn adaptive_avg_pool2d(x: Float, size: Pair) => AdaptiveAvgPool(size.into()).of([x]);
        fn adaptive_avg_pool1d_backward(input: Like, grad: Float) => AdaptiveAvgPoolGrad { input }.of([grad]);
        fn adaptive_avg_pool2d_backward(input: Like, grad: Float) => AdaptiveAvgPoolGrad { input }.of([grad]);

        fn conv1d_weight_backward(x: Float, weight: Like, grad: Float, options: {ConvOptions<1>}) =>
            conv(options).weight_grad(x, &weight, grad);
        fn conv2d_weight_backward(x: Float, weight: Like, grad: Float, options: {ConvOptions<2>}) =>
            conv(options).weight_grad(x, &weight, grad);
        fn conv3d_weight_backward(x: Float, weight: Like, grad: Float, options: {ConvOptions<3>}) =>
            conv(options).weight_grad(x, &weight, grad);
        fn avg_pool1d_backward(
            x: Like, grad: Float, kernel: usize, stride: usize, padding: usize, count_padding: bool, ceil_mode: bool
        ) => {
            let pool = avg_pool([[kernel], [stride], [padding]], count_padding, ceil_mode);
            AvgPoolGrad { pool, input: Arc::new(x) }.of([grad])
        };
        fn avg_pool2d_backward(
            x: Like, grad: Float, kernel: Pair, stride: Pair, padding: Pair, count_padding: bool, ceil_mode: bool
        ) => {
            let pool = avg_pool([kernel, stride, padding], count_padding, ceil_mode);
            AvgPoolGrad { pool, input: Arc::new(x) }.of([grad])
        };
        // Burn defines this method with the share of a log-softmax upstream, which is added here.
        fn ctc_loss_backward(log_probs: Float, targets: Int, frames: Int, labels: Int, grad: Float, blank: usize) => {
            let exact = CtcLossGrad(CtcLoss { blank }).of([log_probs.clone(), targets, frames, labels, grad]);
            exact.clone() - log_probs.exp() * exact.sum_dim(2)
        };
    }

    picking! {
        fn max_pool1d(x: Float, kernel: usize, stride: usize, padding: usize, dilation: usize, ceil_mode: bool) =>
            Self::values(max_pool([[kernel], [stride], [padding], [dilation]], ceil_mode).all_of([x]));
        fn max_pool2d(x: Float, kernel: Pair, stride: Pair, padding: Pair, dilation: Pair, ceil_mode: bool) =>
            Self::values(max_pool([kernel, stride, padding, dilation], ceil_mode).all_of([x]));
    }

    fn has_ctc_loss_backward() -> bool {
        true
    }

    fn deform_conv2d_backward(
        x: Own<Self>,
        offset: Own<Self>,
        weight: Own<Self>,
        mask: Option<Own<Self>>,
        bias: Option<Own<Self>>,
        grad: Own<Self>,
        options: DeformConvOptions<2>,
    ) -> DeformConv2dBackward<Self> {
        let bias_grad = bias.map(|_| Self::tensor(bias_gradient(Self::live(grad.clone()), 1)));
        let op = DeformConvGrad(deformable(options, mask.is_some()));
        let args = operands([x, offset, weight], [mask, Some(grad)]).into_iter().map(Self::live).collect();
        let mut grads = op.all_of(args).into_iter().map(Self::tensor);
        let [x_grad, offset_grad, weight_grad] = core::array::from_fn(|_| grads.next().expect("three gradients"));
        DeformConv2dBackward { x_grad, offset_grad, weight_grad, mask_grad: grads.next(), bias_grad }
    }

    fn max_pool1d_with_indices_backward(
        x: Own<Self>,
        kernel: usize,
        stride: usize,
        padding: usize,
        dilation: usize,
        ceil_mode: bool,
        grad: Own<Self>,
        indices: IntTensor<Self>,
    ) -> MaxPool1dBackward<Self> {
        let pool = max_pool([[kernel], [stride], [padding], [dilation]], ceil_mode);
        let unpool = MaxPoolGrad { pool, input: Arc::new(operand!(x: Like)) };
        MaxPool1dBackward { x_grad: Self::tensor(unpool.of([Self::live(grad), operand!(indices: Int)])) }
    }

    fn max_pool2d_with_indices_backward(
        x: Own<Self>,
        kernel: Pair,
        stride: Pair,
        padding: Pair,
        dilation: Pair,
        ceil_mode: bool,
        grad: Own<Self>,
        indices: IntTensor<Self>,
    ) -> MaxPool2dBackward<Self> {
        let pool = max_pool([kernel, stride, padding, dilation], ceil_mode);
        let unpool = MaxPoolGrad { pool, input: Arc::new(operand!(x: Like)) };
        MaxPool2dBackward { x_grad: Self::tensor(unpool.of([Self::live(grad), operand!(indices: Int)])) }
    }

    only_in_0_21! {
        recorded! {
            fn irfft(re: Float, im: Float, dim: usize, len: {Option<usize>}) =>
                Irfft { dim, len: len.unwrap_or_else(|| 2 * (re.shape()[dim] - 1)) }.of([re, im]);
            fn interpolate(x: Float, size: Pair, options: InterpolateOptions) => resize(size, options).of([x]);
            fn interpolate_backward(x: Like, grad: Float, size: Pair, options: InterpolateOptions) =>
                InterpolateGrad { resize: resize(size, options), input: Arc::new(x) }.of([grad]);
        }

        #[allow(unused_mut)]
        fn rfft(mut x: Own<Self>, dim: usize, len: Option<usize>) -> (Own<Self>, Own<Self>) {
            autocast!(rfft(x: Float));
            let len = len.unwrap_or_else(|| x.shape()[dim]);
            Rfft { dim, len }.all_of([Self::live(x)]).map(Self::tensor).into()
        }

        fn max_pool1d_with_indices(
            x: Own<Self>,
            kernel: usize,
            stride: usize,
            padding: usize,
            dilation: usize,
            ceil_mode: bool,
        ) -> MaxPool1dWithIndices<Self> {
            let pool = max_pool([[kernel], [stride], [padding], [dilation]], ceil_mode);
            let [output, indices] = pool.all_of([Self::live(x)]);
            MaxPool1dWithIndices { output: Self::tensor(output), indices: Self::indices(indices) }
        }

        fn max_pool2d_with_indices(
            x: Own<Self>,
            kernel: Pair,
            stride: Pair,
            padding: Pair,
            dilation: Pair,
            ceil_mode: bool,
        ) -> MaxPool2dWithIndices<Self> {
            let [output, indices] = max_pool([kernel, stride, padding, dilation], ceil_mode).all_of([Self::live(x)]);
            MaxPool2dWithIndices { output: Self::tensor(output), indices: Self::indices(indices) }
        }
    }
}}
pub(crate) use module_formulas;

decorate! { ModuleOps { module_formulas! {} } }

/// The required operands, then those of the optional ones that are given.
pub(crate) fn operands<T, const R: usize, const O: usize>(required: [T; R], optional: [Option<T>; O]) -> Vec<T> {
    let mut all = Vec::with_capacity(R + O);
    all.extend(required.into_iter().chain(optional.into_iter().flatten()));
    all
}

/// Burn does not pass the input of a transposed convolution, so its shape is worked out from the result's.
pub(crate) fn transposed_input_grad<M: Machine>(conv: Conv, weight: Val<M>, grad: Val<M>) -> Val<M> {
    let (ConvGeometry { sliding, padding_out, .. }, kernel) = (&*conv.0, weight.shape());
    let mut input = grad.shape().with(1, kernel[0]);
    for (axis, len) in input[2..].iter_mut().enumerate() {
        let covered = *len + 2 * sliding.padding[axis] - padding_out.as_ref().map_or(0, |padding| padding[axis]);
        *len = (covered - sliding.reach(axis, kernel[axis + 2]) - 1) / sliding.stride[axis] + 1;
    }
    conv.input_grad(&input, weight, grad)
}
