//! The fused optimizers, beside Burn's own.

use super::{repeatable, weights};
use crate::support::{OnFlex, OnNdArray, filled, resumed, values, varied};
use backburn::prelude::*;
use backburn_testkit::alloc::measure;
use burn::grad_clipping::GradientClippingConfig;
use burn::module::{Module, Param};
use burn::nn::{Linear, LinearConfig};
use burn::optim::decay::WeightDecayConfig;
use burn::optim::momentum::MomentumConfig;
use burn::optim::{AdamWConfig, GradientsParams, Optimizer, SgdConfig};
use burn::tensor::Tensor;
use burn::tensor::backend::AutodiffBackend;

/// The middle layer is frozen.
type Model<A> = [Linear<A>; 3];

fn model<A: AutodiffBackend>() -> Model<A> {
    let layer = || repeatable(LinearConfig::new(5, 5).init(&Default::default()));
    [layer(), layer().no_grad(), layer()]
}

fn loss<A: AutodiffBackend>(model: &Model<A>) -> Tensor<A, 1> {
    model.iter().fold(varied([3, 5]), |x: Tensor<A, 2>, layer| layer.forward(x).tanh()).square().sum()
}

fn train<A: AutodiffBackend>(model: Model<A>, optimizer: &mut impl Optimizer<Model<A>, A>) -> Model<A> {
    (0..3).fold(model, |model, _| {
        let grads = GradientsParams::from_grads(loss(&model).backward(), &model);
        optimizer.step(0.05, model, grads)
    })
}

/// Three steps with each of two optimizers, between which the state goes through a record.
fn relay<A: AutodiffBackend>(mut first: impl Optimizer<Model<A>, A>, second: impl Optimizer<Model<A>, A>) -> Vec<f64> {
    let model = train(model(), &mut first);
    weights(&train(model, &mut resumed(second, &first))).concat()
}

macro_rules! assert_alike {
    ($backend:ty, $config:expr) => {{
        let want = relay::<$backend>($config.init(), $config.init());
        let there = relay::<$backend>($config.init(), $config.init_fused());
        let back = relay::<$backend>($config.init_fused(), $config.init());
        for got in [there, back] {
            assert!(got.iter().zip(&want).all(|(got, want)| (got - want).abs() < 1e-5), "{}", $config);
        }
    }};
}

#[test]
fn adam_w_takes_burns_steps_and_shares_its_records() {
    let plain = AdamWConfig::new().with_weight_decay(0.5).with_beta_1(0.5);
    let clipped = plain.clone().with_grad_clipping(Some(GradientClippingConfig::Value(0.01)));
    for config in [clipped, plain.clone().with_amsgrad(true), plain.clone().with_cautious_weight_decay(true), plain] {
        assert_alike!(OnFlex, config);
    }
}

#[test]
fn sgd_takes_burns_steps_and_shares_its_records() {
    let decaying = SgdConfig::new().with_weight_decay(Some(WeightDecayConfig::new(0.25)));
    let with = |nesterov| decaying.clone().with_momentum(Some(MomentumConfig::new().with_nesterov(nesterov)));
    for config in
        [with(false), with(true), SgdConfig::new().with_gradient_clipping(Some(GradientClippingConfig::Norm(0.1)))]
    {
        assert_alike!(OnFlex, config);
        assert_alike!(OnNdArray, config);
    }
}

#[test]
fn a_fused_step_works_in_place_and_leaves_a_kept_copy_alone() {
    const LEN: usize = 10_000;
    let mut optimizer = AdamWConfig::new().with_weight_decay(0.0).init_fused();
    let mut step = |weight: Param<Tensor<OnFlex, 1>>| {
        let grads = GradientsParams::from_grads(weight.val().sum().backward(), &weight);
        measure(|| optimizer.step(0.5, weight, grads))
    };
    let kept = Param::from_tensor(filled([LEN], 2.0));
    let (first, _) = step(kept.clone());
    let (weight, usage) = step(first);
    assert!(usage.peak < LEN as isize, "{usage:?}");
    assert!(values(weight.val()).iter().all(|weight| (weight - 1.0).abs() < 1e-4));
    assert_eq!(values(kept.val()), [2.0; LEN]);
}

#[test]
fn a_fused_optimizer_steps_during_the_backward_pass() {
    let (mut early, mut optimizer) = (model::<OnFlex>(), AdamWConfig::new().init_fused());
    for _ in 0..3 {
        let pass = loss(&early).pass();
        optimizer.step_in_backward(0.05, &mut early, pass).unwrap();
    }
    assert_eq!(weights(&early), weights(&train(model::<OnFlex>(), &mut AdamWConfig::new().init_fused())));
}
