//! Gradients that are easy to get silently wrong: in order, sign, axis or shape.

use crate::support::{
    OnFlex, assert_close, assert_grad, constant, everywhere, filled, in_every_mode, ints, leaf, mask,
};
use backburn::Error;
use backburn::prelude::*;
use burn::tensor::ops::ConvOptions;
use burn::tensor::{IndexingUpdateOp, Tensor, activation, module};
use std::f64::consts::LN_2;

#[test]
fn a_repeat_lays_whole_copies_end_to_end() {
    everywhere!(|A| {
        let (x, weights) = (leaf::<A, 1>([1.0, 2.0]), constant([1.0, 2.0, 3.0, 4.0, 5.0, 6.0]));
        assert_grad(&x, &(x.clone().repeat_dim(0, 3) * weights).backward(), &[9.0, 12.0]);
        assert_grad(&x, &(x.clone().repeat(&[2]) * constant([1.0, 2.0, 3.0, 4.0])).backward(), &[4.0, 6.0]);
    });
}

#[test]
fn a_gradient_does_not_depend_on_which_other_inputs_are_tracked() {
    everywhere!(|A| {
        for tracked in [false, true] {
            let (x, w) = (constant::<A, 1>([1.0, 2.0]).set_require_grad(tracked), leaf([3.0, 4.0]));
            let grads = x.clone().dot(w.clone()).backward();
            assert_grad(&w, &grads, &[1.0, 2.0]);
            assert_eq!(x.grad(&grads).is_some(), tracked);
        }
    });
}

#[test]
fn a_power_saves_what_its_one_tracked_side_needs() {
    everywhere!(|A| {
        let (base, exponent) = (leaf::<A, 1>([2.0]), leaf::<A, 1>([3.0]));
        assert_grad(&base, &base.clone().powf(constant([3.0])).backward(), &[12.0]);
        assert_grad(&exponent, &constant([2.0]).powf(exponent.clone()).backward(), &[8.0 * LN_2]);
    });
}

#[test]
fn a_scatter_may_have_fewer_values_than_its_target() {
    everywhere!(|A| {
        let (target, values) = (leaf::<A, 1>([0.0; 4]), leaf([5.0, 6.0]));
        let y = target.clone().scatter(0, ints([3, 0]), values.clone(), IndexingUpdateOp::Add);
        let grads = (y * constant([1.0, 2.0, 3.0, 4.0])).backward();
        assert_grad(&values, &grads, &[4.0, 1.0]);
        assert_grad(&target, &grads, &[1.0, 2.0, 3.0, 4.0]);
    });
}

#[test]
fn the_shares_of_a_tie_in_a_scatter_add_up_to_one() {
    everywhere!(|A| {
        for update in [IndexingUpdateOp::Max, IndexingUpdateOp::Min] {
            let x = leaf::<A, 1>([1.0]);
            assert_grad(&x, &x.clone().scatter_nd(ints::<A, 2>([[0]]), x.clone(), update).backward(), &[1.0]);
        }
    });
}

#[test]
fn a_join_skips_the_slice_of_an_untracked_input() {
    everywhere!(|A| {
        let last = leaf::<A, 1>([0.0]);
        let joined = Tensor::cat(vec![constant([0.0, 0.0]), last.clone()], 0);
        assert_grad(&last, &(joined * constant([1.0, 2.0, 3.0])).backward(), &[3.0]);
    });
}

#[test]
fn a_cross_product_has_the_right_sign_on_both_sides() {
    everywhere!(|A| {
        let (a, b) = (leaf::<A, 1>([1.0, 0.0, 0.0]), leaf([0.0, 1.0, 0.0]));
        let grads = a.clone().cross(b.clone(), 0).narrow(0, 2, 1).backward();
        assert_grad(&a, &grads, &[1.0, 0.0, 0.0]);
        assert_grad(&b, &grads, &[0.0, 1.0, 0.0]);
    });
}

#[test]
fn a_cross_product_undoes_broadcasting() {
    everywhere!(|A| {
        let a = leaf::<A, 2>([[1.0, 0.0, 0.0]]);
        assert_grad(&a, &a.clone().cross(constant([[0.0, 1.0, 0.0]; 2]), 1).backward(), &[2.0, 0.0, -2.0]);
    });
}

#[test]
fn a_mask_that_enlarges_its_input_is_summed_over() {
    in_every_mode(|| {
        let x = leaf::<OnFlex, 2>([[1.0, 2.0]]);
        assert_grad(&x, &x.clone().mask_fill(mask([[false, true], [false, false]]), 0.0).backward(), &[2.0, 1.0]);
    });
}

