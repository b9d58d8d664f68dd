//! Average, adaptive and max pools, and their backward ops.

use backburn_testkit::prelude::*;
use burn_backend::TensorMetadata;
use burn_backend::ops::IntTensorOps;

use super::check_op;

/// Kernel, stride, padding and `ceil_mode`, for a length of 6. No window starts past the input, where Burn's forward
/// kernels return no number.
const WINDOWS_1D: [(usize, usize, usize, bool); 5] =
    [(2, 2, 0, false), (3, 1, 1, false), (3, 2, 0, false), (3, 2, 0, true), (3, 2, 1, true)];

type Pair = [usize; 2];

/// The same, for a 4 by 5 image.
const WINDOWS_2D: [(Pair, Pair, Pair, bool); 4] = [
    ([2, 2], [2, 2], [0, 0], false),
    ([3, 2], [1, 2], [1, 1], false),
    ([3, 2], [2, 2], [0, 0], true),
    ([3, 3], [2, 2], [1, 1], true),
];

#[test]
fn avg_pool1d_is_differentiable() {
    for (kernel, stride, padding, ceil) in WINDOWS_1D {
        for count_padding in [false, true] {
            check_op!(B::avg_pool1d(x, kernel, stride, padding, count_padding, ceil), x = signed([2, 2, 6]));
        }
    }
}

#[test]
fn avg_pool2d_is_differentiable() {
    for (kernel, stride, padding, ceil) in WINDOWS_2D {
        for count_padding in [false, true] {
            check_op!(B::avg_pool2d(x, kernel, stride, padding, count_padding, ceil), x = signed([1, 2, 4, 5]));
        }
    }
}

#[test]
fn a_window_cut_short_by_ceil_mode_averages_fewer_elements() {
    check_op!(B::avg_pool1d(x, 2, 2, 0, true, true), x = signed([1, 1, 3])).gradient_of_sum_is([0.5, 0.5, 1.0]);
}

#[test]
fn the_backward_ops_of_average_pools_are_differentiable() {
    for count_padding in [false, true] {
        check_op!(
            B::avg_pool1d_backward(shape_only::<B>(&[2, 2, 6], &grad), grad, 3, 2, 1, count_padding, false),
            grad = signed([2, 2, 3])
        );
        check_op!(
            B::avg_pool2d_backward(
                shape_only::<B>(&[1, 2, 4, 5], &grad),
                grad,
                [3, 2],
                [1, 2],
                [1, 1],
                count_padding,
                false
            ),
            grad = signed([1, 2, 4, 3])
        );
    }
}

#[test]
fn avg_pool2d_backward_is_differentiable_in_ceil_mode() {
    check_op!(
        B::avg_pool2d_backward(shape_only::<B>(&[1, 2, 4, 5], &grad), grad, [3, 2], [2, 2], [0, 0], false, true),
        grad = signed([1, 2, 2, 3])
    );
}

#[test]
fn adaptive_pools_are_differentiable_whether_they_shrink_or_grow() {
    for size in [1, 3, 5, 7] {
        check_op!(B::adaptive_avg_pool1d(x, size), x = signed([2, 2, 5]));
    }
    for size in [[1, 1], [2, 3], [3, 7]] {
        check_op!(B::adaptive_avg_pool2d(x, size), x = signed([1, 2, 4, 5]));
    }
}

#[test]
fn the_backward_ops_of_adaptive_pools_are_differentiable() {
    check_op!(B::adaptive_avg_pool1d_backward(shape_only::<B>(&[2, 2, 5], &grad), grad), grad = signed([2, 2, 3]));
    check_op!(
        B::adaptive_avg_pool2d_backward(shape_only::<B>(&[1, 2, 4, 5], &grad), grad),
        grad = signed([1, 2, 3, 2])
    );
}

#[test]
fn max_pool1d_is_differentiable() {
    for (kernel, stride, padding, ceil) in WINDOWS_1D {
        check_op!(B::max_pool1d(x, kernel, stride, padding, 1, ceil), x = signed([2, 2, 6]));
        check_op!(B::max_pool1d_with_indices(x, kernel, stride, padding, 1, ceil).output, x = signed([2, 2, 6]));
    }
}

#[test]
fn max_pool2d_is_differentiable() {
    for (kernel, stride, padding, ceil) in WINDOWS_2D {
        check_op!(B::max_pool2d(x, kernel, stride, padding, [1, 1], ceil), x = signed([1, 2, 4, 5]));
        check_op!(
            B::max_pool2d_with_indices(x, kernel, stride, padding, [1, 1], ceil).output,
            x = signed([1, 2, 4, 5])
        );
    }
}

#[test]
fn max_pools_take_a_dilation() {
    check_op!(B::max_pool1d(x, 2, 1, 1, 2, false), x = signed([2, 2, 6]));
    check_op!(B::max_pool2d(x, [2, 2], [1, 2], [1, 0], [2, 3], false), x = signed([2, 1, 4, 5]));
}

#[test]
fn the_backward_ops_of_max_pools_are_differentiable() {
    // The indices come from a forward pass, since each backend has its own dtype for them. Some windows share a winner.
    check_op!(
        {
            let x = B::int_into_float(ints::<B>(&[1, 2, 4], &[0, 3, 1, 2, 5, 1, 4, 2]), grad.dtype().into());
            let winners = B::max_pool1d_with_indices(x.clone(), 2, 1, 0, 1, false).indices;
            B::max_pool1d_with_indices_backward(x, 2, 1, 0, 1, false, grad, winners).x_grad
        },
        grad = signed([1, 2, 3])
    );
    check_op!(
        {
            let x = B::int_into_float(ints::<B>(&[1, 1, 3, 3], &[0, 1, 7, 2, 6, 3, 4, 5, 8]), grad.dtype().into());
            let winners = B::max_pool2d_with_indices(x.clone(), [2, 2], [1, 1], [0, 0], [1, 1], false).indices;
            B::max_pool2d_with_indices_backward(x, [2, 2], [1, 1], [0, 0], [1, 1], false, grad, winners).x_grad
        },
        grad = signed([1, 1, 2, 2])
    );
}
