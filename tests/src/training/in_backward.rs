//! Optimizers that update each parameter as its gradient becomes final.

use super::{repeatable, weights};
use crate::support::{OnFlex as A, assert_close, assert_grad, constant, in_every_mode, leaf, line, varied};
use backburn::prelude::*;
use backburn::{Error, with_strict_budget};
use backburn_testkit::alloc::measure;
use burn::grad_clipping::GradientClippingConfig;
use burn::module::{Module, Param};
use burn::nn::{Linear, LinearConfig};
use burn::optim::decay::WeightDecayConfig;
use burn::optim::momentum::MomentumConfig;
use burn::optim::*;
use burn::tensor::Tensor;

type Layers = Vec<Linear<A>>;

fn layers(count: usize, width: usize, bias: bool) -> Layers {
    repeatable((0..count).map(|_| LinearConfig::new(width, width).with_bias(bias).init(&Default::default())).collect())
}

/// The first layer is used twice, the second is frozen, and the last is not used.
fn loss(layers: &Layers) -> Tensor<A, 1> {
    let forward = |x: Tensor<A, 2>, index: usize| layers[index].forward(x).sin();
    [0, 1, 2, 0, 3].into_iter().fold(varied([40, 4]), forward).square().mean()
}

/// Under the modes that recompute, a layer is run again from its old weight after that was updated.
fn assert_equals_the_ordinary_step<O: Optimizer<Layers, A> + StepInBackward<Layers, A>>(optimizer: O, bias: bool) {
    in_every_mode(|| {
        let mut start = layers(5, 4, bias);
        start[1] = start[1].clone().no_grad();
        let ordinary = |optimizer: &mut O, model: Layers| {
            let grads = GradientsParams::from_grads(loss(&model).backward(), &model);
            optimizer.step(0.1, model, grads)
        };
        let (mut want, mut reference) = (start.clone(), optimizer.clone());
        let (mut got, mut optimizer) = (start.clone(), optimizer.clone());
        for _ in 0..3 {
            want = ordinary(&mut reference, want);
            let pass = loss(&got).pass();
            optimizer.step_in_backward(0.1, &mut got, pass).unwrap();
        }
        assert_ne!(weights(&got)[0], weights(&start)[0]);
        assert_eq!(weights(&got), weights(&want));
        // The states agree too, and are where the ordinary step finds them.
        assert_eq!(weights(&ordinary(&mut optimizer, got)), weights(&ordinary(&mut reference, want)));
    });
}

#[test]
fn every_optimizer_gives_the_bits_of_its_ordinary_step() {
    let sgd = SgdConfig::new()
        .with_momentum(Some(MomentumConfig::new()))
        .with_weight_decay(Some(WeightDecayConfig::new(0.1)));
    assert_equals_the_ordinary_step(sgd.init(), true);
    assert_equals_the_ordinary_step(AdamConfig::new().init(), true);
    assert_equals_the_ordinary_step(AdamWConfig::new().init(), true);
    assert_equals_the_ordinary_step(AdaGradConfig::new().init(), true);
    assert_equals_the_ordinary_step(AdanConfig::new().init(), true);
    assert_equals_the_ordinary_step(RmsPropConfig::new().init(), true);
    // It takes only matrices.
    assert_equals_the_ordinary_step(MuonConfig::new().init(), false);
}

#[test]
fn the_optimizers_own_clipping_holds() {
    let mut model = vec![line::<A>(0.0, 0.0)];
    let mut optimizer = SgdConfig::new().with_gradient_clipping(Some(GradientClippingConfig::Value(2.0))).init();
    let x = leaf::<A, 2>([[5.0]]);
    let pass = (model[0].forward(x.clone()) + x.clone()).pass();
    let others = optimizer.step_in_backward(1.0, &mut model, pass).unwrap();
    assert_eq!(weights(&model), [[-2.0], [-1.0]]);
    assert_grad(&x, &others, &[1.0]);
}

#[test]
fn tied_parameters_are_updated_once_and_stay_tied() {
    let shared = Param::from_tensor(constant::<A, 1>([3.0]));
    let (mut model, mut optimizer) = ([shared.clone(), shared], SgdConfig::new().init());
    // Each step takes a quarter of the gradient, 2 w.
    for want in [1.5, 0.75] {
        let pass = (model[0].val() * model[1].val()).pass();
        optimizer.step_in_backward(0.25, &mut model, pass).unwrap();
        model.iter().for_each(|param| assert_close(param.val(), &[want]));
    }
}

#[test]
fn only_one_layers_gradient_is_alive_at_a_time() {
    const LAYER: isize = 4 * 128 * 128;
    let (mut model, mut optimizer) = (layers(12, 128, true), SgdConfig::new().init());
    let forward = |model: &Layers| model.iter().fold(varied::<A, 2>([1, 128]), |x, layer| layer.forward(x).tanh());

    let (_, ordinary) = measure(|| forward(&model).backward());
    let (_, early) = measure(|| {
        let pass = forward(&model).pass();
        optimizer.step_in_backward(0.1, &mut model, pass).unwrap()
    });
    assert!(ordinary.peak >= 12 * LAYER && early.peak <= 3 * LAYER, "{ordinary:?}, {early:?}");
}

#[test]
fn a_refused_or_abandoned_step_leaves_the_model_and_the_states_whole() {
    let (mut model, mut optimizer) = (layers(4, 4, true), AdamConfig::new().init());
    let consumed = loss(&model);
    optimizer.step_in_backward(0.1, &mut model, consumed.pass()).unwrap();
    let before = (weights(&model), optimizer.to_record().len());
    assert!(before.1 >= 8);

    assert!(matches!(optimizer.step_in_backward(0.1, &mut model, consumed.pass()), Err(Error::Consumed { .. })));
    assert_eq!((weights(&model), optimizer.to_record().len()), before);

    // The forward pass holds one block of this size, and its gradient makes a second.
    let outcome = with_strict_budget(4 * 1024 * 3 / 2, || {
        let pass = model[0].bias.as_ref().unwrap().val().repeat_dim(0, 256).exp().sum().pass();
        optimizer.step_in_backward(0.1, &mut model, pass)
    });
    assert!(matches!(outcome, Err(Error::OverBudget { .. })));
    assert_eq!((weights(&model), optimizer.to_record().len()), before);
    assert!(model[0].weight.is_require_grad());
}
