//! Convolution kernels.

use backburn_core::meta::Shape;
use backburn_core::ops::rule::Composite;

use burn_backend::ops::{ConvOptions, ConvTransposeOptions, DeformConvOptions};

use super::prelude::*;
use super::views::unstrided;
use super::{empty, patches};

/// Calls the one of three kernels that has the geometry's rank, with the given arguments and then the options.
macro_rules! by_rank {
    ($geometry:expr, $options:ident, [$one:ident, $two:ident, $three:ident]($($arg:expr),+)) => {
        match $geometry.sliding.rank() {
            1 => B::$one($($arg),+, $options($geometry)),
            2 => B::$two($($arg),+, $options($geometry)),
            _ => B::$three($($arg),+, $options($geometry)),
        }
    };
}

fn plain<const N: usize>(geometry: &ConvGeometry) -> ConvOptions<N> {
    let Sliding { stride, padding, dilation } = &geometry.sliding;
    ConvOptions::new(stride.dims(), padding.dims(), dilation.dims(), geometry.groups)
}

fn transposed<const N: usize>(geometry: &ConvGeometry) -> ConvTransposeOptions<N> {
    let Sliding { stride, padding, dilation } = &geometry.sliding;
    let padding_out = geometry.padding_out.as_ref().map_or([0; N], Shape::dims);
    ConvTransposeOptions::new(stride.dims(), padding.dims(), padding_out, dilation.dims(), geometry.groups)
}

/// A tensor for a kernel that asks for one only to learn its shape, so that the real one need not be saved.
pub(super) fn stand_in<B: Backend>(shape: &[usize], beside: &FloatTensor<B>) -> FloatTensor<B> {
    B::float_empty(convert::shape(shape), &B::float_device(beside), beside.dtype().into())
}

/// The first `N` operands, and the optional ones after them.
pub(super) fn floats<B: Backend, const N: usize>(
    args: Vec<Val<Eager<B>>>,
) -> ([FloatTensor<B>; N], impl Iterator<Item = FloatTensor<B>>) {
    let mut args = args.into_iter().map(Unwrap::float);
    (core::array::from_fn(|_| args.next().expect("a required operand")), args)
}

impl<B: Backend> Runs<Conv> for Eager<B> {
    fn run(op @ Conv(geometry): &Conv, args: Vec<Val<Self>>) -> [Val<Self>; 1] {
        if let Some(nothing) = empty::zeros(op, &args).filter(|[result]| empty::is_empty(result)) {
            return nothing;
        }
        let ([x, weight], mut rest) = floats(args);
        let (weight, bias) = (unstrided::<B, Floats>(weight), rest.next().map(unstrided::<B, Floats>));
        if geometry.padding_out.is_none() {
            return [Value::float(by_rank!(geometry, plain, [conv1d, conv2d, conv3d](x, weight, bias)))];
        }
        let (weight, excess) = lengthened::<B>(&geometry.sliding, weight);
        let y = by_rank!(geometry, transposed, [conv_transpose1d, conv_transpose2d, conv_transpose3d](x, weight, bias));
        [shortened(y, &excess)]
    }
}

kernels! {
    nonempty:
    ConvInputGrad => |op, grad, weight| {
        let (geometry, weight) = (&op.conv.0, unstrided::<B, Floats>(weight));
        match geometry.padding_out {
            None => match patches::reversed(geometry, &weight.shape()).filter(|_| patches::suit::<B>([&grad, &weight])) {
                Some(conv) => patches::input_grad::<B>(&conv, &op.input, Value::float(weight), Value::float(grad)).float(),
                None => input_grad::<B>(geometry, &op.input, weight, grad),
            },
            Some(_) => by_rank!(geometry, transposed, [
                conv_transpose1d_x_backward, conv_transpose2d_x_backward, conv_transpose3d_x_backward
            ](weight, grad)),
        }
    };
    ConvWeightGrad => |op, x, grad| match &*op.conv.0 {
        ConvGeometry { sliding, groups: 1, padding_out } if patches::suit::<B>([&x, &grad]) => {
            let (x, grad) = if padding_out.is_some() { (grad, x) } else { (x, grad) };
            patches::weight_grad::<B>(sliding, Value::float(x), &op.weight, Value::float(grad)).float()
        }
        geometry => weight_grad::<B>(geometry, x, stand_in::<B>(&op.weight, &grad), grad),
    };
}

