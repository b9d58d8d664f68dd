//! Untracked values under budgets and regions: inputs, constants, masks and frozen weights.

use super::{LEN, LINK, start};
use crate::support::*;
use backburn::prelude::*;
use backburn::{Autodiff, autocast, checkpoint, grad, no_grad, with_budget, with_strict_budget};
use backburn_testkit::alloc::measure;
use burn::module::Module;
use burn::nn::{Linear, LinearConfig};
use burn::optim::{GradientsParams, Optimizer, SgdConfig};
use burn::tensor::quantization::{QuantScheme, QuantStore, QuantValue};
use burn::tensor::{Distribution, FloatDType, Tensor};

type Vector = Tensor<OnFlex, 1>;

fn peak<T>(work: impl FnOnce() -> T) -> usize {
    measure(work).1.peak as usize
}

fn draws(len: usize) -> Vector {
    Tensor::random([len], Distribution::Default, &Default::default())
}

#[test]
fn what_existed_before_the_step_is_not_charged() {
    let (x, inputs) = (start::<OnFlex>(), Vec::from_iter((0..20).map(|_| varied::<OnFlex, 1>([LEN]))));
    let hidden = inputs[0].clone().greater_elem(0.0);
    let layer = |x: Vector, input: &Vector| {
        let moved = Tensor::from_inner(input.clone().inner()).to_device(&x.device()).detach();
        (x * moved * input.clone().reshape([128, 128]).flatten(0, 1)).mask_fill(hidden.clone(), 0.0)
    };
    let report = with_budget(usize::MAX, || inputs.iter().fold(x.clone(), layer)).1;
    assert!(report.peak_bytes() <= LINK + (16 << 10), "{report}");
}

#[test]
fn a_mask_that_the_step_makes_counts_once() {
    let (x, input) = (start::<OnFlex>(), varied::<OnFlex, 1>([LEN]));
    let step = || {
        let hidden = input.clone().greater_elem(0.0);
        (0..30).fold(x.clone(), |x, _| x.mask_fill(hidden.clone(), 0.0))
    };
    assert_eq!(with_budget(usize::MAX, step).1.peak_bytes(), LINK + LEN);
}

#[test]
fn a_saved_slice_is_charged_for_all_that_it_keeps_alive() {
    let x = start::<OnFlex>();
    let step = || (0..4).fold(x.clone(), |x, _| x * draws(8 * LEN).narrow(0, 0, LEN));
    assert!(with_budget(usize::MAX, step).1.peak_bytes() >= 32 * LINK);
}

#[test]
fn what_no_step_reads_is_not_kept_for_a_replay() {
    let x = filled::<OnFlex, 1>([1024], 0.5).require_grad();
    let sources: [fn() -> Vector; 4] = [
        || draws(8 * LEN),
        || draws(8 * LEN).stop_gradient(),
        || draws(8 * LEN).set_require_grad(false),
        || filled([8 * LEN], 1.0),
    ];
    for source in sources {
        let layer = |x: Vector| (x.unsqueeze() + source().reshape([128, 1024])).mean_dim(0).flatten(0, 1).sin();
        let step = |layer: &dyn Fn(Vector) -> Vector| (0..16).fold(x.clone(), |x, _| layer(x)).sum().backward();
        let plain = peak(|| step(&layer));
        let others = [peak(|| with_budget(100 * LINK, || step(&layer))), peak(|| step(&|x| checkpoint(|| layer(x))))];
        assert!(others.iter().all(|&peak| peak < plain * 5 / 4), "{others:?} of {plain}");
    }
}

#[test]
fn terms_and_masks_that_come_from_inputs_are_computed_again() {
    let (x, input) = (start::<OnFlex>(), filled::<OnFlex, 1>([LEN], 1.0));
    let layer = |x: Vector, _| (x * (input.clone() * -1.0).abs()).mask_fill(input.clone().lower_elem(0.0), 0.0);
    let (grads, usage) = measure(|| with_strict_budget(8 * LINK, || (0..60).fold(x.clone(), layer).sum().backward()));
    assert_grad(&x, &grads.unwrap().0, &[1.0; LEN]);
    assert!(usage.peak as usize <= 12 * LINK, "{usage:?}");
}

#[test]
fn a_long_untracked_loop_keeps_no_history() {
    let x = filled::<OnFlex, 1>([1024], 0.5);
    let step = || (0..5000).fold(x.clone(), |x, _| x * 0.5 + 0.1);
    let peaks = [peak(|| with_budget(1 << 30, step)), peak(|| checkpoint(step))];
    assert!(peaks.iter().all(|&peak| peak < 512 << 10), "{peaks:?}");
}

