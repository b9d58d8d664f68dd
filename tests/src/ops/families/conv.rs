//! Convolutions, their backward ops, and the patches that they read.

use backburn_testkit::prelude::*;
use burn_backend::ops::{ConvOptions, UnfoldOptions};

use super::check_op;

/// The shapes of an input, a weight and an output, and the options: stride, padding, dilation, groups.
type Case<const RANK: usize, const N: usize> = ([usize; RANK], [usize; RANK], [usize; RANK], ConvOptions<N>);

fn cases_1d() -> [Case<3, 1>; 5] {
    [
        ([2, 2, 4], [3, 2, 2], [2, 3, 3], ConvOptions::new([1], [0], [1], 1)),
        // Padding and dilation.
        ([1, 2, 6], [2, 2, 3], [1, 2, 6], ConvOptions::new([1], [2], [2], 1)),
        // The stride leaves a rest.
        ([2, 2, 6], [3, 2, 3], [2, 3, 2], ConvOptions::new([2], [0], [1], 1)),
        // Groups.
        ([2, 4, 5], [2, 2, 3], [2, 2, 3], ConvOptions::new([2], [1], [1], 2)),
        // The padding is wider than the kernel.
        ([1, 1, 3], [2, 1, 2], [1, 2, 4], ConvOptions::new([2], [3], [1], 1)),
    ]
}

fn cases_2d() -> [Case<4, 2>; 6] {
    [
        ([2, 2, 3, 4], [3, 2, 2, 3], [2, 3, 2, 2], ConvOptions::new([1, 1], [0, 0], [1, 1], 1)),
        // Padding and dilation.
        ([1, 2, 4, 3], [2, 2, 2, 2], [1, 2, 6, 4], ConvOptions::new([1, 1], [2, 1], [2, 1], 1)),
        // The stride leaves a rest.
        ([1, 2, 5, 5], [2, 2, 2, 2], [1, 2, 2, 2], ConvOptions::new([2, 2], [0, 0], [1, 1], 1)),
        // Groups, with a rest.
        ([2, 4, 3, 4], [2, 2, 2, 3], [2, 2, 1, 2], ConvOptions::new([2, 2], [0, 1], [1, 1], 2)),
        // Depthwise.
        ([1, 2, 3, 3], [4, 1, 3, 3], [1, 4, 3, 3], ConvOptions::new([1, 1], [1, 1], [1, 1], 2)),
        // Pointwise.
        ([2, 3, 2, 3], [2, 3, 1, 1], [2, 2, 2, 3], ConvOptions::new([1, 1], [0, 0], [1, 1], 1)),
    ]
}

fn cases_3d() -> [Case<5, 3>; 3] {
    [
        ([2, 2, 2, 3, 3], [2, 2, 2, 2, 1], [2, 2, 1, 2, 3], ConvOptions::new([1, 1, 1], [0, 0, 0], [1, 1, 1], 1)),
        // Padding, dilation, and a stride that leaves a rest.
        ([1, 1, 3, 4, 5], [2, 1, 2, 2, 2], [1, 2, 2, 2, 2], ConvOptions::new([2, 1, 2], [1, 0, 0], [1, 2, 1], 1)),
        // Groups, with a rest.
        ([1, 4, 2, 3, 3], [2, 2, 1, 2, 2], [1, 2, 2, 1, 4], ConvOptions::new([1, 2, 1], [0, 0, 1], [1, 1, 1], 2)),
    ]
}

#[test]
fn conv1d_is_differentiable() {
    for (input, kernel, output, options) in cases_1d() {
        check_op!(
            B::conv1d(x, weight, Some(bias), options.clone()),
            x = signed(input),
            weight = signed(kernel),
            bias = signed([output[1]])
        );
    }
}

#[test]
fn conv1d_needs_no_bias() {
    let [(input, kernel, _, options), ..] = cases_1d();
    check_op!(B::conv1d(x, weight, None, options.clone()), x = signed(input), weight = signed(kernel));
}

#[test]
fn grouped_conv1d_is_differentiable_when_the_stride_leaves_a_rest() {
    // The CPU backends' own weight gradient is wrong here, and burn-wgpu's input gradient.
    let options = ConvOptions::new([2], [0], [1], 2);
    check_op!(
        B::conv1d(x, weight, None, options.clone()),
        x = given([1, 4, 2], [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]),
        weight = given([2, 2, 1], [1.0, 2.0, 3.0, 4.0])
    )
    .gradients_of_sum_are(&[&[1.0, 0.0, 2.0, 0.0, 3.0, 0.0, 4.0, 0.0], &[1.0, 3.0, 5.0, 7.0]]);
}

