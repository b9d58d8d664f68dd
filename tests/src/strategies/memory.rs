//! The bytes that the balanced strategy keeps between forward and backward, beside those of no checkpointing.

use crate::support::{OnFlex as A, varied};
use backburn_testkit::alloc::measure;
use backburn_testkit::strategy::Mode;
use burn::nn::BatchNormConfig;
use burn::tensor::activation::{gelu, relu, softmax};
use burn::tensor::{Tensor, module};

const SIDE: usize = 64;
const MATRIX_BYTES: f64 = (4 * SIDE * SIDE) as f64;

fn matrix() -> Tensor<A, 2> {
    varied([SIDE, SIDE]).require_grad()
}

/// How many matrices' worth of bytes the sum of `forward` holds without checkpointing, and with the balanced
/// strategy. Rounding leaves out the graph's own small records.
fn matrices_kept<const D: usize>(forward: impl Fn() -> Tensor<A, D>) -> (f64, f64) {
    // Lazy parameters and the inner backend's workspaces are made once, and are not the graph's.
    forward();
    let kept = |mode: Mode| (measure(|| mode.run(|| forward().sum())).1.live as f64 / MATRIX_BYTES).round();
    (kept(Mode::Keep), kept(Mode::Balanced))
}

#[test]
fn balanced_keeps_nothing_of_a_short_element_wise_chain() {
    let x = matrix();
    let (plain, balanced) = matrices_kept(|| x.clone().sin().cos().sin().cos().sin());
    assert_eq!((plain, balanced), (4.0, 0.0));
}

#[test]
fn balanced_keeps_a_fraction_of_a_long_element_wise_chain() {
    let x = matrix();
    let (plain, balanced) = matrices_kept(|| (0..64).fold(x.clone(), |h, _| h.sin()));
    assert!(balanced <= plain / 4.0, "{balanced} against {plain}");
}

#[test]
fn an_untracked_operand_does_not_switch_recomputation_off() {
    let (x, scale) = (matrix(), varied([SIDE, SIDE]));
    let (plain, balanced) = matrices_kept(|| (0..4).fold(x.clone(), |h, _| (h * scale.clone()).sin()));
    assert!(balanced <= plain / 2.0, "{balanced} against {plain}");
}

#[test]
fn balanced_keeps_less_of_a_batch_norm() {
    let (x, norm) = (matrix(), BatchNormConfig::new(4).init::<A>(&Default::default()));
    let (plain, balanced) = matrices_kept(|| relu(norm.forward(x.clone().matmul(x.clone()).reshape([16, 4, 8, 8]))));
    assert!(balanced < plain, "{balanced} against {plain}");
}

#[test]
fn balanced_keeps_one_activation_a_layer_of_a_gelu_perceptron() {
    let (x, weight) = (matrix(), matrix());
    let layer = |h| module::linear(h, weight.clone(), None);
    let (plain, balanced) = matrices_kept(|| layer((0..3).fold(x.clone(), |h, _| gelu(layer(h)))));
    assert_eq!((plain, balanced), (6.0, 3.0));
}

#[test]
fn balanced_does_not_keep_two_products_to_recompute_their_sum() {
    let (x, a, b) = (matrix(), matrix(), matrix());
    let (plain, balanced) = matrices_kept(|| (x.clone().matmul(a.clone()) + x.clone().matmul(b.clone())).sin());
    assert_eq!((plain, balanced), (1.0, 1.0));
}

#[test]
fn balanced_recomputes_attention_weights_from_their_thin_factors() {
    let [queries, keys] = [[SIDE, 2], [2, SIDE]].map(|shape| varied::<A, 2>(shape).require_grad());
    let (plain, balanced) = matrices_kept(|| softmax(queries.clone().matmul(keys.clone()), 1));
    assert_eq!((plain, balanced), (1.0, 0.0));
}
