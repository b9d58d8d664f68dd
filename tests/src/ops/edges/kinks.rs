//! The conventions at kinks, and points where a careless formula gives NaN.

use backburn_testkit::check_op;
use backburn_testkit::prelude::*;

#[test]
fn the_kinks_of_abs_and_relu_have_a_zero_gradient() {
    check_op!(B::float_abs(x), x = [-1.0, 0.0, 1.0]).not_smooth().gradient_of_sum_is([-1.0, 0.0, 1.0]);
    check_op!(B::relu(x), x = [-1.0, 0.0, 1.0]).not_smooth().gradient_of_sum_is([0.0, 0.0, 1.0]);
}

#[test]
fn a_value_on_a_bound_of_clamp_keeps_its_gradient() {
    check_op!(B::float_clamp(x, 0.0.into(), 1.0.into()), x = [0.0, 1.0]).not_smooth().gradient_of_sum_is([1.0, 1.0]);
    check_op!(B::float_clamp_min(x, 0.0.into()), x = [0.0]).not_smooth().gradient_of_sum_is([1.0]);
    check_op!(B::float_clamp_max(x, 1.0.into()), x = [1.0]).not_smooth().gradient_of_sum_is([1.0]);
}

#[test]
fn whole_powers_are_differentiable_at_zero() {
    for (exponent, slope) in [(0, 0.0), (1, 1.0), (2, 0.0), (3, 0.0)] {
        check_op!(B::float_powi_scalar(x, exponent.into()), x = [0.0]).gradient_of_sum_is([slope]);
        check_op!(B::float_powi(x, ints::<B>(&[1], &[exponent])), x = [0.0]).gradient_of_sum_is([slope]);
    }
}

#[test]
fn a_power_of_zero_is_flat_in_the_exponent() {
    check_op!(B::float_powf(x, y), x = [0.0], y = [2.0]).not_smooth().gradients_of_sum_are(&[&[0.0], &[0.0]]);
}

#[test]
fn saturated_activations_have_finite_gradients() {
    let far = [-200.0, 200.0];
    check_op!(B::float_tanh(x), x = far).not_smooth().gradient_of_sum_is([0.0, 0.0]);
    check_op!(B::sigmoid(x), x = far).by_own_formula().not_smooth().gradient_of_sum_is([0.0, 0.0]);
    check_op!(B::log_sigmoid(x), x = far).not_smooth().gradient_of_sum_is([1.0, 0.0]);
    check_op!(B::gelu(x), x = far).not_smooth().gradient_of_sum_is([0.0, 1.0]);
    check_op!(B::log_softmax(x, 0), x = far).not_smooth().gradient_of_sum_is([1.0, -1.0]);
}

#[test]
fn log_sigmoid_is_smooth_at_zero() {
    check_op!(B::log_sigmoid(x), x = [0.0]).gradient_of_sum_is([0.5]);
}

#[test]
fn softmax_is_smooth_at_a_tie_for_the_maximum() {
    check_op!(B::softmax(x, 0), x = [1.0, 1.0, -0.5]);
    check_op!(B::log_softmax(x, 0), x = [1.0, 1.0, -0.5]);
}
