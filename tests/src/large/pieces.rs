//! Gradients that pass through ops without becoming dense.

use super::{A, Flat, check};
use crate::support::{Counted, count, kernels, values, varied};
use backburn::prelude::*;
use backburn_testkit::alloc::measure;
use burn::tensor::activation::log_softmax;
use burn::tensor::backend::Backend;
use burn::tensor::module::linear;
use burn::tensor::{Int, Tensor};

const ROWS: usize = 128;
const CLASSES: usize = 2048;

fn picked<B: Backend>(logits: Tensor<B, 3>) -> Tensor<B, 2> {
    let labels = (Tensor::<B, 1, Int>::arange(0..ROWS as i64, &Default::default()) * 97) % 50;
    log_softmax(logits.reshape([ROWS, CLASSES]), 1).gather(1, labels.reshape([ROWS, 1]))
}

fn head([x, weight, bias]: [Flat; 3]) -> Tensor<A, 3> {
    linear(x.reshape([2, ROWS / 2, 2]), weight.reshape([2, CLASSES]), Some(bias))
}

#[test]
fn labels_reach_the_last_layer_rightly() {
    check([ROWS * 2, 2 * CLASSES, CLASSES], |inputs| picked(head(inputs)));
}

#[test]
fn labels_reach_a_tied_table_rightly() {
    check([ROWS * 2, 2 * CLASSES], |[x, table]| {
        picked(x.reshape([2, ROWS / 2, 2]).matmul(table.reshape([1, CLASSES, 2]).transpose()))
    });
}

#[test]
fn picks_and_a_dense_gradient_go_through_a_log_softmax_together() {
    check([12], |[x]| {
        let logs = log_softmax(x.reshape([3, 4]), 1);
        logs.clone().gather(1, crate::support::ints([[0, 0], [3, 1], [2, 3]])) + logs.mean_dim(1)
    });
}

fn leaves() -> [Flat; 3] {
    [ROWS * 2, 2 * CLASSES, CLASSES].map(|len| varied([len]).require_grad())
}

#[test]
fn a_cross_entropy_makes_no_second_tensor_like_the_logits() {
    let step = || picked(head(leaves())).mean().backward();
    // The first product makes the backend's workspace.
    step();
    let (_, usage) = measure(step);
    assert!((usage.peak as usize) < ROWS * CLASSES * size_of::<f32>() * 3 / 2, "{usage:?}");
}

#[test]
fn a_retained_gradient_of_the_logits_includes_the_labels() {
    let logits = head(leaves()).retain_grad();
    let grad = logits.grad(&picked(logits.clone()).sum().backward()).unwrap();
    assert!(values(grad.sum_dim(2)).iter().all(|total| total.abs() < 1e-4), "each row is one-hot less a softmax");
}

fn filled_in_order<B: Backend>(base: Tensor<B, 1>, part: Tensor<B, 1>, starts: &[usize]) -> Tensor<B, 2> {
    let write = |all: Tensor<B, 2>, &start: &usize| {
        all.slice_assign([0..2, start..start + 2], (part.clone() * (start + 1) as f64).sin().reshape([2, 2]))
    };
    starts.iter().fold(base.reshape([2, 10]), write)
}

#[test]
fn slices_may_be_written_side_by_side_apart_or_over_each_other() {
    for starts in [&[0, 2, 4, 6][..], &[6, 4, 2], &[4, 0, 2, 6], &[0, 2, 3, 5], &[2, 2], &[0, 4, 8], &[2, 0, 2]] {
        check([20, 4], |[base, part]| filled_in_order(base.sin(), part, starts));
    }
}

#[test]
fn filling_a_tensor_slice_by_slice_copies_no_gradient() {
    let filled = filled_in_order::<Counted>(varied([20]), varied([4]).require_grad(), &[0, 2, 4, 6, 8]);
    assert_eq!(count(&kernels(|| filled.sum().backward()).1, "slice_assign"), 0);
}

fn recurrence<B: Backend>(state: Tensor<B, 1>, weight: Tensor<B, 1>) -> Tensor<B, 2> {
    let weight = weight.reshape([48, 48]) * 0.2;
    (0..20).fold(state.reshape([2, 48]), |state, _| state.matmul(weight.clone()).tanh())
}

#[test]
fn a_weight_used_at_every_step_gets_its_gradient_from_few_products() {
    check([2 * 48, 48 * 48], |[state, weight]| recurrence(state, weight));

    let last = recurrence::<Counted>(varied([2 * 48]), varied([48 * 48]).require_grad());
    let for_the_state = 19;
    assert_eq!(count(&kernels(|| last.sum().backward()).1, "matmul"), for_the_state + 3);
}

#[test]
fn a_node_knows_operands_whose_shapes_are_too_long_to_pack() {
    check([1 << 14, 2], |[x, y]| x.reshape([1, 1, 1, 1 << 14]).sin() * y.reshape([1, 2, 1, 1]));
}
