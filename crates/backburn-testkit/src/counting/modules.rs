//! The activation and module ops of [`Counting`].

use super::{Counting, log};
use burn_backend::ops::{
    ActivationOps, AttentionModuleOptions, ConvOptions, ConvTransposeOptions, DeformConv2dBackward, DeformConvOptions,
    InterpolateOptions, MaxPool1dBackward, MaxPool1dWithIndices, MaxPool2dBackward, MaxPool2dWithIndices, ModuleOps,
    UnfoldOptions,
};
use burn_backend::tensor::{BoolTensor, FloatTensor, IntTensor};
use burn_backend::{Backend, Scalar};

impl<B: Backend> ActivationOps<Self> for Counting<B> {
    forward! {
        (tensor: FloatTensor<B>, negative_slope: Scalar) -> FloatTensor<B> { leaky_relu }
        (tensor: FloatTensor<B>) -> FloatTensor<B> { relu gelu sigmoid log_sigmoid }
        (output: FloatTensor<B>, grad: FloatTensor<B>) -> FloatTensor<B> {
            relu_backward prelu gelu_backward sigmoid_backward log_sigmoid_backward
        }
        (tensor: FloatTensor<B>, alpha: Scalar, beta: Scalar) -> FloatTensor<B> { hard_sigmoid }
        (tensor: FloatTensor<B>, dim: usize) -> FloatTensor<B> { softmax log_softmax softmin }
    }
}

