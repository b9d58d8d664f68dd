//! The library's kernels, under backburn's strategies, regions, budgets and passes.

use burn::backend::autodiff::prelude::*;
use burn::backend::autodiff::{BalancedCheckpointing, CheckpointStrategy, NoCheckpointing};
use burn::backend::autodiff::{Error, checkpoint, with_budget};
use burn::backend::{Autodiff, Flex};
use burn::tensor::Tensor;
use library::{complement, scaled_square};

use crate::values;

type Matrix<S = NoCheckpointing> = Tensor<Autodiff<Flex, S>, 2>;

/// Checks `gain * (1 - x)²`, which `around` may wrap.
fn assert_gradients<S: CheckpointStrategy>(around: fn(&dyn Fn() -> Matrix<S>) -> Matrix<S>) {
    let x = Matrix::<S>::from([[2.0, 3.0], [4.0, -1.0]]).require_grad();
    let gain = Matrix::<S>::from([[5.0, 7.0]]).require_grad();
    let grads = around(&|| scaled_square(complement(x.clone()), gain.clone())).sum().backward();
    assert_eq!(values(x.grad(&grads)), [10.0, 28.0, 30.0, -28.0]);
    assert_eq!(values(gain.grad(&grads)), [1.0 + 9.0, 4.0 + 4.0]);
}

#[test]
fn the_kernels_give_their_gradients_under_each_strategy() {
    assert_gradients::<NoCheckpointing>(|forward| forward());
    assert_gradients::<BalancedCheckpointing>(|forward| forward());
}

#[test]
fn the_kernels_give_their_gradients_in_a_region() {
    assert_gradients::<NoCheckpointing>(|forward| checkpoint(forward));
}

#[test]
fn a_budget_recomputes_the_results_of_a_kernel() {
    const TERMS: usize = 32;
    let x = Matrix::<NoCheckpointing>::full([64, 64], 3.0, &Default::default()).require_grad();
    let term = |_| complement(x.clone()).square().sum();
    let step = || (0..TERMS).map(term).reduce(|sum, term| sum + term).unwrap().backward();

    let budget = with_budget(usize::MAX, step).1.peak_bytes() / 3;
    let (grads, report) = with_budget(budget, step);
    assert!(report.peak_bytes() <= budget, "{report}");
    assert_eq!(values(x.grad(&grads)), [4.0 * TERMS as f32; 64 * 64]);
}

#[test]
fn a_pass_takes_a_seed_and_a_target_through_a_kernel() -> Result<(), Error> {
    let [x, gain] = [[[2.0, 3.0]], [[5.0, 7.0]]].map(|data| <Matrix>::from(data).require_grad());
    let y = scaled_square(x.clone(), gain.clone());
    let grads = y.pass().seed(Tensor::<Flex, 2>::from([[1.0, 10.0]])).wrt(&x).run()?;
    assert_eq!(values(x.grad(&grads)), [20.0, 420.0]);
    assert!(gain.grad(&grads).is_none());
    assert!(matches!(y.try_backward(), Err(Error::Consumed { .. })));
    Ok(())
}
