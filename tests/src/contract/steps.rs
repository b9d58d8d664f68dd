//! Every optimizer of burn-optim takes the steps on our gradients that it takes on gradients worked out by hand.

use crate::support::{OnFlex as A, assert_close, in_every_mode, values, varied};
use burn::module::Param;
use burn::optim::grad_clipping::GradientClippingConfig;
use burn::optim::momentum::MomentumConfig;
use burn::optim::*;
use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use burn_flex::Flex;

/// Muon takes only matrices.
type Weights = Param<Tensor<A, 2>>;

fn start() -> Weights {
    Param::from_tensor(varied([3, 2]))
}

fn inputs<B: Backend>() -> Tensor<B, 2> {
    (varied([5, 3]) * 9.0).sin()
}

fn residuals<B: Backend>(weights: Tensor<B, 2>) -> Tensor<B, 2> {
    inputs().matmul(weights) - inputs().matmul(varied([3, 2]).cos())
}

fn loss(weights: &Weights) -> Tensor<A, 1> {
    residuals(weights.val()).square().sum() / 2.0
}

fn by_backward(weights: &Weights) -> GradientsParams {
    GradientsParams::from_grads(loss(weights).backward(), weights)
}

fn by_hand(weights: &Weights) -> GradientsParams {
    let mut grads = GradientsParams::new();
    grads.register::<Flex, 2>(weights.id, inputs().transpose().matmul(residuals(weights.val().inner())));
    grads
}

/// The run on our gradients also moves the optimizer's state through a record after each step.
fn assert_steps<O: Optimizer<Weights, A>>(optimizer: impl Fn() -> O) {
    let (mut want, mut reference) = (start(), optimizer());
    for _ in 0..5 {
        let grads = by_hand(&want);
        want = reference.step(0.05, want, grads);
    }
    assert!(values(loss(&want)) < values(loss(&start())));

    in_every_mode(|| {
        let (mut weights, mut resumed) = (start(), optimizer());
        for _ in 0..5 {
            let grads = by_backward(&weights);
            weights = resumed.step(0.05, weights, grads);
            resumed = optimizer().load_record(resumed.to_record());
        }
        assert_close(weights.val(), &values(want.val()));
    });
}

#[test]
fn sgd_with_momentum_and_clipping() {
    for clipping in [GradientClippingConfig::Norm(1.0), GradientClippingConfig::Value(0.5)] {
        let config = SgdConfig::new().with_momentum(Some(MomentumConfig::new())).with_gradient_clipping(Some(clipping));
        assert_steps(|| config.init());
    }
}

#[test]
fn adagrad() {
    assert_steps(|| AdaGradConfig::new().init());
}

#[test]
fn adam() {
    assert_steps(|| AdamConfig::new().init());
}

#[test]
fn adamw() {
    assert_steps(|| AdamWConfig::new().init());
}

#[test]
fn adan() {
    assert_steps(|| AdanConfig::new().init());
}

#[test]
fn muon() {
    assert_steps(|| MuonConfig::new().init());
}

#[test]
fn rmsprop() {
    assert_steps(|| RmsPropConfig::new().init());
}

#[test]
fn lbfgs_solves_least_squares() {
    in_every_mode(|| {
        let mut lbfgs = LBFGSConfig::new().with_line_search_fn(LineSearchFn::StrongWolfe).init::<A>();
        let (weights, _) = lbfgs.step(1.0, start(), |weights| (values(loss(&weights))[0], by_backward(&weights)));
        let errors = values(weights.val() - varied([3, 2]).cos());
        assert!(errors.iter().all(|error| error.abs() < 1e-3), "{errors:?}");
    });
}

#[test]
fn an_accumulator_adds_the_gradients_of_several_passes() {
    let (weights, mut sum) = (start(), GradientsAccumulator::new());
    (0..3).for_each(|_| sum.accumulate(&weights, by_backward(&weights)));
    let of = |grads: GradientsParams| grads.get::<Flex, 2>(weights.id).unwrap();
    assert_close(of(sum.grads()), &values(of(by_hand(&weights)) * 3.0));
}
