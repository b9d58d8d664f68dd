//! Convolutions.

use super::prelude::*;
use super::{floats, stand_in};

macro_rules! conv_methods {
    (ModuleOps) => {
        methods! {
            fn conv1d(x: Float, weight: Float, bias: MaybeFloat, options: {ConvOptions<1>}) =>
                geometry::conv(options).of(operands([x, weight], [bias]));
            fn conv1d_x_backward(x: Like, weight: Float, grad: Float, options: {ConvOptions<1>}) =>
                geometry::conv(options).input_grad(&x, weight, grad);
            fn conv1d_weight_backward(x: Float, weight: Like, grad: Float, options: {ConvOptions<1>}) =>
                geometry::conv(options).weight_grad(x, &weight, grad);
            fn conv1d_bias_backward(_x: Like, _bias: Like, grad: Float) => bias_gradient(grad, 1);

            fn conv_transpose1d(x: Float, weight: Float, bias: MaybeFloat, options: {Transposed<1>}) =>
                geometry::transposed(options).of(operands([x, weight], [bias]));
            fn conv_transpose1d_x_backward(weight: Float, grad: Float, options: {Transposed<1>}) =>
                geometry::transposed(options).transposed_input_grad(weight, grad);
            fn conv_transpose1d_weight_backward(x: Float, weight: Like, grad: Float, options: {Transposed<1>}) =>
                geometry::transposed(options).weight_grad(x, &weight, grad);
            fn conv_transpose1d_bias_backward(_x: Like, _bias: Like, grad: Float) => bias_gradient(grad, 1);

            fn conv2d(x: Float, weight: Float, bias: MaybeFloat, options: {ConvOptions<2>}) =>
                geometry::conv(options).of(operands([x, weight], [bias]));
            fn conv2d_x_backward(x: Like, weight: Float, grad: Float, options: {ConvOptions<2>}) =>
                geometry::conv(options).input_grad(&x, weight, grad);
            fn conv2d_weight_backward(x: Float, weight: Like, grad: Float, options: {ConvOptions<2>}) =>
                geometry::conv(options).weight_grad(x, &weight, grad);
            fn conv2d_bias_backward(_x: Like, _bias: Like, grad: Float) => bias_gradient(grad, 1);

            fn conv_transpose2d(x: Float, weight: Float, bias: MaybeFloat, options: {Transposed<2>}) =>
                geometry::transposed(options).of(operands([x, weight], [bias]));
            fn conv_transpose2d_x_backward(weight: Float, grad: Float, options: {Transposed<2>}) =>
                geometry::transposed(options).transposed_input_grad(weight, grad);
            fn conv_transpose2d_weight_backward(x: Float, weight: Like, grad: Float, options: {Transposed<2>}) =>
                geometry::transposed(options).weight_grad(x, &weight, grad);
            fn conv_transpose2d_bias_backward(_x: Like, _bias: Like, grad: Float) => bias_gradient(grad, 1);

            fn conv3d(x: Float, weight: Float, bias: MaybeFloat, options: {ConvOptions<3>}) =>
                geometry::conv(options).of(operands([x, weight], [bias]));
            fn conv3d_x_backward(x: Like, weight: Float, grad: Float, options: {ConvOptions<3>}) =>
                geometry::conv(options).input_grad(&x, weight, grad);
            fn conv3d_weight_backward(x: Float, weight: Like, grad: Float, options: {ConvOptions<3>}) =>
                geometry::conv(options).weight_grad(x, &weight, grad);
            fn conv3d_bias_backward(_x: Like, _bias: Like, grad: Float) => bias_gradient(grad, 1);

            fn conv_transpose3d(x: Float, weight: Float, bias: MaybeFloat, options: {Transposed<3>}) =>
                geometry::transposed(options).of(operands([x, weight], [bias]));
            fn conv_transpose3d_x_backward(weight: Float, grad: Float, options: {Transposed<3>}) =>
                geometry::transposed(options).transposed_input_grad(weight, grad);
            fn conv_transpose3d_weight_backward(x: Float, weight: Like, grad: Float, options: {Transposed<3>}) =>
                geometry::transposed(options).weight_grad(x, &weight, grad);
            fn conv_transpose3d_bias_backward(_x: Like, _bias: Like, grad: Float) => bias_gradient(grad, 1);

            fn unfold4d(x: Float, kernel: Pair, options: UnfoldOptions) => geometry::patches(kernel, options).of([x]);
            fn deform_conv2d(
                x: Float, offset: Float, weight: Float, mask: MaybeFloat, bias: MaybeFloat,
                options: {DeformConvOptions<2>}
            ) => geometry::deformable(options, mask.is_some()).of(operands([x, offset, weight], [mask, bias]));
            fn deform_conv2d_backward(
                x: Float, offset: Float, weight: Float, mask: MaybeFloat, bias: MaybeFloat, grad: Float,
                options: {DeformConvOptions<2>}
            ) -> {DeformConv2dBackward<Self>} => {
                let bias_grad = bias.map(|_| Self::into_float(bias_gradient(grad.clone(), 1)));
                let op = DeformConvGrad(geometry::deformable(options, mask.is_some()));
                let grads = op.all_of(operands([x, offset, weight], [mask, Some(grad)]));
                let mut grads = grads.into_iter().map(Self::into_float);
                let [x_grad, offset_grad, weight_grad] = core::array::from_fn(|_| grads.next().expect("a gradient"));
                DeformConv2dBackward { x_grad, offset_grad, weight_grad, mask_grad: grads.next(), bias_grad }
            };
        }
    };
    ($other:ident) => {};
}

