//! Element-wise functions of one tensor.

use backburn_testkit::prelude::*;

use super::check_op;

#[test]
fn neg_is_differentiable() {
    check_op!(B::float_neg(x), x = signed([2, 3]));
}

#[test]
fn recip_is_differentiable() {
    check_op!(B::float_recip(x), x = signed([2, 3]));
}

#[test]
fn exp_is_differentiable() {
    check_op!(B::float_exp(x), x = signed([2, 3]));
}

#[test]
fn log_is_differentiable() {
    check_op!(B::float_log(x), x = positive([2, 3]));
}

#[test]
fn log1p_is_differentiable() {
    check_op!(B::float_log1p(x), x = within(-0.6..2.0, [2, 3]));
}

#[test]
fn sqrt_is_differentiable() {
    check_op!(B::float_sqrt(x), x = positive([2, 3]));
}

#[test]
fn abs_is_differentiable() {
    check_op!(B::float_abs(x), x = signed([2, 3]));
}

#[test]
fn sin_is_differentiable() {
    check_op!(B::float_sin(x), x = signed([2, 3]));
}

#[test]
fn cos_is_differentiable() {
    check_op!(B::float_cos(x), x = signed([2, 3]));
}

#[test]
fn tan_is_differentiable() {
    check_op!(B::float_tan(x), x = within(-1.1..1.1, [2, 3]));
}

#[test]
fn sinh_is_differentiable() {
    check_op!(B::float_sinh(x), x = signed([2, 3]));
}

#[test]
fn cosh_is_differentiable() {
    check_op!(B::float_cosh(x), x = signed([2, 3]));
}

#[test]
fn tanh_is_differentiable() {
    check_op!(B::float_tanh(x), x = signed([2, 3]));
}

#[test]
fn asin_is_differentiable() {
    check_op!(B::float_asin(x), x = within(-0.8..0.8, [2, 3]));
}

#[test]
fn acos_is_differentiable() {
    check_op!(B::float_acos(x), x = within(-0.8..0.8, [2, 3]));
}

#[test]
fn atan_is_differentiable() {
    check_op!(B::float_atan(x), x = signed([2, 3]));
}

#[test]
fn asinh_is_differentiable() {
    check_op!(B::float_asinh(x), x = signed([2, 3]));
}

#[test]
fn acosh_is_differentiable() {
    check_op!(B::float_acosh(x), x = within(1.3..3.0, [2, 3]));
}

#[test]
fn atanh_is_differentiable() {
    check_op!(B::float_atanh(x), x = within(-0.8..0.8, [2, 3]));
}

#[test]
fn erf_is_differentiable() {
    check_op!(B::float_erf(x), x = signed([2, 3]));
}

#[test]
fn step_functions_have_a_zero_gradient() {
    check_op!(B::float_round(x), x = [-1.7, -0.3, 0.8, 2.4]).gradient_of_sum_is([0.0; 4]);
    check_op!(B::float_floor(x), x = [-1.7, -0.3, 0.8, 2.4]).gradient_of_sum_is([0.0; 4]);
    check_op!(B::float_ceil(x), x = [-1.7, -0.3, 0.8, 2.4]).gradient_of_sum_is([0.0; 4]);
    check_op!(B::float_trunc(x), x = [-1.7, -0.3, 0.8, 2.4]).gradient_of_sum_is([0.0; 4]);
    check_op!(B::float_sign(x), x = [-1.7, -0.3, 0.8, 2.4]).gradient_of_sum_is([0.0; 4]);
}

#[test]
fn clamping_passes_the_gradient_only_inside_the_bounds() {
    let at = [-2.0, -0.5, 0.5, 2.0];
    check_op!(B::float_clamp(x, (-1.0).into(), 1.0.into()), x = at).gradient_of_sum_is([0.0, 1.0, 1.0, 0.0]);
    check_op!(B::float_clamp_min(x, (-1.0).into()), x = at).gradient_of_sum_is([0.0, 1.0, 1.0, 1.0]);
    check_op!(B::float_clamp_max(x, 1.0.into()), x = at).gradient_of_sum_is([1.0, 1.0, 1.0, 0.0]);
}
