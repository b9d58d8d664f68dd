//! Tensors without elements, as operands and as results.

use backburn_testkit::check_op;
use backburn_testkit::prelude::*;
use burn_backend::{Shape, Slice};

#[test]
fn element_wise_ops_take_an_empty_tensor() {
    check_op!(B::float_exp(x), x = signed([0, 3]));
    check_op!(B::relu(x), x = signed([2, 0]));
    check_op!(B::float_mul(x, y), x = signed([0, 3]), y = signed([0, 3]));
}

#[test]
fn an_operand_broadcast_to_nothing_gets_zeros() {
    check_op!(B::float_add(x, y), x = signed([0, 3]), y = signed([1, 3])).gradients_of_sum_are(&[&[], &[0.0; 3]]);
    check_op!(B::float_expand(x, Shape::new([0, 3])), x = signed([1, 3])).gradient_of_sum_is([0.0; 3]);
}

#[test]
fn reductions_take_an_empty_tensor() {
    check_op!(B::float_sum(x), x = signed([0, 3])).by_own_formula();
    check_op!(B::float_prod(x), x = signed([0]));
    for dim in 0..2 {
        check_op!(B::float_sum_dim(x, dim), x = signed([0, 3])).by_own_formula();
    }
}

#[test]
fn softmax_takes_an_empty_batch() {
    check_op!(B::softmax(x, 1), x = signed([0, 3]));
}

#[test]
fn layout_ops_take_an_empty_tensor() {
    check_op!(B::float_reshape(x, Shape::new([3, 0])), x = signed([0, 3]));
    check_op!(B::float_transpose(x), x = signed([0, 3]));
}

#[test]
fn cat_takes_an_empty_operand() {
    check_op!(B::float_cat(vec![x, y], 0), x = signed([0, 3]), y = signed([2, 3]))
        .gradients_of_sum_are(&[&[], &[1.0; 6]]);
}

#[test]
fn selecting_nothing_leaves_a_zero_gradient() {
    check_op!(B::float_slice(x, &[Slice::new(1, Some(1), 1)]), x = signed([2, 3])).gradient_of_sum_is([0.0; 6]);
    check_op!(B::float_select(x, 0, ints::<B>(&[0], &[])), x = signed([2, 3])).gradient_of_sum_is([0.0; 6]);
}

#[test]
fn matmul_takes_an_empty_batch_or_an_empty_sum() {
    for (lhs, rhs) in [([0, 3], [3, 2]), ([2, 0], [0, 3])] {
        check_op!(B::float_matmul(x, y), x = signed(lhs), y = signed(rhs))
            .missing_on(Inner::NdArray, "it panics on an empty matrix");
    }
}