#[test]
fn conv1d_x_backward_is_differentiable() {
    for (input, kernel, output, options) in cases_1d() {
        check_op!(
            B::conv1d_x_backward(shape_only::<B>(&input, &grad), weight, grad, options.clone()),
            weight = signed(kernel),
            grad = signed(output)
        )
        .by_own_formula();
    }
}

#[test]
fn conv1d_weight_backward_is_differentiable() {
    for (input, kernel, output, options) in cases_1d() {
        check_op!(
            B::conv1d_weight_backward(x, shape_only::<B>(&kernel, &grad), grad, options.clone()),
            x = signed(input),
            grad = signed(output)
        )
        .by_own_formula();
    }
}

#[test]
fn conv1d_bias_backward_is_differentiable() {
    let [(input, _, output, _), ..] = cases_1d();
    check_op!(
        B::conv1d_bias_backward(shape_only::<B>(&input, &grad), shape_only::<B>(&[output[1]], &grad), grad),
        grad = signed(output)
    )
    .by_own_formula();
}

#[test]
fn conv2d_is_differentiable() {
    for (input, kernel, output, options) in cases_2d() {
        check_op!(
            B::conv2d(x, weight, Some(bias), options.clone()),
            x = signed(input),
            weight = signed(kernel),
            bias = signed([output[1]])
        );
    }
}

#[test]
fn conv2d_needs_no_bias() {
    let [(input, kernel, _, options), ..] = cases_2d();
    check_op!(B::conv2d(x, weight, None, options.clone()), x = signed(input), weight = signed(kernel));
}

#[test]
fn conv2d_takes_a_stride_wider_than_its_kernel() {
    // As in a residual network's shortcuts. burn-wgpu's own input gradient is zero here.
    let options = ConvOptions::new([2, 2], [0, 0], [1, 1], 1);
    check_op!(B::conv2d(x, weight, None, options.clone()), x = signed([1, 2, 3, 4]), weight = signed([3, 2, 1, 1]));
}

#[test]
fn conv2d_x_backward_is_differentiable() {
    for (input, kernel, output, options) in cases_2d() {
        check_op!(
            B::conv2d_x_backward(shape_only::<B>(&input, &grad), weight, grad, options.clone()),
            weight = signed(kernel),
            grad = signed(output)
        )
        .by_own_formula();
    }
}

#[test]
fn conv2d_weight_backward_is_differentiable() {
    for (input, kernel, output, options) in cases_2d() {
        check_op!(
            B::conv2d_weight_backward(x, shape_only::<B>(&kernel, &grad), grad, options.clone()),
            x = signed(input),
            grad = signed(output)
        )
        .by_own_formula();
    }
}

#[test]
fn conv2d_bias_backward_is_differentiable() {
    let [(input, _, output, _), ..] = cases_2d();
    check_op!(
        B::conv2d_bias_backward(shape_only::<B>(&input, &grad), shape_only::<B>(&[output[1]], &grad), grad),
        grad = signed(output)
    )
    .by_own_formula();
}

#[test]
fn conv3d_is_differentiable() {
    for (input, kernel, output, options) in cases_3d() {
        check_op!(
            B::conv3d(x, weight, Some(bias), options.clone()),
            x = signed(input),
            weight = signed(kernel),
            bias = signed([output[1]])
        );
    }
}

#[test]
fn conv3d_needs_no_bias() {
    let [(input, kernel, _, options), ..] = cases_3d();
    check_op!(B::conv3d(x, weight, None, options.clone()), x = signed(input), weight = signed(kernel));
}

#[test]
fn conv3d_x_backward_is_differentiable() {
    for (input, kernel, output, options) in cases_3d() {
        check_op!(
            B::conv3d_x_backward(shape_only::<B>(&input, &grad), weight, grad, options.clone()),
            weight = signed(kernel),
            grad = signed(output)
        )
        .by_own_formula();
    }
}

#[test]
fn conv3d_weight_backward_is_differentiable() {
    for (input, kernel, output, options) in cases_3d() {
        check_op!(
            B::conv3d_weight_backward(x, shape_only::<B>(&kernel, &grad), grad, options.clone()),
            x = signed(input),
            grad = signed(output)
        )
        .by_own_formula();
    }
}

#[test]
fn conv3d_bias_backward_is_differentiable() {
    let [(input, _, output, _), ..] = cases_3d();
    check_op!(
        B::conv3d_bias_backward(shape_only::<B>(&input, &grad), shape_only::<B>(&[output[1]], &grad), grad),
        grad = signed(output)
    )
    .by_own_formula();
}

#[test]
fn unfold4d_is_differentiable() {
    for options in [UnfoldOptions::new([1, 1], [0, 0], [1, 1]), UnfoldOptions::new([2, 1], [1, 2], [1, 2])] {
        check_op!(B::unfold4d(x, [2, 3], options.clone()), x = signed([2, 2, 3, 4])).by_own_formula();
    }
}
