//! Transposed convolutions and their backward ops.

use backburn_testkit::prelude::*;
use burn_backend::ops::ConvTransposeOptions as Options;

use super::check_op;

/// The shapes of an input, a weight and an output, and the options: stride, padding, padding_out, dilation, groups.
type Case<const RANK: usize, const N: usize> = ([usize; RANK], [usize; RANK], [usize; RANK], Options<N>);

fn cases_1d() -> [Case<3, 1>; 5] {
    [
        ([2, 2, 3], [2, 3, 2], [2, 3, 4], Options::new([1], [0], [0], [1], 1)),
        // Stride, padding and output padding.
        ([2, 2, 3], [2, 3, 3], [2, 3, 6], Options::new([2], [1], [1], [1], 1)),
        // Output padding within the dilation.
        ([1, 2, 4], [2, 2, 2], [1, 2, 5], Options::new([1], [1], [1], [2], 1)),
        // Groups.
        ([2, 4, 3], [4, 1, 2], [2, 2, 6], Options::new([2], [0], [0], [1], 2)),
        // Groups, with output padding.
        ([1, 4, 3], [4, 2, 3], [1, 4, 11], Options::new([3], [0], [2], [1], 2)),
    ]
}

fn cases_2d() -> [Case<4, 2>; 4] {
    [
        ([2, 2, 2, 3], [2, 3, 2, 2], [2, 3, 3, 4], Options::new([1, 1], [0, 0], [0, 0], [1, 1], 1)),
        // Stride, padding and output padding.
        ([1, 2, 3, 2], [2, 2, 3, 3], [1, 2, 6, 8], Options::new([2, 3], [1, 0], [1, 2], [1, 1], 1)),
        // Output padding within the dilation.
        ([1, 1, 3, 3], [1, 2, 2, 2], [1, 2, 4, 4], Options::new([1, 1], [1, 0], [1, 0], [2, 1], 1)),
        // Groups, with output padding.
        ([2, 4, 2, 2], [4, 1, 2, 2], [2, 2, 5, 4], Options::new([2, 1], [0, 0], [1, 0], [1, 2], 2)),
    ]
}

fn cases_3d() -> [Case<5, 3>; 3] {
    [
        (
            [2, 2, 2, 1, 2],
            [2, 2, 1, 2, 2],
            [2, 2, 2, 2, 3],
            Options::new([1, 1, 1], [0, 0, 0], [0, 0, 0], [1, 1, 1], 1),
        ),
        // Stride, padding, dilation and output padding.
        (
            [1, 1, 2, 2, 3],
            [1, 2, 2, 2, 2],
            [1, 2, 5, 4, 2],
            Options::new([2, 1, 1], [0, 0, 1], [1, 0, 0], [1, 2, 1], 1),
        ),
        // Groups, with output padding.
        (
            [1, 4, 2, 2, 1],
            [4, 1, 1, 2, 2],
            [1, 2, 2, 5, 2],
            Options::new([1, 2, 1], [0, 0, 0], [0, 1, 0], [1, 1, 1], 2),
        ),
    ]
}

#[test]
fn conv_transpose1d_is_differentiable() {
    for (input, kernel, output, options) in cases_1d() {
        check_op!(
            B::conv_transpose1d(x, weight, Some(bias), options.clone()),
            x = signed(input),
            weight = signed(kernel),
            bias = signed([output[1]])
        );
    }
}

#[test]
fn conv_transpose1d_needs_no_bias() {
    let [(input, kernel, _, options), ..] = cases_1d();
    check_op!(B::conv_transpose1d(x, weight, None, options.clone()), x = signed(input), weight = signed(kernel));
}

#[test]
fn conv_transpose1d_x_backward_is_differentiable() {
    for (_, kernel, output, options) in cases_1d() {
        check_op!(
            B::conv_transpose1d_x_backward(weight, grad, options.clone()),
            weight = signed(kernel),
            grad = signed(output)
        );
    }
}

#[test]
fn conv_transpose1d_weight_backward_is_differentiable() {
    for (input, kernel, output, options) in cases_1d() {
        check_op!(
            B::conv_transpose1d_weight_backward(x, shape_only::<B>(&kernel, &grad), grad, options.clone()),
            x = signed(input),
            grad = signed(output)
        )
        .by_own_formula();
    }
}

