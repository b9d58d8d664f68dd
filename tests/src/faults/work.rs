//! Slow backward passes, caught by counting calls, allocations and bytes instead of seconds.

use crate::support::{
    Counted, OnFlex, assert_grad, constant, count, filled, in_every_mode, kernels, leaf, values, varied,
};
use backburn::Autodiff;
use backburn_testkit::alloc::measure;
use burn::tensor::backend::Backend;
use burn::tensor::ops::ConvOptions;
use burn::tensor::{Tensor, module};
use burn_flex::Flex;
use std::thread;

#[test]
fn a_run_of_adjacent_broadcast_axes_takes_one_reduction() {
    let bias = filled::<Counted, 4>([1, 3, 1, 1], 0.0).require_grad();
    let y = varied([2, 3, 4, 5]) + bias.clone();
    let (grads, names) = kernels(|| y.backward());
    assert_grad(&bias, &grads, &[40.0; 3]);
    assert_eq!(count(&names, "float_sum"), 2, "{names:?}");
}

#[test]
fn a_frozen_weight_costs_no_product_and_gets_no_gradient() {
    let (frozen, x) = (constant::<Counted, 2>([[1.0, 2.0], [3.0, 4.0]]), leaf([[1.0], [1.0]]));
    let y = frozen.clone().matmul(x.clone());
    let (grads, names) = kernels(|| y.backward());
    assert_grad(&x, &grads, &[4.0, 6.0]);
    assert!(frozen.grad(&grads).is_none());
    assert_eq!(count(&names, "float_matmul"), 1, "{names:?}");
}

#[test]
fn nothing_is_computed_for_an_untracked_operand() {
    type Matrix = Tensor<Counted, 2>;
    type Binary = fn(Matrix, Matrix) -> Matrix;
    let ops: [Binary; 6] =
        [Tensor::mul, Tensor::div, Tensor::powf, Tensor::atan2, Tensor::matmul, |x, w| module::linear(x, w, None)];
    for (index, op) in ops.into_iter().enumerate() {
        let work = |left, right| {
            let y = op(filled([2, 2], 2.0).set_require_grad(left), filled([2, 2], 3.0).set_require_grad(right));
            let weighted = y * varied([2, 2]);
            kernels(|| weighted.backward()).1.len()
        };
        let both = work(true, true);
        assert!(work(true, false) < both && work(false, true) < both, "op {index}");
    }
}

#[test]
fn the_first_convolution_computes_no_gradient_for_an_untracked_input() {
    let conv = |x, tracked| {
        let weight = varied::<Counted, 4>([2, 2, 3, 3]).set_require_grad(tracked);
        module::conv2d(x, weight, None, ConvOptions::new([1, 1], [1, 1], [1, 1], 1))
    };
    // Which kernels serve a convolution's gradients depends on the inner backend, so count every kind.
    let products = |y: Tensor<Counted, 4>| {
        let (_, names) = kernels(|| y.backward());
        count(&names, "conv") + count(&names, "matmul")
    };
    let input = || varied([1, 2, 4, 4]);
    let (for_input, for_weight) = (products(conv(input().require_grad(), false)), products(conv(input(), true)));

    assert!(for_input > 0 && for_weight > 0);
    assert_eq!(products(conv(input().require_grad(), true)), for_input + for_weight);
    assert_eq!(products(conv(conv(input(), true), true)), for_input + 2 * for_weight);
}

#[test]
fn a_shared_node_is_visited_once() {
    in_every_mode(|| {
        let x = leaf::<Counted, 1>([1.0]);
        let doubled = (0..60).fold(x.clone(), |h, _| h.clone() + h);
        let (grads, names) = kernels(|| doubled.backward());
        assert_grad(&x, &grads, &[2f64.powi(60)]);
        assert_eq!(count(&names, "float_add"), 60);
    });
}

#[test]
fn the_gradients_of_many_rows_are_joined_once() {
    let full_size_writes = |rows| {
        let x = varied::<Counted, 2>([rows, 8]).require_grad();
        let total = x.clone().iter_dim(0).reduce(|total, row| total + row).unwrap();
        let (grads, names) = kernels(|| total.backward());
        assert_grad(&x, &grads, &vec![1.0; rows * 8]);
        ["zeros", "slice_assign", "select_add", "scatter", "float_cat"].map(|write| count(&names, write))
    };
    assert_eq!(full_size_writes(128), full_size_writes(16));
}

#[test]
fn the_backward_of_unfold_does_not_loop_over_windows() {
    let work = |len| {
        let windows = varied::<Counted, 1>([len]).require_grad().unfold::<2, _>(0, 3, 1);
        kernels(|| windows.backward()).1.len()
    };
    assert_eq!(work(256), work(16));
}

#[test]
fn unrelated_graphs_cost_a_backward_nothing() {
    let step = || {
        let x = leaf::<OnFlex, 1>([3.0]);
        measure(|| assert_grad(&x, &(x.clone() * x.clone()).backward(), &[6.0])).1
    };
    step();
    let alone = step();

    let other = leaf::<OnFlex, 1>([1.0]);
    let _bystanders: Vec<_> = (0..100_000).map(|_| other.clone() + 1.0).collect();
    assert_eq!(step(), alone);
}

#[test]
fn recording_an_op_takes_few_allocations() {
    const STEPS: usize = 1000;
    fn recurrence<B: Backend>(w: &Tensor<B, 1>) -> Tensor<B, 1> {
        (0..STEPS).fold(constant([0.0]), |state, _| w.clone() * state + 1.0)
    }
    let (w, plain_w) = (leaf::<Autodiff<Flex>, 1>([1.0]), constant::<Flex, 1>([1.0]));
    let (_, plain) = measure(|| recurrence(&plain_w));
    let (state, tracked) = measure(|| recurrence(&w));

    assert_grad(&w, &state.backward(), &[499_500.0]);
    let per_op = (tracked.allocations - plain.allocations) as f64 / (2 * STEPS) as f64;
    // That includes the buffers which the inner backend would have reused, had they not been saved.
    assert!(per_op <= 4.0, "{per_op} allocations more than the inner backend");
}

/// Each thread has its own hash seeds and addresses, and meets other node ids.
#[test]
fn every_run_makes_the_same_calls_and_gives_the_same_bits() {
    let step = || {
        let leaves: Vec<_> = (1..=12).map(|i| (varied::<Counted, 2>([4, 4]) / i).require_grad()).collect();
        let shared = leaves[0].clone().exp();
        let branches = leaves.iter().enumerate().map(|(i, w)| match i % 3 {
            0 => shared.clone().matmul(w.clone()),
            1 => (shared.clone() * w.clone()).sin(),
            _ => w.clone().tanh() / shared.clone(),
        });
        let loss = branches.reduce(|total, branch| total + branch).unwrap();
        let (grads, names) = kernels(|| loss.backward());
        (names, leaves.iter().map(|w| values(w.grad(&grads).unwrap())).collect::<Vec<_>>())
    };
    let first = step();
    for _ in 0..20 {
        assert_eq!(thread::spawn(step).join().unwrap(), first);
    }
}