fn weight_grad<B: Backend>(
    geometry: &ConvGeometry,
    x: FloatTensor<B>,
    weight: FloatTensor<B>,
    grad: FloatTensor<B>,
) -> FloatTensor<B> {
    match geometry.padding_out {
        None if geometry.sliding.rank() == 1 && geometry.groups > 1 => {
            conv1d_weight_backward_as_2d::<B>(x, weight, grad, geometry)
        }
        None => {
            by_rank!(
                geometry,
                plain,
                [conv1d_weight_backward, conv2d_weight_backward, conv3d_weight_backward](x, weight, grad)
            )
        }
        Some(_) => by_rank!(
            geometry,
            transposed,
            [conv_transpose1d_weight_backward, conv_transpose2d_weight_backward, conv_transpose3d_weight_backward](
                x, weight, grad
            )
        ),
    }
}

fn input_grad<B: Backend>(
    geometry: &ConvGeometry,
    input: &Shape,
    weight: FloatTensor<B>,
    grad: FloatTensor<B>,
) -> FloatTensor<B> {
    let (weight, excess) = lengthened::<B>(&geometry.sliding, weight);
    let x = stand_in::<B>(&Shape::from_fn(input.len(), |dim| input[dim] + excess[dim]), &grad);
    let grad = by_rank!(geometry, plain, [conv1d_x_backward, conv2d_x_backward, conv3d_x_backward](x, weight, grad));
    shortened::<B>(grad, &excess).float()
}

/// Where a transposed convolution would give zeros because a stride is longer than the kernel, the kernel is
/// lengthened with zeros. Also gives by how much that lengthens each axis of the result.
fn lengthened<B: Backend>(sliding: &Sliding, weight: FloatTensor<B>) -> (FloatTensor<B>, Shape) {
    let (mut excess, mut weight) = (Shape::from_fn(weight.rank(), |_| 0), Value::<B>::float(weight));
    for axis in (0..sliding.rank()).filter(|_| !Profile::of::<B>().long_strides) {
        let (dim, len) = (axis + 2, weight.shape()[axis + 2]);
        let missing = sliding.stride[axis].div_ceil(sliding.dilation[axis]).saturating_sub(len);
        weight = weight.resize(dim, len + missing);
        excess[dim] = missing * sliding.dilation[axis];
    }
    (weight.float(), excess)
}

fn shortened<B: Backend>(result: FloatTensor<B>, excess: &Shape) -> Val<Eager<B>> {
    (0..excess.len()).filter(|&dim| excess[dim] > 0).fold(Value::float(result), |result, dim| {
        let len = result.shape()[dim] - excess[dim];
        result.narrow(dim, 0, len)
    })
}

/// Burn's default for grouped `conv1d` is wrong when the stride leaves a rest. The one for `conv2d` is right.
fn conv1d_weight_backward_as_2d<B: Backend>(
    x: FloatTensor<B>,
    weight: FloatTensor<B>,
    grad: FloatTensor<B>,
    ConvGeometry { sliding: Sliding { stride, padding, dilation }, groups, .. }: &ConvGeometry,
) -> FloatTensor<B> {
    let as_row = |tensor: FloatTensor<B>| {
        let [outer, channels, len] = tensor.shape().dims();
        B::float_reshape(tensor, [outer, channels, 1, len].into())
    };
    let (shape, options) =
        (weight.shape(), ConvOptions::new([1, stride[0]], [0, padding[0]], [1, dilation[0]], *groups));
    B::float_reshape(B::conv2d_weight_backward(as_row(x), as_row(weight), as_row(grad), options), shape)
}

fn deformable(op: &DeformConv) -> DeformConvOptions<2> {
    let Sliding { stride, padding, dilation } = &*op.sliding;
    DeformConvOptions::new(stride.dims(), padding.dims(), dilation.dims(), op.weight_groups, op.offset_groups)
}

impl<B: Backend> Runs<DeformConv> for Eager<B> {
    fn run(op: &DeformConv, args: Vec<Val<Self>>) -> [Val<Self>; 1] {
        if let Some(nothing) = empty::zeros(op, &args).filter(|[result]| empty::is_empty(result)) {
            return nothing;
        }
        let ([x, offset, weight], mut rest) = floats(args);
        let mask = if op.has_mask { rest.next() } else { None };
        [Value::float(B::deform_conv2d(x, offset, weight, mask, rest.next(), deformable(op)))]
    }
}

impl<B: Backend> Runs<DeformConvGrad> for Eager<B> {
    fn run(op: &DeformConvGrad, mut args: Vec<Val<Self>>) -> Vec<Val<Self>> {
        if !Profile::of::<B>().deform_backward {
            return op.expand(args);
        }
        let grad = args.pop().expect("the last operand").float();
        let ([x, offset, weight], mut rest) = floats(args);
        let grads = B::deform_conv2d_backward(x, offset, weight, rest.next(), None, grad, deformable(&op.0));
        [grads.x_grad, grads.offset_grad, grads.weight_grad]
            .into_iter()
            .chain(grads.mask_grad)
            .map(Value::float)
            .collect()
    }
}