#[test]
fn a_figure_from_a_detached_result_keeps_nothing_of_its_step() {
    let x = start::<OnFlex>();
    let step = || {
        let y = (x.clone() * draws(LEN)).sin();
        let figure = y.clone().detach().mean();
        drop(y.sum().backward());
        figure
    };
    let (_figure, usage) = measure(|| with_budget(100 * LINK, step).0);
    assert!(usage.live < LINK as isize / 8, "{usage:?}");
}

const WIDTH: usize = 256;
const WEIGHT: usize = 4 * WIDTH * WIDTH;

fn frozen() -> Linear<OnFlex> {
    LinearConfig::new(WIDTH, WIDTH).with_bias(false).init(&Default::default()).no_grad()
}

/// The gradient is that of the layer on floats, and between the passes no converted weight is alive.
fn assert_keeps_no_weight(layer: impl Fn(Tensor<OnFlex, 2>) -> Tensor<OnFlex, 2>, weight: Tensor<OnFlex, 2>) {
    let x = filled::<OnFlex, 2>([1, WIDTH], 1.0).require_grad();
    let forward = || (0..4).map(|_| layer(x.clone()).cast(FloatDType::F32).sum()).reduce(|a, b| a + b).unwrap();
    let step = || {
        let (loss, usage) = measure(forward);
        assert!((usage.live as usize) < WEIGHT / 4, "{usage:?}");
        let error = x.grad(&loss.backward()).unwrap() - weight.clone().inner().sum_dim(1).transpose() * 4.0;
        assert!(error.abs().max().into_scalar() < 0.1);
    };
    under_every_strategy(step);
    checkpoint(step);
    with_strict_budget(3 * WEIGHT / 2, step).unwrap();
    with_budget(usize::MAX, step);
}

#[test]
fn a_layer_that_is_initialised_during_a_step_is_not_charged() {
    let x = filled::<OnFlex, 2>([1, WIDTH], 1.0).require_grad();
    let step = || {
        let layers = [frozen(), LinearConfig::new(WIDTH, WIDTH).init(&Default::default())];
        layers.iter().fold(x, |x, layer| layer.forward(x)).sum().backward()
    };
    with_strict_budget(WEIGHT / 8, step).unwrap();
}

#[test]
fn the_weights_that_an_optimizer_makes_are_not_charged() {
    let mut layer = LinearConfig::new(WIDTH, WIDTH).init::<OnFlex>(&Default::default());
    let (x, mut optimizer) = (filled::<OnFlex, 2>([1, WIDTH], 1.0), SgdConfig::new().init());
    let steps = || {
        let loss = layer.forward(x.clone()).sum();
        optimizer.step_in_backward(0.1, &mut layer, loss.pass()).unwrap();
        let grads = GradientsParams::from_grads(layer.forward(x).sum().backward(), &layer);
        optimizer.step(0.1, layer, grads)
    };
    with_strict_budget(WEIGHT / 8, steps).unwrap();
}

#[test]
fn what_the_step_makes_on_the_inner_backend_counts_once() {
    let x = start::<OnNdArray>();
    let step = || {
        let features = Tensor::from_inner(filled([LEN], 1.0));
        (0..10).fold(x.clone(), |x, _| x * features.clone())
    };
    assert_eq!(with_budget(usize::MAX, step).1.peak_bytes(), 3 * LINK, "the features, an operand and a result");
}

#[test]
fn a_frozen_weight_is_not_kept_as_autocast_has_cast_it() {
    let moved = frozen().fork(&Default::default());
    for layer in [frozen(), moved.clone(), frozen().load_record(moved.into_record())] {
        assert_keeps_no_weight(|x| autocast(FloatDType::BF16, || layer.forward(x)), layer.weight.val());
    }
}

#[test]
fn a_quantized_weight_is_not_kept_as_floats() {
    let scheme = QuantScheme::default().with_value(QuantValue::Q8S).with_store(QuantStore::Native);
    let layer = frozen().quantize_weights(&mut quantizer(scheme));
    let weight = || layer.weight.val().dequantize();
    assert_keeps_no_weight(|x| layer.forward(x), weight());
    assert_keeps_no_weight(|x| x.matmul(weight().transpose()), weight().transpose());
}

/// A value that is computed again must not come back with the inner history that was cut from it.
#[test]
#[cfg(not(burn_0_22))]
fn cuts_hold_for_an_inner_decorator_too() {
    let inner = start::<OnFlex>();
    let x = Tensor::<Autodiff<OnFlex>, 1>::from_inner(inner.clone()).require_grad();
    let step = || {
        let factors = no_grad(|| x.clone() * 2.0) * (x.clone() * 2.0).stop_gradient();
        x.grad(&(x.clone().square() * factors).sum().backward()).unwrap()
    };
    for slope in [step(), checkpoint(step), with_budget(0, step).0] {
        assert_close(grad(&slope.sum(), &inner).unwrap(), &[2.0; LEN]);
    }
}
