//! Linear layers, embeddings and layer normalization.

use backburn_testkit::prelude::*;

use super::check_op;

const TOKENS: [i64; 6] = [3, 0, 3, 1, 1, 3];

#[test]
fn linear_is_differentiable_at_every_rank() {
    for shape in [&[2, 3][..], &[2, 2, 3], &[2, 1, 2, 3]] {
        check_op!(B::linear(x, weight, Some(bias)), x = signed(shape), weight = signed([3, 4]), bias = signed([4]));
        check_op!(B::linear(x, weight, None), x = signed(shape), weight = signed([3, 4]));
    }
}

#[test]
fn the_backward_ops_of_linear_are_differentiable() {
    for (input, output) in [(&[2, 3][..], &[2, 4][..]), (&[2, 2, 3], &[2, 2, 4])] {
        check_op!(B::linear_x_backward(weight, grad), weight = signed([3, 4]), grad = signed(output)).by_own_formula();
        check_op!(B::linear_weight_backward(x, grad), x = signed(input), grad = signed(output)).by_own_formula();
        check_op!(B::linear_bias_backward(grad), grad = signed(output)).by_own_formula();
    }
}

#[test]
fn embedding_counts_each_use_of_a_row() {
    check_op!(B::embedding(weights, ints::<B>(&[2, 3], &TOKENS)), weights = signed([4, 2]))
        .gradient_of_sum_is([1.0, 1.0, 2.0, 2.0, 0.0, 0.0, 3.0, 3.0]);
}

#[test]
fn embedding_backward_is_differentiable() {
    check_op!(
        B::embedding_backward(shape_only::<B>(&[4, 2], &grad), grad, ints::<B>(&[2, 3], &TOKENS)),
        grad = signed([2, 3, 2])
    );
}

#[test]
fn layer_norm_is_differentiable_at_every_rank() {
    for shape in [&[4][..], &[3, 4], &[2, 2, 4]] {
        check_op!(
            B::layer_norm(x, gamma, Some(beta), 1e-5),
            x = signed(shape),
            gamma = signed([4]),
            beta = signed([4])
        );
    }
}

#[test]
fn layer_norm_needs_no_shift_and_heeds_a_large_epsilon() {
    check_op!(B::layer_norm(x, gamma, None, 0.5), x = signed([3, 4]), gamma = signed([4]));
}

#[test]
fn layer_norm_is_differentiable_at_a_zero_scale_and_a_constant_row() {
    check_op!(
        B::layer_norm(x, gamma, None, 0.1),
        x = given([2, 3], [1.0, 1.0, 1.0, 0.5, -1.0, 2.0]),
        gamma = [1.5, 0.0, -1.0]
    );
}
