//! Where half precision would lose a result altogether.

use crate::support::{OnFlex as A, assert_close, assert_grad, constant, filled, in_every_mode, leaf, mask, values};
use backburn::autocast;
use burn::nn::loss::BinaryCrossEntropyLossConfig;
use burn::tensor::FloatDType::{BF16, F16};
use burn::tensor::activation::{sigmoid, softmax};
use burn::tensor::{DType, IndexingUpdateOp, Int, Tensor, module};

type Matrix = Tensor<A, 2>;

fn product(weight: &Matrix) -> Matrix {
    filled::<A, 2>([1, 1], 1.0).matmul(weight.clone())
}

/// In `bf16` a sum of ones stops at 256, and 2,048 is exact.
#[test]
fn sums_over_repeated_indices_and_uses_accumulate_in_f32() {
    const COUNT: usize = 2048;
    fn zeros<const D: usize>(shape: [usize; D]) -> Tensor<A, D, Int> {
        Tensor::zeros(shape, &Default::default())
    }
    let repeats: [fn(Matrix) -> Tensor<A, 1>; 7] = [
        |y| y.select(0, zeros([COUNT])).sum(),
        |y| y.gather(0, zeros([COUNT, 1])).sum(),
        |y| y.gather_nd::<2, 2>(zeros([COUNT, 1])).sum(),
        |y| module::embedding(y, zeros([1, COUNT])).sum(),
        |y| y.clone().zeros_like().scatter(0, zeros([COUNT, 1]), y.expand([COUNT, 1]), IndexingUpdateOp::Add).sum(),
        |y| y.repeat_dim(0, COUNT).sum(),
        |y| Tensor::cat(vec![y; COUNT], 0).sum(),
    ];
    for (number, repeat) in repeats.into_iter().enumerate() {
        println!("case {number}");
        let weight = leaf::<A, 2>([[1.0]]);
        let loss = autocast(BF16, || repeat(product(&weight)));
        assert_grad(&weight, &loss.backward(), &[COUNT as f64]);
        assert_close(loss, &[COUNT as f64]);
    }
}

#[test]
fn binary_cross_entropy_stays_finite() {
    for dtype in [F16, BF16] {
        let (weight, device) = (leaf::<A, 2>([[9.0]]), Default::default());
        let criterion = BinaryCrossEntropyLossConfig::new().init(&device);
        let loss = autocast(dtype, || criterion.forward(sigmoid(product(&weight)), Tensor::zeros([1, 1], &device)));
        let [slope, loss] = [values(weight.grad(&loss.backward()).unwrap())[0], values(loss)[0]];
        assert!((loss - 9.0).abs() < 0.01 && (slope - 1.0).abs() < 0.01, "{loss} and {slope}");
    }
}

#[test]
fn a_fill_value_beyond_the_range_of_the_type_saturates() {
    in_every_mode(|| {
        let weight = leaf::<A, 2>([[1.0, 1.0]]);
        let loss = autocast(F16, || {
            let scores = product(&weight).repeat_dim(0, 2).mask_fill(mask([[false, false], [true, true]]), -1e9);
            (softmax(scores, 1) * constant([[1.0, 5.0]])).sum()
        });
        assert_grad(&weight, &loss.backward(), &[-1.0, 1.0]);
    });
    let half = filled::<A, 1>([1], 1.0).cast(F16);
    assert_eq!(values(half.clone().full_like(1e9)), [65_504.0]);
    assert_eq!(values(half.mask_fill(mask([true]), f32::NEG_INFINITY)), [f64::NEG_INFINITY]);
}

#[test]
fn a_half_precision_result_that_meets_f32_is_promoted_outside_the_scope() {
    let weight = leaf::<A, 2>([[3.0]]);
    let half = || autocast(BF16, || weight.clone().matmul(weight.clone()));
    let meetings: [fn(Matrix, Matrix) -> Matrix; 3] = [Tensor::mul, Tensor::matmul, |a, b| b * a];
    for meet in meetings {
        let y = meet(half(), weight.clone());
        assert_eq!(y.dtype(), DType::F32);
        assert_grad(&weight, &y.backward(), &[27.0]);
    }
    assert_eq!(Tensor::cat(vec![half(), weight.clone()], 0).dtype(), DType::F32);
    assert_close(half().greater(weight.clone()).float(), &[1.0]);
}