impl<B: Backend> ModuleOps<Self> for Counting<B> {
    forward! {
        (weights: FloatTensor<B>, indices: IntTensor<B>) -> FloatTensor<B> { embedding }
        (weights: FloatTensor<B>, output_grad: FloatTensor<B>, indices: IntTensor<B>) -> FloatTensor<B> {
            embedding_backward
        }
        (x: FloatTensor<B>, weight: FloatTensor<B>, bias: Option<FloatTensor<B>>) -> FloatTensor<B> { linear }
        (weight: FloatTensor<B>, output_grad: FloatTensor<B>) -> FloatTensor<B> { linear_x_backward }
        (x: FloatTensor<B>, output_grad: FloatTensor<B>) -> FloatTensor<B> { linear_weight_backward }
        (output_grad: FloatTensor<B>) -> FloatTensor<B> { linear_bias_backward }
        (
            x: FloatTensor<B>, weight: FloatTensor<B>, bias: Option<FloatTensor<B>>, options: ConvOptions<1>
        ) -> FloatTensor<B> { conv1d }
        (
            x: FloatTensor<B>, weight: FloatTensor<B>, output_grad: FloatTensor<B>, options: ConvOptions<1>
        ) -> FloatTensor<B> { conv1d_x_backward conv1d_weight_backward }
        (x: FloatTensor<B>, bias: FloatTensor<B>, output_grad: FloatTensor<B>) -> FloatTensor<B> {
            conv1d_bias_backward conv2d_bias_backward conv3d_bias_backward conv_transpose1d_bias_backward
            conv_transpose2d_bias_backward conv_transpose3d_bias_backward
        }
        (
            x: FloatTensor<B>, weight: FloatTensor<B>, bias: Option<FloatTensor<B>>, options: ConvOptions<2>
        ) -> FloatTensor<B> { conv2d }
        (
            x: FloatTensor<B>, weight: FloatTensor<B>, output_grad: FloatTensor<B>, options: ConvOptions<2>
        ) -> FloatTensor<B> { conv2d_x_backward conv2d_weight_backward }
        (
            x: FloatTensor<B>, offset: FloatTensor<B>, weight: FloatTensor<B>, mask: Option<FloatTensor<B>>,
            bias: Option<FloatTensor<B>>, options: DeformConvOptions<2>
        ) -> FloatTensor<B> { deform_conv2d }
        (
            x: FloatTensor<B>, weight: FloatTensor<B>, bias: Option<FloatTensor<B>>, options: ConvOptions<3>
        ) -> FloatTensor<B> { conv3d }
        (
            x: FloatTensor<B>, weight: FloatTensor<B>, output_grad: FloatTensor<B>, options: ConvOptions<3>
        ) -> FloatTensor<B> { conv3d_x_backward conv3d_weight_backward }
        (
            x: FloatTensor<B>, weight: FloatTensor<B>, bias: Option<FloatTensor<B>>, options: ConvTransposeOptions<1>
        ) -> FloatTensor<B> { conv_transpose1d }
        (weight: FloatTensor<B>, output_grad: FloatTensor<B>, options: ConvTransposeOptions<1>) -> FloatTensor<B> {
            conv_transpose1d_x_backward
        }
        (
            x: FloatTensor<B>, weight: FloatTensor<B>, output_grad: FloatTensor<B>, options: ConvTransposeOptions<1>
        ) -> FloatTensor<B> { conv_transpose1d_weight_backward }
        (
            x: FloatTensor<B>, weight: FloatTensor<B>, bias: Option<FloatTensor<B>>, options: ConvTransposeOptions<2>
        ) -> FloatTensor<B> { conv_transpose2d }
        (weight: FloatTensor<B>, output_grad: FloatTensor<B>, options: ConvTransposeOptions<2>) -> FloatTensor<B> {
            conv_transpose2d_x_backward
        }
        (
            x: FloatTensor<B>, weight: FloatTensor<B>, output_grad: FloatTensor<B>, options: ConvTransposeOptions<2>
        ) -> FloatTensor<B> { conv_transpose2d_weight_backward }
        (
            x: FloatTensor<B>, weight: FloatTensor<B>, bias: Option<FloatTensor<B>>, options: ConvTransposeOptions<3>
        ) -> FloatTensor<B> { conv_transpose3d }
        (weight: FloatTensor<B>, output_grad: FloatTensor<B>, options: ConvTransposeOptions<3>) -> FloatTensor<B> {
            conv_transpose3d_x_backward
        }
        (
            x: FloatTensor<B>, weight: FloatTensor<B>, output_grad: FloatTensor<B>, options: ConvTransposeOptions<3>
        ) -> FloatTensor<B> { conv_transpose3d_weight_backward }
        (x: FloatTensor<B>, kernel_size: [usize; 2], options: UnfoldOptions) -> FloatTensor<B> { unfold4d }
        (
            x: FloatTensor<B>, kernel_size: usize, stride: usize, padding: usize, count_include_pad: bool,
            ceil_mode: bool
        ) -> FloatTensor<B> { avg_pool1d }
        (
            x: FloatTensor<B>, grad: FloatTensor<B>, kernel_size: usize, stride: usize, padding: usize,
            count_include_pad: bool, ceil_mode: bool
        ) -> FloatTensor<B> { avg_pool1d_backward }
        (
            x: FloatTensor<B>, kernel_size: [usize; 2], stride: [usize; 2], padding: [usize; 2],
            count_include_pad: bool, ceil_mode: bool
        ) -> FloatTensor<B> { avg_pool2d }
        (
            x: FloatTensor<B>, grad: FloatTensor<B>, kernel_size: [usize; 2], stride: [usize; 2], padding: [usize; 2],
            count_include_pad: bool, ceil_mode: bool
        ) -> FloatTensor<B> { avg_pool2d_backward }
        (x: FloatTensor<B>, output_size: [usize; 2]) -> FloatTensor<B> { adaptive_avg_pool2d }
        (x: FloatTensor<B>, grad: FloatTensor<B>) -> FloatTensor<B> {
            adaptive_avg_pool2d_backward adaptive_avg_pool1d_backward
        }
        (x: FloatTensor<B>, output_size: usize) -> FloatTensor<B> { adaptive_avg_pool1d }
        (
            x: FloatTensor<B>, kernel_size: usize, stride: usize, padding: usize, dilation: usize, ceil_mode: bool
        ) -> FloatTensor<B> { max_pool1d }
        (
            x: FloatTensor<B>, kernel_size: [usize; 2], stride: [usize; 2], padding: [usize; 2], dilation: [usize; 2],
            ceil_mode: bool
        ) -> FloatTensor<B> { max_pool2d }
        (x: FloatTensor<B>, output_size: [usize; 2], options: InterpolateOptions) -> FloatTensor<B> { interpolate }
        (
            x: FloatTensor<B>, grad: FloatTensor<B>, output_size: [usize; 2], options: InterpolateOptions
        ) -> FloatTensor<B> { interpolate_backward }
        (
            query: FloatTensor<B>, key: FloatTensor<B>, value: FloatTensor<B>, mask: Option<BoolTensor<B>>,
            attn_bias: Option<FloatTensor<B>>, options: AttentionModuleOptions
        ) -> FloatTensor<B> { attention }
        (
            tensor: FloatTensor<B>, gamma: FloatTensor<B>, beta: Option<FloatTensor<B>>, epsilon: f64
        ) -> FloatTensor<B> { layer_norm }
        (
            log_probs: FloatTensor<B>, targets: IntTensor<B>, input_lengths: IntTensor<B>, target_lengths: IntTensor<B>,
            blank: usize
        ) -> FloatTensor<B> { ctc_loss }
        () -> bool { has_ctc_loss_backward }
        (
            log_probs: FloatTensor<B>, targets: IntTensor<B>, input_lengths: IntTensor<B>, target_lengths: IntTensor<B>,
            grad_loss: FloatTensor<B>, blank: usize
        ) -> FloatTensor<B> { ctc_loss_backward }
        (signal: FloatTensor<B>, dim: usize, n: Option<usize>) -> (FloatTensor<B>, FloatTensor<B>) { rfft }
        (spectrum_re: FloatTensor<B>, spectrum_im: FloatTensor<B>, dim: usize, n: Option<usize>) -> FloatTensor<B> {
            irfft
        }
    }

