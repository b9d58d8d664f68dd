//! Dtypes, empty tensors and the highest ranks.

use crate::support::{OnFlex, assert_grad, constant, everywhere, filled, in_every_mode, leaf};
use burn::tensor::DType;

#[test]
fn a_gradient_has_the_dtype_of_its_tensor() {
    in_every_mode(|| {
        for dtype in [DType::F64, DType::F16, DType::BF16] {
            let x = constant::<OnFlex, 1>([1.0, -2.0]).cast(dtype).require_grad();
            let loss = (x.clone().abs() * x.clone()).clamp_min(-8.0).mean();
            assert_eq!(loss.dtype(), dtype);
            assert_grad(&x, &loss.backward(), &[1.0, 2.0]);
        }
    });
}

#[test]
fn the_gradient_of_a_cast_is_cast_back() {
    everywhere!(|A| {
        let x = leaf::<A, 1>([1.0, 2.0]);
        assert_grad(&x, &x.clone().cast(DType::F64).backward(), &[1.0, 1.0]);
    });
}

#[test]
fn inplace_keeps_the_graph() {
    everywhere!(|A| {
        let x = leaf::<A, 1>([1.0, 2.0]);
        let mut y = x.clone();
        y.inplace(|y| y.square());
        assert_grad(&x, &y.backward(), &[2.0, 4.0]);
    });
}

#[test]
fn a_tensor_broadcast_over_an_empty_axis_has_a_zero_gradient() {
    everywhere!(|A| {
        let (empty, bias) = (filled::<A, 2>([0, 2], 1.0).require_grad(), leaf::<A, 2>([[1.0, 2.0]]));
        let grads = (empty.clone() + bias.clone()).sum().backward();
        assert_eq!(empty.grad(&grads).unwrap().dims(), [0, 2]);
        assert_grad(&bias, &grads, &[0.0, 0.0]);
    });
}

/// ndarray's reductions stop at rank 6, so no rule may add an axis to such a tensor.
#[test]
fn backward_works_at_rank_six() {
    everywhere!(|A| {
        let x = filled::<A, 6>([2, 1, 2, 1, 2, 1], 1.0).require_grad();
        let y = x.clone().repeat_dim(2, 3) * filled([2, 2, 6, 2, 2, 2], 1.0);
        assert_grad(&x, &y.sum_dim(4).backward(), &[24.0; 8]);
    });
}
