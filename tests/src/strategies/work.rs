//! The kernels that the built-in strategies run again during backward.

use crate::support::{Counted as A, assert_grad, count, filled, kernels, varied};
use backburn_testkit::strategy::Mode;
use burn::tensor::Tensor;

/// The inner calls of the backward through two layers with a sine after each, on square matrices.
fn backward_of_two_layers(mode: Mode, side: usize) -> Vec<&'static str> {
    let matrix = || varied::<A, 2>([side, side]).require_grad();
    mode.run(|| {
        let loss = matrix().matmul(matrix()).sin().matmul(matrix()).sin().sum();
        kernels(|| loss.backward()).1
    })
}

#[test]
fn no_checkpointing_recomputes_nothing() {
    let names = backward_of_two_layers(Mode::Keep, 32);
    assert_eq!((count(&names, "float_sin"), count(&names, "float_matmul")), (0, 4), "{names:?}");
}

#[test]
fn balanced_recomputes_the_activation_and_not_the_matmul() {
    let names = backward_of_two_layers(Mode::Balanced, 32);
    assert_eq!((count(&names, "float_sin"), count(&names, "float_matmul")), (1, 4), "{names:?}");
}

#[test]
fn balanced_does_not_recompute_small_tensors() {
    assert_eq!(backward_of_two_layers(Mode::Balanced, 4), backward_of_two_layers(Mode::Keep, 4));
}

/// Checks that a recurrence on 4 KiB, whose slope is 1, costs a bounded number of calls a step at any length.
fn assert_linear(step: fn(Tensor<A, 1>) -> Tensor<A, 1>) {
    for mode in [Mode::Balanced, Mode::RecomputeAll] {
        let work = |steps: usize| {
            let x = filled::<A, 1>([1024], 1.0).require_grad();
            let (grads, names) =
                mode.run(|| kernels(|| (0..steps).fold(x.clone(), |h, _| step(h)).square().backward()));
            assert_grad(&x, &grads, &[2.0; 1024]);
            names.len()
        };
        let (short, long) = (work(40), work(320));
        assert!(long <= 9 * short, "{mode:?}: eight times the steps took {long} calls against {short}");
    }
}

/// There are 2^n paths through n steps, and a recomputation must not follow each one.
#[test]
fn work_is_linear_in_the_length_of_a_chain_of_diamonds() {
    assert_linear(|h| (h.clone() + h) * 0.5);
}

/// Recomputing each saved value from the start of the chain would be quadratic.
#[test]
fn work_is_linear_when_every_step_of_a_chain_is_needed() {
    assert_linear(|h| ((h.clone() + h) * 0.5).abs());
}