    fn deform_conv2d_backward(
        x: FloatTensor<B>,
        offset: FloatTensor<B>,
        weight: FloatTensor<B>,
        mask: Option<FloatTensor<B>>,
        bias: Option<FloatTensor<B>>,
        output_grad: FloatTensor<B>,
        options: DeformConvOptions<2>,
    ) -> DeformConv2dBackward<Self> {
        log("deform_conv2d_backward");
        let DeformConv2dBackward { x_grad, offset_grad, weight_grad, mask_grad, bias_grad } =
            B::deform_conv2d_backward(x, offset, weight, mask, bias, output_grad, options);
        DeformConv2dBackward { x_grad, offset_grad, weight_grad, mask_grad, bias_grad }
    }

    fn max_pool1d_with_indices(
        x: FloatTensor<B>,
        kernel_size: usize,
        stride: usize,
        padding: usize,
        dilation: usize,
        ceil_mode: bool,
    ) -> MaxPool1dWithIndices<Self> {
        log("max_pool1d_with_indices");
        let MaxPool1dWithIndices { output, indices } =
            B::max_pool1d_with_indices(x, kernel_size, stride, padding, dilation, ceil_mode);
        MaxPool1dWithIndices { output, indices }
    }

    fn max_pool1d_with_indices_backward(
        x: FloatTensor<B>,
        kernel_size: usize,
        stride: usize,
        padding: usize,
        dilation: usize,
        ceil_mode: bool,
        output_grad: FloatTensor<B>,
        indices: IntTensor<B>,
    ) -> MaxPool1dBackward<Self> {
        log("max_pool1d_with_indices_backward");
        let MaxPool1dBackward { x_grad } = B::max_pool1d_with_indices_backward(
            x,
            kernel_size,
            stride,
            padding,
            dilation,
            ceil_mode,
            output_grad,
            indices,
        );
        MaxPool1dBackward { x_grad }
    }

    fn max_pool2d_with_indices(
        x: FloatTensor<B>,
        kernel_size: [usize; 2],
        stride: [usize; 2],
        padding: [usize; 2],
        dilation: [usize; 2],
        ceil_mode: bool,
    ) -> MaxPool2dWithIndices<Self> {
        log("max_pool2d_with_indices");
        let MaxPool2dWithIndices { output, indices } =
            B::max_pool2d_with_indices(x, kernel_size, stride, padding, dilation, ceil_mode);
        MaxPool2dWithIndices { output, indices }
    }

    fn max_pool2d_with_indices_backward(
        x: FloatTensor<B>,
        kernel_size: [usize; 2],
        stride: [usize; 2],
        padding: [usize; 2],
        dilation: [usize; 2],
        ceil_mode: bool,
        output_grad: FloatTensor<B>,
        indices: IntTensor<B>,
    ) -> MaxPool2dBackward<Self> {
        log("max_pool2d_with_indices_backward");
        let MaxPool2dBackward { x_grad } = B::max_pool2d_with_indices_backward(
            x,
            kernel_size,
            stride,
            padding,
            dilation,
            ceil_mode,
            output_grad,
            indices,
        );
        MaxPool2dBackward { x_grad }
    }
}
