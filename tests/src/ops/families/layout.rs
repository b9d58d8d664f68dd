//! Ops that rearrange, repeat or join elements.

use backburn_testkit::prelude::*;
use burn_backend::Shape;

use super::check_op;

#[test]
fn reshape_is_differentiable() {
    check_op!(B::float_reshape(x, Shape::new([3, 1, 4])), x = signed([2, 6]));
}

#[test]
fn transposing_is_differentiable() {
    check_op!(B::float_transpose(x), x = signed([2, 3, 4]));
    check_op!(B::float_swap_dims(x, 0, 2), x = signed([2, 3, 4]));
}

#[test]
fn permute_is_undone_by_the_inverse_permutation() {
    check_op!(B::float_permute(x, &[1, 2, 0]), x = signed([2, 3, 4]));
    check_op!(B::float_permute(x, &[2, 0, 1]), x = signed([2, 2, 2]));
}

#[test]
fn flip_is_differentiable() {
    check_op!(B::float_flip(x, &[1]), x = signed([2, 3, 2]));
    check_op!(B::float_flip(x, &[0, 2]), x = signed([2, 3, 2]));
}

#[test]
fn expand_sums_over_stretched_and_new_axes() {
    check_op!(B::float_expand(x, Shape::new([2, 3, 4])), x = signed([2, 1, 4]));
    check_op!(B::float_expand(x, Shape::new([2, 3, 4])), x = signed([3, 1])).gradient_of_sum_is([8.0; 3]);
    check_op!(B::float_expand(x, Shape::new([1, 3])), x = signed([3]));
}

#[test]
fn repeat_dim_sums_over_whole_copies() {
    for dim in 0..3 {
        check_op!(B::float_repeat_dim(x, dim, 3), x = signed([2, 1, 4])).gradient_of_sum_is([3.0; 8]);
    }
}

#[test]
fn cat_splits_the_gradient() {
    check_op!(B::float_cat(vec![x, y, z], 1), x = signed([2, 1, 2]), y = signed([2, 3, 2]), z = signed([2, 2, 2]));
    check_op!(B::float_cat(vec![x], 0), x = signed([2, 3]));
}

#[test]
fn cat_takes_one_tensor_twice() {
    check_op!(B::float_cat(vec![x.clone(), y, x], 0), x = signed([2, 3]), y = signed([1, 3]));
}

#[test]
fn unfold_sums_over_overlapping_windows() {
    check_op!(B::float_unfold(x, 0, 3, 1), x = signed([5])).gradient_of_sum_is([1.0, 2.0, 3.0, 2.0, 1.0]);
    for dim in 0..2 {
        check_op!(B::float_unfold(x, dim, 3, 2), x = signed([5, 6]));
    }
}

#[test]
fn unfold_gives_nothing_to_elements_between_or_after_windows() {
    check_op!(B::float_unfold(x, 0, 2, 3), x = signed([7])).gradient_of_sum_is([1.0, 1.0, 0.0, 1.0, 1.0, 0.0, 0.0]);
}

#[test]
fn to_device_is_differentiable() {
    check_op!(B::float_to_device(x, &Default::default()), x = signed([2, 3])).gradient_of_sum_is([1.0; 6]);
}