#[test]
fn conv_transpose1d_bias_backward_is_differentiable() {
    let [(input, _, output, _), ..] = cases_1d();
    check_op!(
        B::conv_transpose1d_bias_backward(shape_only::<B>(&input, &grad), shape_only::<B>(&[output[1]], &grad), grad),
        grad = signed(output)
    )
    .by_own_formula();
}

#[test]
fn conv_transpose2d_is_differentiable() {
    for (input, kernel, output, options) in cases_2d() {
        check_op!(
            B::conv_transpose2d(x, weight, Some(bias), options.clone()),
            x = signed(input),
            weight = signed(kernel),
            bias = signed([output[1]])
        );
    }
}

#[test]
fn conv_transpose2d_needs_no_bias() {
    let [(input, kernel, _, options), ..] = cases_2d();
    check_op!(B::conv_transpose2d(x, weight, None, options.clone()), x = signed(input), weight = signed(kernel));
}

#[test]
fn conv_transpose2d_takes_a_stride_wider_than_its_kernel() {
    let options = Options::new([2, 3], [0, 0], [1, 2], [1, 1], 1);
    check_op!(
        B::conv_transpose2d(x, weight, None, options.clone()),
        x = signed([1, 2, 2, 3]),
        weight = signed([2, 3, 1, 2])
    )
    .faulty_on(Inner::Gpu, "it returns zeros");
}

#[test]
fn conv_transpose2d_x_backward_is_differentiable() {
    for (_, kernel, output, options) in cases_2d() {
        check_op!(
            B::conv_transpose2d_x_backward(weight, grad, options.clone()),
            weight = signed(kernel),
            grad = signed(output)
        );
    }
}

#[test]
fn conv_transpose2d_weight_backward_is_differentiable() {
    for (input, kernel, output, options) in cases_2d() {
        check_op!(
            B::conv_transpose2d_weight_backward(x, shape_only::<B>(&kernel, &grad), grad, options.clone()),
            x = signed(input),
            grad = signed(output)
        )
        .by_own_formula();
    }
}

#[test]
fn conv_transpose2d_bias_backward_is_differentiable() {
    let [(input, _, output, _), ..] = cases_2d();
    check_op!(
        B::conv_transpose2d_bias_backward(shape_only::<B>(&input, &grad), shape_only::<B>(&[output[1]], &grad), grad),
        grad = signed(output)
    )
    .by_own_formula();
}

#[test]
fn conv_transpose3d_is_differentiable() {
    for (input, kernel, output, options) in cases_3d() {
        check_op!(
            B::conv_transpose3d(x, weight, Some(bias), options.clone()),
            x = signed(input),
            weight = signed(kernel),
            bias = signed([output[1]])
        );
    }
}

#[test]
fn conv_transpose3d_needs_no_bias() {
    let [(input, kernel, _, options), ..] = cases_3d();
    check_op!(B::conv_transpose3d(x, weight, None, options.clone()), x = signed(input), weight = signed(kernel));
}

#[test]
fn conv_transpose3d_x_backward_is_differentiable() {
    for (_, kernel, output, options) in cases_3d() {
        check_op!(
            B::conv_transpose3d_x_backward(weight, grad, options.clone()),
            weight = signed(kernel),
            grad = signed(output)
        );
    }
}

#[test]
fn conv_transpose3d_weight_backward_is_differentiable() {
    for (input, kernel, output, options) in cases_3d() {
        check_op!(
            B::conv_transpose3d_weight_backward(x, shape_only::<B>(&kernel, &grad), grad, options.clone()),
            x = signed(input),
            grad = signed(output)
        )
        .by_own_formula();
    }
}

#[test]
fn conv_transpose3d_bias_backward_is_differentiable() {
    let [(input, _, output, _), ..] = cases_3d();
    check_op!(
        B::conv_transpose3d_bias_backward(shape_only::<B>(&input, &grad), shape_only::<B>(&[output[1]], &grad), grad),
        grad = signed(output)
    )
    .by_own_formula();
}
