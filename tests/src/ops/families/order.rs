//! Ops that choose elements by their order: extremes, running extremes, sorting and top-k.

use backburn_testkit::prelude::*;

use super::check_op;

#[test]
fn max_is_differentiable() {
    check_op!(B::float_max(x), x = signed([2, 3]));
    for dim in 0..3 {
        check_op!(B::float_max_dim(x, dim), x = signed([2, 3, 2]));
        check_op!(B::float_max_dim_with_indices(x, dim, int_dtype::<B>()).0, x = signed([2, 3, 2]));
    }
}

#[test]
fn min_is_differentiable() {
    check_op!(B::float_min(x), x = signed([2, 3]));
    for dim in 0..3 {
        check_op!(B::float_min_dim(x, dim), x = signed([2, 3, 2]));
        check_op!(B::float_min_dim_with_indices(x, dim, int_dtype::<B>()).0, x = signed([2, 3, 2]));
    }
}

#[test]
fn max_abs_is_differentiable() {
    check_op!(B::float_max_abs(x), x = signed([2, 3]));
    for dim in 0..3 {
        check_op!(B::float_max_abs_dim(x, dim), x = signed([2, 3, 2]));
    }
}

#[test]
fn cummax_is_differentiable() {
    for dim in 0..3 {
        check_op!(B::float_cummax(x, dim), x = signed([2, 4, 3]));
    }
}

#[test]
fn cummin_is_differentiable() {
    for dim in 0..3 {
        check_op!(B::float_cummin(x, dim), x = signed([2, 4, 3]));
    }
}

#[test]
fn a_running_extreme_credits_an_element_for_as_long_as_it_leads() {
    check_op!(B::float_cummax(x, 0), x = [1.0, 3.0, 2.0, 0.5, 4.0]).gradient_of_sum_is([1.0, 3.0, 0.0, 0.0, 1.0]);
    check_op!(B::float_cummin(x, 0), x = [1.0, 3.0, 2.0, 0.5, 4.0]).gradient_of_sum_is([3.0, 0.0, 0.0, 2.0, 0.0]);
}

#[test]
fn sort_is_differentiable_in_both_directions() {
    for (dim, descending) in [(0, false), (0, true), (1, false), (1, true)] {
        check_op!(B::float_sort(x, dim, descending), x = signed([3, 4]));
        check_op!(B::float_sort_with_indices(x, dim, descending, int_dtype::<B>()).0, x = signed([3, 4]));
    }
}

#[test]
fn topk_is_differentiable() {
    check_op!(B::float_topk(x, 0, 2), x = [1.0, 4.0, -5.0, 3.0]).gradient_of_sum_is([0.0, 1.0, 0.0, 1.0]);
    for (dim, k) in [(0, 1), (0, 2), (1, 3)] {
        check_op!(B::float_topk(x, dim, k), x = signed([3, 4]));
    }
}
