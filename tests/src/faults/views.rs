//! Gradients are often broadcast views inside a pass. What reaches user code is read rightly by the inner backend.

use crate::support::{OnFlex as A, assert_close, assert_grad, constant, filled, in_every_mode};
use backburn::custom::{Custom, Needs};
use backburn::prelude::*;
use burn::tensor::Tensor;
use burn_flex::Flex;

/// The gradient that it gives `y` repeats a column which is part of a larger buffer: `[[1, 1], [2, 2]]`.
fn loss(y: Tensor<A, 2>) -> Tensor<A, 1> {
    (Tensor::cat(vec![y.sum_dim(1), filled([2, 1], 1.0)], 0) * constant([[1.0], [2.0], [3.0], [4.0]])).sum()
}

fn assert_reads_rightly(gradient: Tensor<Flex, 2>) {
    assert_close(gradient.clone().sum(), &[6.0]);
    assert_close(gradient.clone().max(), &[2.0]);
    assert_close(gradient.sum_dim(0), &[3.0, 3.0]);
}

#[test]
fn the_gradients_of_leaves_and_those_that_hooks_see_are_read_rightly() {
    in_every_mode(|| {
        let x = filled::<A, 2>([2, 2], 1.0).require_grad();
        assert_reads_rightly(x.grad(&loss(x.clone()).backward()).unwrap());
        assert_reads_rightly(backburn::grad(&loss(x.clone()), &x).unwrap().inner());
        loss((x + 1.0).observe(assert_reads_rightly)).backward();
    });
}

#[test]
fn a_custom_rule_reads_its_gradient_rightly() {
    let add_bias = Custom::<Flex>::from_fns(
        "add_bias",
        Needs::NOTHING,
        |mut inputs| inputs.take::<2>(0) + inputs.take::<2>(1),
        |_, mut grads| {
            let grad = grads.take::<2>(0);
            (grad.clone(), grad.sum_dim(0))
        },
    );
    let bias = filled::<A, 2>([1, 2], 0.0).require_grad();
    let y = add_bias.apply((filled::<A, 2>([2, 2], 1.0), bias.clone())).take(0);
    assert_grad(&bias, &loss(y).backward(), &[3.0, 3.0]);
}