/// On flex alone, since ndarray does not broadcast all of these going forward.
#[test]
fn every_binary_op_undoes_broadcasting() {
    type Matrix = Tensor<OnFlex, 2>;
    type Binary = fn(Matrix, Matrix) -> Matrix;
    // The slopes in each operand at (3, 2).
    let ops: [(Binary, f64, f64); 9] = [
        (Tensor::add, 1.0, 1.0),
        (Tensor::sub, 1.0, -1.0),
        (Tensor::mul, 2.0, 3.0),
        (Tensor::div, 0.5, -0.75),
        (Tensor::remainder, 1.0, -1.0),
        (Tensor::powf, 6.0, 9.0 * 3f64.ln()),
        (Tensor::atan2, 2.0 / 13.0, -3.0 / 13.0),
        (Tensor::max_pair, 1.0, 0.0),
        (Tensor::min_pair, 0.0, 1.0),
    ];
    in_every_mode(|| {
        for (op, left, right) in ops {
            let (column, row) = (leaf([[3.0], [3.0]]), leaf([[2.0, 2.0, 2.0]]));
            let grads = op(column.clone(), row.clone()).backward();
            assert_grad(&column, &grads, &[3.0 * left; 2]);
            assert_grad(&row, &grads, &[2.0 * right; 3]);
        }
    });
}

#[test]
fn overlapping_windows_add_up() {
    everywhere!(|A| {
        let x = leaf::<A, 1>([1.0, 2.0, 3.0, 4.0]);
        assert_grad(&x, &x.clone().unfold::<2, _>(0, 2, 1).backward(), &[1.0, 2.0, 2.0, 1.0]);
    });
}

#[test]
fn entries_that_a_strided_convolution_skips_get_zero() {
    everywhere!(|A| {
        let x = filled::<A, 3>([1, 1, 8], 1.0).require_grad();
        let y = module::conv1d(x.clone(), filled([1, 1, 3], 1.0), None, ConvOptions::new([3], [0], [1], 1));
        assert_grad(&x, &y.backward(), &[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0]);
    });
}

#[test]
fn max_min_and_sort_send_the_gradient_along_their_own_axis() {
    everywhere!(|A| {
        let x = leaf::<A, 2>([[1.0, 5.0, 2.0], [4.0, 3.0, 6.0]]);
        assert_grad(&x, &x.clone().max_dim(0).backward(), &[0.0, 1.0, 0.0, 1.0, 0.0, 1.0]);
        assert_grad(&x, &x.clone().min_dim(0).backward(), &[1.0, 0.0, 1.0, 0.0, 1.0, 0.0]);
        let sorted = x.clone().sort(0) * constant([[1.0], [2.0]]);
        assert_grad(&x, &sorted.backward(), &[1.0, 2.0, 1.0, 2.0, 1.0, 2.0]);
    });
}

#[test]
fn a_ceiling_rounds_up_and_has_a_zero_gradient() {
    everywhere!(|A| {
        let x = leaf::<A, 1>([1.5]);
        let y = x.clone().ceil();
        assert_grad(&x, &y.backward(), &[0.0]);
        assert_close(y, &[2.0]);
    });
}

#[test]
fn a_fused_softmax_is_recorded() {
    everywhere!(|A| {
        let x = leaf::<A, 1>([0.0, 0.0]);
        assert_grad(&x, &activation::softmax(x.clone(), 0).narrow(0, 0, 1).backward(), &[0.25, -0.25]);
    });
}

#[test]
fn ctc_shares_the_gradient_among_paths_of_equal_score() {
    everywhere!(|A| {
        let log_probs = filled::<A, 3>([2, 1, 2], -LN_2).require_grad();
        let loss = module::ctc_loss(log_probs.clone(), ints([[1]]), ints([2]), ints([1]), 0);
        assert_grad(&log_probs, &loss.backward(), &[-1.0 / 3.0, -2.0 / 3.0, -1.0 / 3.0, -2.0 / 3.0]);
    });
}

#[test]
fn two_losses_on_one_forward_pass_get_a_refusal_and_not_a_wrong_gradient() {
    everywhere!(|A| {
        let (p, q) = (leaf::<A, 1>([2.0]), leaf::<A, 1>([3.0]));
        let forward = || p.clone() * p.clone();
        let shared = forward();
        let grads = (q.clone() * shared.clone()).backward();
        assert_grad(&q, &grads, &[4.0]);
        assert_grad(&p, &grads, &[12.0]);

        assert!(matches!(shared.square().try_backward(), Err(Error::Consumed { .. })));
        assert_grad(&p, &forward().square().backward(), &[32.0]);
    });
}
