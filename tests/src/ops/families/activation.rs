//! Activations, and their backward ops as functions in their own right.

use backburn_testkit::prelude::*;

use super::check_op;

#[test]
fn relu_is_differentiable() {
    check_op!(B::relu(x), x = signed([2, 3]));
    check_op!(B::relu_backward(output, grad), output = signed([2, 3]), grad = signed([2, 3]));
}

#[test]
fn leaky_relu_is_differentiable() {
    // With a negative slope, the output's sign does not tell the input's.
    for slope in [0.1, -0.5] {
        check_op!(B::leaky_relu(x, slope.into()), x = signed([2, 3]));
    }
}

#[test]
fn prelu_is_differentiable_in_its_slopes_too() {
    for slopes in [[1, 3, 1], [1, 1, 1]] {
        check_op!(B::prelu(x, alpha), x = signed([2, 3, 2]), alpha = signed(slopes));
    }
}

#[test]
fn gelu_is_differentiable() {
    check_op!(B::gelu(x), x = within(-3.0..3.0, [2, 4]));
}

#[test]
fn gelu_backward_is_differentiable() {
    check_op!(B::gelu_backward(x, grad), x = within(-3.0..3.0, [2, 4]), grad = signed([2, 4]))
        .by_own_formula()
        .faulty_on(Inner::NdArray, "it uses the tanh approximation")
        .faulty_on(Inner::Gpu, "it uses the tanh approximation");
}

#[test]
fn sigmoid_is_differentiable() {
    check_op!(B::sigmoid(x), x = signed([2, 3])).rounds_to_f32().by_own_formula();
    check_op!(B::sigmoid_backward(output, grad), output = within(0.0..1.0, [2, 3]), grad = signed([2, 3]))
        .by_own_formula();
}

#[test]
fn hard_sigmoid_is_flat_where_it_saturates() {
    check_op!(B::hard_sigmoid(x, 0.25.into(), 0.5.into()), x = [-3.0, -1.0, 1.5, 2.5])
        .rounds_to_f32()
        .by_own_formula()
        .gradient_of_sum_is([0.0, 0.25, 0.25, 0.0]);
}

#[test]
fn log_sigmoid_is_differentiable() {
    check_op!(B::log_sigmoid(x), x = signed([2, 3]));
    check_op!(B::log_sigmoid_backward(x, grad), x = signed([2, 3]), grad = signed([2, 3])).by_own_formula();
}

#[test]
fn softmax_is_differentiable_along_every_axis() {
    for dim in 0..3 {
        check_op!(B::softmax(x, dim), x = signed([2, 3, 4]));
    }
}

#[test]
fn log_softmax_is_differentiable_along_every_axis() {
    for dim in 0..3 {
        check_op!(B::log_softmax(x, dim), x = signed([2, 3, 4]));
    }
}

#[test]
fn softmin_is_differentiable_along_every_axis() {
    for dim in 0..3 {
        check_op!(B::softmin(x, dim), x = signed([2, 3, 4]));
    }
}
