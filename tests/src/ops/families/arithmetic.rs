//! Element-wise functions of two tensors, or of a tensor and a scalar.

use backburn_testkit::prelude::*;

use super::check_op;

const NO_BROADCAST: &str = "the kernel needs operands of one shape";

#[test]
fn add_is_differentiable() {
    check_op!(B::float_add(x, y), x = signed([2, 3]), y = signed([2, 3])).broadcasts();
    check_op!(B::float_add_scalar(x, (-1.5).into()), x = signed([2, 3]));
}

#[test]
fn sub_is_differentiable() {
    check_op!(B::float_sub(x, y), x = signed([2, 3]), y = signed([2, 3])).broadcasts();
    check_op!(B::float_sub_scalar(x, (-1.5).into()), x = signed([2, 3]));
}

#[test]
fn mul_is_differentiable() {
    check_op!(B::float_mul(x, y), x = signed([2, 3]), y = signed([2, 3])).broadcasts();
    check_op!(B::float_mul_scalar(x, (-1.5).into()), x = signed([2, 3]));
}

#[test]
fn div_is_differentiable() {
    check_op!(B::float_div(x, y), x = signed([2, 3]), y = signed([2, 3])).broadcasts();
    check_op!(B::float_div_scalar(x, (-1.5).into()), x = signed([2, 3]));
}

#[test]
fn an_operand_used_twice_gets_both_gradients() {
    check_op!(B::float_add(x.clone(), x), x = [1.5, -2.0]).gradient_of_sum_is([2.0, 2.0]);
    check_op!(B::float_sub(x.clone(), x), x = [1.5, -2.0]).gradient_of_sum_is([0.0, 0.0]);
    check_op!(B::float_mul(x.clone(), x), x = [1.5, -2.0]).gradient_of_sum_is([3.0, -4.0]);
}

#[test]
fn broadcasting_sums_over_axes_that_are_not_adjacent() {
    check_op!(B::float_mul(x, y), x = signed([2, 1, 3, 1]), y = signed([1, 3, 1, 2]));
}

#[test]
fn remainder_is_differentiable_for_all_signs() {
    check_op!(B::float_remainder(x, y), x = [5.25, -5.25, 5.25, -5.25], y = [2.0, 2.0, -2.0, -2.0])
        .gradients_of_sum_are(&[&[1.0; 4], &[-2.0, 3.0, 3.0, -2.0]]);
    check_op!(B::float_remainder_scalar(x, 2.0.into()), x = [5.25, -5.25, 0.5]).gradient_of_sum_is([1.0; 3]);
}

#[test]
fn remainder_broadcasts() {
    let (dividends, divisors) = ([5.25, -3.5], [2.0, -1.5, 4.0]);
    check_op!(B::float_remainder(x, y), x = given([2, 1], dividends), y = given([1, 3], divisors))
        .missing_on(Inner::NdArray, NO_BROADCAST);
}

#[test]
fn atan2_is_differentiable_in_every_quadrant() {
    check_op!(B::float_atan2(y, x), y = [0.5, 1.5, -0.75, -1.25], x = [1.0, -0.5, -1.5, 0.25]);
}

#[test]
fn atan2_broadcasts() {
    check_op!(B::float_atan2(y, x), y = signed([2, 1]), x = signed([1, 3])).missing_on(Inner::NdArray, NO_BROADCAST);
}

#[test]
fn powf_is_differentiable_in_base_and_exponent() {
    check_op!(B::float_powf(x, y), x = positive([2, 3]), y = signed([2, 3]));
}

#[test]
fn powf_broadcasts() {
    check_op!(B::float_powf(x, y), x = positive([2, 1]), y = signed([1, 3])).missing_on(Inner::NdArray, NO_BROADCAST);
}

#[test]
fn powi_is_differentiable_at_a_negative_base() {
    check_op!(B::float_powi(x, ints::<B>(&[2, 3], &[-2, -1, 0, 1, 2, 3])), x = signed([2, 3]));
}

#[test]
fn a_whole_scalar_power_is_differentiable_at_a_negative_base() {
    // Burn has a shortcut for each exponent but the last.
    for exponent in -2..=3 {
        check_op!(B::float_powi_scalar(x, exponent.into()), x = signed([2, 3]));
        check_op!(B::float_powf_scalar(x, f64::from(exponent).into()), x = signed([2, 3]));
    }
    check_op!(B::float_powi_scalar_impl(x, 3.into()), x = signed([2, 3]));
    check_op!(B::float_powi_scalar(x, (-3).into()), x = signed([2, 3]))
        .faulty_on(Inner::Gpu, "a negative odd power of a negative base is NaN");
}

#[test]
fn a_fractional_scalar_power_is_differentiable() {
    for exponent in [-1.5, 0.5, 2.5] {
        check_op!(B::float_powf_scalar(x, exponent.into()), x = positive([2, 3]));
        check_op!(B::float_powf_scalar_impl(x, exponent.into()), x = positive([2, 3]));
    }
}
