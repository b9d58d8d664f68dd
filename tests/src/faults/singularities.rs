//! Zeros, extremes and kinks, where the textbook formula gives NaN or loses the answer.

use crate::support::{OnFlex, assert_close, assert_grad, constant, everywhere, filled, in_every_mode, leaf, mask};
use burn::tensor::{DType, activation, linalg};

#[test]
fn a_running_product_is_differentiable_at_zero() {
    everywhere!(|A| {
        let cases: [(&[f64], &[f64]); 3] = [
            (&[3.0, 0.0, 5.0], &[1.0, 18.0, 0.0]),
            (&[3.0, 0.0, 5.0, 0.0], &[1.0, 18.0, 0.0, 0.0]),
            (&[2.0, 0.0, 3.0], &[1.0, 8.0, 0.0]),
        ];
        for (at, want) in cases {
            let x = leaf::<A, 1>(at);
            assert_grad(&x, &x.clone().cumprod(0).backward(), want);
        }
    });
}

#[test]
fn a_product_takes_negative_and_zero_factors() {
    everywhere!(|A| {
        let cases = [
            ([-2.0, 3.0, 4.0], -24.0, [12.0, -8.0, -6.0]),
            ([2.0, 0.0, 4.0], 0.0, [0.0, 8.0, 0.0]),
            ([0.0, 0.0, 4.0], 0.0, [0.0, 0.0, 0.0]),
        ];
        for (at, product, want) in cases {
            let x = leaf::<A, 1>(at);
            for y in [x.clone().prod(), x.clone().prod_dim(0)] {
                assert_grad(&x, &y.backward(), &want);
                assert_close(y, &[product]);
            }
        }
    });
}

#[test]
fn a_large_determinant_takes_negative_pivots() {
    everywhere!(|A| {
        let rows = [[-2.0, 0.0, 0.0, 0.0], [0.0, 3.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];
        let x = leaf::<A, 3>([rows]);
        let det = linalg::det::<A, 3, 2, 1>(x.clone());
        let cofactors = [[3.0, 0.0, 0.0, 0.0], [0.0, -2.0, 0.0, 0.0], [0.0, 0.0, -6.0, 0.0], [0.0, 0.0, 0.0, -6.0]];
        assert_grad(&x, &det.backward(), cofactors.as_flattened());
        assert_close(det, &[-6.0]);
    });
}

#[test]
fn the_power_zero_has_a_zero_gradient_and_not_a_missing_one() {
    everywhere!(|A| {
        let x = leaf::<A, 1>([5.0, -1.0, 0.0]);
        for y in [x.clone().powf_scalar(0.0), x.clone().powi_scalar(0)] {
            assert_grad(&x, &y.backward(), &[0.0; 3]);
            assert_close(y, &[1.0; 3]);
        }
    });
}

#[test]
fn a_power_is_differentiable_at_a_zero_base() {
    everywhere!(|A| {
        let (base, exponent) = (leaf::<A, 1>([0.0]), leaf::<A, 1>([2.0]));
        let grads = base.clone().powf(exponent.clone()).backward();
        assert_grad(&base, &grads, &[0.0]);
        assert_grad(&exponent, &grads, &[0.0]);
        assert_grad(&base, &base.clone().powf(constant([0.0])).backward(), &[0.0]);
    });
}

#[test]
fn a_sigmoid_is_flat_far_from_zero() {
    everywhere!(|A| {
        let x = leaf::<A, 1>([-200.0, 0.0, 200.0]);
        assert_grad(&x, &activation::sigmoid(x.clone()).backward(), &[0.0, 0.25, 0.0]);
    });
}

#[test]
fn an_absolute_value_is_flat_at_zero() {
    everywhere!(|A| {
        let x = leaf::<A, 1>([-2.0, 0.0, 3.0]);
        assert_grad(&x, &x.clone().abs().backward(), &[-1.0, 0.0, 1.0]);
    });
}

#[test]
fn a_tiny_divisor_does_not_underflow_the_gradient() {
    everywhere!(|A| {
        for tiny in [1e-25, 1e-30] {
            let divisor = leaf::<A, 1>([tiny]);
            assert_grad(&divisor, &(leaf([tiny]) / divisor.clone()).backward(), &[-1.0 / tiny]);
        }
    });
}

#[test]
fn a_large_half_precision_divisor_does_not_overflow_the_gradient() {
    in_every_mode(|| {
        let [dividend, divisor] = [(); 2].map(|()| constant::<OnFlex, 1>([300.0]).cast(DType::F16).require_grad());
        assert_grad(&divisor, &(dividend / divisor.clone()).backward(), &[-1.0 / 300.0]);
    });
}

#[test]
fn a_wide_half_precision_softmax_keeps_its_normalising_term() {
    in_every_mode(|| {
        let x = filled::<OnFlex, 1>([512], 0.0).cast(DType::F16).require_grad();
        assert_grad(&x, &activation::softmax(x.clone(), 0).backward(), &[0.0; 512]);
    });
}

/// In `f32` this sigmoid is one, and its slope zero.
#[test]
fn a_sigmoid_keeps_the_digits_of_a_double() {
    everywhere!(|A| {
        let x = constant::<A, 1>([20.0]).cast(DType::F64).require_grad();
        assert_grad(&x, &(activation::sigmoid(x.clone()) * 20f64.exp()).backward(), &[1.0]);
    });
}

#[test]
fn masking_the_divisor_keeps_a_rejected_branch_out_of_the_gradient() {
    everywhere!(|A| {
        let w = leaf::<A, 1>([2.0]);
        let divisor = constant([0.0]).mask_fill(mask([true]), 1.0);
        assert_grad(&w, &(w.clone() / divisor).mask_where(mask([true]), w.clone()).backward(), &[1.0]);
    });
}

/// The forward pass is the inner backend's, and the gradient follows its output.
#[test]
fn relu_on_flex_turns_nan_into_zero_with_a_zero_gradient() {
    in_every_mode(|| {
        let x = leaf::<OnFlex, 1>([f32::NAN, -1.0, 2.0]);
        let y = activation::relu(x.clone());
        assert_grad(&x, &y.backward(), &[0.0, 0.0, 1.0]);
        assert_close(y, &[0.0, 0.0, 2.0]);
    });
}
