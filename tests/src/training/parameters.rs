//! A parameter is known by its `ParamId`, and a running statistic is none.

use crate::support::{OnFlex as A, assert_close, constant, filled, loaded, values};
use backburn::prelude::*;
use backburn::{Forward, Parameters, grad};
use burn::module::{AutodiffModule, Module, Param};
use burn::nn::{BatchNorm, BatchNormConfig};
use burn::optim::{GradientsParams, Optimizer, SgdConfig};
use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use burn_flex::Flex;

type Pair<B> = [Param<Tensor<B, 1>>; 2];

/// Its gradients at zero are -2 and 6.
fn loss<B: Backend>([a, b]: &Pair<B>) -> Tensor<B, 1> {
    (a.val() - 1.0).square() + (b.val() + 3.0).square()
}

fn twins() -> Pair<A> {
    let start = filled::<A, 1>([1], 0.0);
    [Param::from_tensor(start.clone()), Param::from_tensor(start)]
}

fn tied_and_forked() -> Pair<A> {
    let shared = Param::from_tensor(filled::<A, 1>([1], 0.0));
    [shared.clone(), shared].fork(&Default::default())
}

fn both(pair: &Pair<A>) -> Tensor<A, 1> {
    Tensor::cat(pair.iter().map(Param::val).collect(), 0)
}

#[test]
fn two_parameters_cloned_from_one_tensor_stay_two() {
    let (mut pair, mut sgd) = (twins(), SgdConfig::new().init());
    let gradients = grad(&loss(&pair), &Parameters::of(&pair)).unwrap();
    assert_eq!(pair.each_ref().map(|own| values(gradients.get::<1>(own.id).unwrap())), [[-2.0], [6.0]]);

    let gradients = GradientsParams::from_grads(loss(&pair).backward(), &pair);
    assert_close(both(&sgd.step(0.5, pair.clone(), gradients)), &[1.0, -3.0]);

    let pass = loss(&pair).pass();
    sgd.step_in_backward(0.5, &mut pair, pass).unwrap();
    assert_close(both(&pair), &[1.0, -3.0]);
}

#[test]
fn a_tied_parameter_stays_one_after_fork() {
    let mut pair = tied_and_forked();
    let parameters = Parameters::of(&pair);
    assert_eq!(parameters.iter().count(), 1);
    assert_close(grad(&loss(&pair), &parameters).unwrap().get::<1>(pair[0].id).unwrap(), &[4.0]);

    let mut heard = Vec::new();
    loss(&pair).pass().run_with(&pair, |ready| heard.extend(ready.take_flat().map(values))).unwrap();
    assert_eq!(heard, [[4.0]]);

    let pass = loss(&pair).pass();
    SgdConfig::new().init().step_in_backward(0.25, &mut pair, pass).unwrap();
    assert_close(both(&pair), &[-1.0, -1.0]);
}

#[test]
#[cfg(not(burn_0_22))]
fn a_tied_parameter_has_one_tangent() {
    let twin = || [(); 2].map(|()| Param::from_tensor(filled::<Forward<Flex>, 1>([1], 0.0)));
    let direction = [1.0, 5.0].map(|along| Param::from_tensor(filled::<Flex, 1>([1], along)));
    let slope =
        |model: Pair<A>| Forward::split(loss(&Forward::load(twin(), &model.valid(), Some(&direction)).unwrap())).1;
    assert_close(slope(twins()), &[28.0]);
    assert_close(slope(tied_and_forked()), &[4.0]);
}

fn loaded_norm() -> BatchNorm<A> {
    let new = || BatchNormConfig::new(1).init::<A>(&Default::default());
    loaded(new(), new())
}

#[test]
fn loaded_running_statistics_are_no_parameters() {
    let norm = loaded_norm();
    assert_eq!(Parameters::of(&norm).iter().count(), 2);
    Parameters::of(&norm).map(|parameter| parameter - 2.0).bind(&norm);
    assert_close(norm.running_var.value(), &[1.0]);
}

#[test]
fn an_update_during_backward_keeps_the_running_statistics_of_a_loaded_model() {
    let mut norm = loaded_norm();
    let pass = norm.forward(constant::<A, 2>([[1.0], [3.0]])).sum().pass();
    SgdConfig::new().init().step_in_backward(0.5, &mut norm, pass).unwrap();
    assert_close(norm.beta.val(), &[-1.0]);
    assert_close(norm.running_mean.value_sync(), &[0.2]);
}
