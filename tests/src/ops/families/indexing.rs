//! Reading and writing by indices and by masks.

use backburn_testkit::prelude::*;
use burn_backend::tensor::IndexingUpdateOp::{self, Add, Assign, Max, Min, Mul};

use super::check_op;

const REDUCTIONS: [IndexingUpdateOp; 5] = [Assign, Add, Mul, Min, Max];
const CHECKERED: [i64; 6] = [1, 0, 1, 0, 1, 0];

#[test]
fn gather_adds_up_repeated_indices() {
    check_op!(B::float_gather(1, x, ints::<B>(&[2, 4], &[2, 0, 2, 2, 1, 1, 0, 1])), x = signed([2, 3]))
        .gradient_of_sum_is([1.0, 0.0, 3.0, 1.0, 3.0, 0.0]);
    check_op!(B::float_gather(0, x, ints::<B>(&[1, 3], &[1, 0, 1])), x = signed([2, 3]));
}

#[test]
fn scatter_add_is_differentiable_with_repeated_indices() {
    check_op!(
        B::float_scatter_add(1, x, ints::<B>(&[2, 2], &[2, 2, 0, 1]), value),
        x = signed([2, 3]),
        value = signed([2, 2])
    );
    check_op!(
        B::float_scatter_add(0, x, ints::<B>(&[3, 2], &[1, 0, 1, 1, 0, 1]), value),
        x = signed([2, 2]),
        value = signed([3, 2])
    );
}

#[test]
fn select_adds_up_repeated_indices() {
    for dim in 0..3 {
        check_op!(B::float_select(x, dim, ints::<B>(&[4], &[1, 0, 1, 1])), x = signed([2, 3, 2]));
    }
}

#[test]
fn select_add_is_differentiable_with_repeated_indices() {
    for (dim, shape) in [(0, [4, 3]), (1, [2, 4])] {
        check_op!(
            B::float_select_add(x, dim, ints::<B>(&[4], &[1, 0, 1, 1]), value),
            x = signed([2, 3]),
            value = signed(shape)
        )
        .by_own_formula();
    }
}

#[test]
fn gather_nd_adds_up_repeated_elements() {
    check_op!(B::float_gather_nd(x, ints::<B>(&[3, 2], &[0, 2, 1, 0, 0, 2])), x = signed([2, 3]))
        .gradient_of_sum_is([0.0, 0.0, 2.0, 1.0, 0.0, 0.0]);
}

#[test]
fn gather_nd_takes_whole_rows_by_a_batch_of_indices() {
    check_op!(B::float_gather_nd(x, ints::<B>(&[2, 2, 1], &[2, 0, 2, 1])), x = signed([3, 2, 2]));
}

#[test]
fn scatter_nd_of_elements_is_differentiable_in_every_reduction() {
    // One value wins a maximum and one a minimum, of both signs.
    let (data, values) = ([0.5, -1.0, 1.5, 2.0, -0.25, 0.75], [1.0, 2.5, -1.5]);
    for reduction in REDUCTIONS {
        check_op!(
            B::float_scatter_nd(x, ints::<B>(&[3, 2], &[0, 2, 1, 0, 0, 1]), values, reduction),
            x = given([2, 3], data),
            values = values
        );
    }
}

#[test]
fn scatter_nd_of_rows_is_differentiable_in_every_reduction() {
    for reduction in REDUCTIONS {
        check_op!(
            B::float_scatter_nd(x, ints::<B>(&[2, 1], &[2, 0]), values, reduction),
            x = signed([3, 2, 2]),
            values = signed([2, 2, 2])
        );
    }
}

#[test]
fn scatter_nd_adds_up_repeated_indices() {
    // Burn leaves repeated indices undefined in the other reductions.
    check_op!(
        B::float_scatter_nd(x, ints::<B>(&[3, 1], &[1, 0, 1]), values, Add),
        x = signed([3, 2]),
        values = signed([3, 2])
    )
    .by_own_formula()
    .faulty_on(Inner::Gpu, "updates of one element race, and all but one are lost");
}

#[test]
fn scatter_nd_by_multiplication_is_differentiable_at_zeros() {
    check_op!(
        B::float_scatter_nd(x, ints::<B>(&[2, 1], &[0, 2]), values, Mul),
        x = [0.0, 2.0, 3.0],
        values = [1.5, 0.0]
    )
    .gradients_of_sum_are(&[&[1.5, 1.0, 0.0], &[0.0, 3.0]]);
}

#[test]
fn mask_fill_stops_the_gradient_of_filled_elements() {
    check_op!(B::float_mask_fill(x, mask::<B>(&[2, 3], &CHECKERED), 2.0.into()), x = signed([2, 3]))
        .gradient_of_sum_is([0.0, 1.0, 0.0, 1.0, 0.0, 1.0]);
}

#[test]
fn mask_where_routes_the_gradient_to_the_chosen_operand() {
    check_op!(B::float_mask_where(x, mask::<B>(&[2, 3], &CHECKERED), y), x = signed([2, 3]), y = signed([2, 3]));
}

#[test]
fn a_mask_is_broadcast_to_the_tensor() {
    check_op!(B::float_mask_fill(x, mask::<B>(&[1, 3], &[0, 1, 0]), 2.0.into()), x = signed([2, 3]));
    check_op!(B::float_mask_where(x, mask::<B>(&[1, 3], &[0, 1, 1]), y), x = signed([2, 3]), y = signed([2, 1]))
        .missing_on(Inner::NdArray, "the result takes the mask's shape");
}

#[test]
fn a_tensor_is_broadcast_to_its_mask() {
    check_op!(B::float_mask_fill(x, mask::<B>(&[2, 2], &[0, 1, 0, 0]), 0.0.into()), x = signed([1, 2]))
        .gradient_of_sum_is([2.0, 1.0])
        .missing_on(Inner::NdArray, "the result takes the tensor's shape")
        .missing_on(Inner::UnfusedGpu, "the result takes the tensor's shape");
    check_op!(B::float_mask_where(x, mask::<B>(&[2, 3], &CHECKERED), y), x = signed([1, 3]), y = signed([2, 1]))
        .faulty_on(Inner::Gpu, "it picks the wrong elements");
}
