//! Sums and products, whole and cumulative.

use backburn_testkit::prelude::*;

use super::check_op;

#[test]
fn sum_is_differentiable() {
    check_op!(B::float_sum(x), x = signed([2, 3]));
    for dim in 0..3 {
        check_op!(B::float_sum_dim(x, dim), x = signed([2, 3, 2]));
    }
}

#[test]
fn mean_is_differentiable() {
    check_op!(B::float_mean(x), x = signed([2, 3]));
    for dim in 0..3 {
        check_op!(B::float_mean_dim(x, dim), x = signed([2, 3, 2]));
    }
}

#[test]
fn prod_is_differentiable() {
    check_op!(B::float_prod(x), x = signed([2, 3]));
    for dim in 0..3 {
        check_op!(B::float_prod_dim(x, dim), x = signed([2, 3, 2]));
    }
}

#[test]
fn reducing_an_axis_of_one_element_changes_nothing() {
    check_op!(B::float_sum_dim(x, 1), x = signed([3, 1])).gradient_of_sum_is([1.0; 3]);
    check_op!(B::float_mean_dim(x, 1), x = signed([3, 1])).gradient_of_sum_is([1.0; 3]);
    check_op!(B::float_prod_dim(x, 1), x = signed([3, 1])).gradient_of_sum_is([1.0; 3]);
}

#[test]
fn prod_is_differentiable_at_zeros() {
    check_op!(B::float_prod(x), x = [2.0, 0.0, 3.0]).gradient_of_sum_is([0.0, 6.0, 0.0]);
    check_op!(B::float_prod(x), x = [0.0, 2.0, 0.0]).gradient_of_sum_is([0.0; 3]);
    check_op!(B::float_prod_dim(x, 1), x = given([3, 2], [2.0, 0.0, 0.0, 0.0, -1.0, 3.0]))
        .gradient_of_sum_is([0.0, 2.0, 0.0, 0.0, 3.0, -1.0]);
}

#[test]
fn cumsum_is_differentiable() {
    for dim in 0..3 {
        check_op!(B::float_cumsum(x, dim), x = signed([2, 3, 2]));
    }
}

#[test]
fn cumprod_is_differentiable() {
    for dim in 0..3 {
        check_op!(B::float_cumprod(x, dim), x = signed([2, 3, 2]));
    }
}

#[test]
fn cumprod_is_differentiable_at_zeros() {
    check_op!(B::float_cumprod(x, 0), x = [2.0, 0.0, 3.0]).gradient_of_sum_is([1.0, 8.0, 0.0]);
    check_op!(B::float_cumprod(x, 0), x = [0.0, 2.0, 0.0, 3.0, 1.5]).gradient_of_sum_is([3.0, 0.0, 0.0, 0.0, 0.0]);
}