/// Calls the one of six methods that suits a convolution: plain or transposed, and of its rank. The options come last.
macro_rules! by_geometry {
    ($conv:expr, $plain:tt $plain_args:tt, $transposed:tt $transposed_args:tt) => {
        match $conv.0.padding_out {
            None => by_geometry!(@rank $conv.0, conv_options, $plain $plain_args),
            Some(_) => by_geometry!(@rank $conv.0, transposed_options, $transposed $transposed_args),
        }
    };
    (@rank $geometry:expr, $options:ident, [$one:ident, $two:ident, $three:ident]($($arg:expr),+)) => {
        match $geometry.sliding.rank() {
            1 => B::$one($($arg),+, geometry::$options(&$geometry)),
            2 => B::$two($($arg),+, geometry::$options(&$geometry)),
            _ => B::$three($($arg),+, geometry::$options(&$geometry)),
        }
    };
}

kernels! {
    ConvInputGrad => |op, grad, weight| by_geometry!(
        op.conv,
        [conv1d_x_backward, conv2d_x_backward, conv3d_x_backward](stand_in::<B>(&op.input, &grad), weight, grad),
        [conv_transpose1d_x_backward, conv_transpose2d_x_backward, conv_transpose3d_x_backward](weight, grad)
    );
    ConvWeightGrad => |op, x, grad| {
        let weight = stand_in::<B>(&op.weight, &grad);
        by_geometry!(
            op.conv,
            [conv1d_weight_backward, conv2d_weight_backward, conv3d_weight_backward](x, weight, grad),
            [conv_transpose1d_weight_backward, conv_transpose2d_weight_backward, conv_transpose3d_weight_backward](
                x, weight, grad
            )
        )
    };
    Unfold4d => |op, x| {
        let Sliding { stride, padding, dilation } = &*op.sliding;
        B::unfold4d(x, op.kernel, UnfoldOptions::new(stride.dims(), padding.dims(), dilation.dims()))
    };
}

kernels! {
    values:
    Conv => |op, args| {
        let ([x, weight], mut rest) = floats(args);
        [Value::float(by_geometry!(
            op,
            [conv1d, conv2d, conv3d](x, weight, rest.next()),
            [conv_transpose1d, conv_transpose2d, conv_transpose3d](x, weight, rest.next())
        ))]
    };
    DeformConv => |op, args| {
        let ([x, offset, weight], mut rest) = floats(args);
        let mask = if op.has_mask { rest.next() } else { None };
        [Value::float(B::deform_conv2d(x, offset, weight, mask, rest.next(), geometry::deformable_options(op)))]
    };
    DeformConvGrad => |op, mut args| {
        let (grad, options) = (args.pop().expect("the last operand").float(), geometry::deformable_options(&op.0));
        let ([x, offset, weight], mut rest) = floats(args);
        let grads = B::deform_conv2d_backward(x, offset, weight, rest.next(), None, grad, options);
        let required = [grads.x_grad, grads.offset_grad, grads.weight_grad];
        required.into_iter().chain(grads.mask_grad).map(Value::float).collect()
    };
}
