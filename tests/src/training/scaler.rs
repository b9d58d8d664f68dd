//! The dynamic loss scaler.

use crate::support::{OnFlex as A, assert_grad, assert_says, constant, leaf, panic_of};
use backburn::prelude::*;
use backburn::{Gradients, LossScaler, autocast};
use burn::tensor::{FloatDType, Tensor};

/// A loss whose gradient in `weight` is `slope`, and passes through `f16`.
fn loss(weight: &Tensor<A, 2>, slope: f64) -> Tensor<A, 1> {
    autocast(FloatDType::F16, || constant::<A, 2>([[1.0]]).matmul(weight.clone()).sum() * slope)
}

fn step(scaler: &mut LossScaler<A>, weight: &Tensor<A, 2>, slope: f64) -> Option<Gradients> {
    scaler.unscale(scaler.scale(loss(weight, slope)).backward())
}

#[test]
fn a_gradient_that_vanishes_in_f16_survives_scaling() {
    let (weight, tiny) = (leaf::<A, 2>([[1.0]]), 0.5_f64.powi(30));
    let gradient = |grads: Gradients| f64::from(weight.grad(&grads).unwrap().into_scalar());
    assert_eq!(gradient(loss(&weight, tiny).backward()), 0.0);
    assert_eq!(gradient(step(&mut LossScaler::new(), &weight, tiny).unwrap()), tiny);
}

#[test]
fn an_overflow_skips_the_step_and_halves_the_factor_and_a_quiet_interval_doubles_it() {
    let (weight, mut scaler) = (leaf::<A, 2>([[1.0]]), LossScaler::new().with_interval(2));
    let mut outcomes = Vec::new();
    for _ in 0..6 {
        // The largest `f16` is 65,504, so twice the factor must be at most 32,768.
        let grads = step(&mut scaler, &weight, 2.0).inspect(|grads| assert_grad(&weight, grads, &[2.0]));
        outcomes.push((grads.is_some(), scaler.factor() / 16_384.0));
    }
    assert_eq!(outcomes, [(false, 2.0), (false, 1.0), (true, 1.0), (true, 2.0), (false, 1.0), (true, 1.0)]);
    assert_eq!(scaler.skipped(), 3);
}

#[test]
fn one_bad_entry_in_any_gradient_is_found() {
    for bad in [[0.0, f32::NAN], [f32::INFINITY, f32::NEG_INFINITY]] {
        let (good, other) = (leaf::<A, 1>([1.0]), leaf::<A, 1>([1.0, 1.0]));
        let grads = ((other * constant(bad)).sum() + good).backward();
        assert!(LossScaler::<A>::new().unscale(grads).is_none());
    }
}

#[test]
fn accumulated_gradients_are_unscaled_once() {
    let (weight, mut scaler, mut grads) = (leaf::<A, 2>([[1.0]]), LossScaler::new(), Gradients::default());
    for slope in [0.25, 0.125] {
        scaler.scale(loss(&weight, slope)).pass().run_into(&mut grads).unwrap();
    }
    assert_grad(&weight, &scaler.unscale(grads).unwrap(), &[0.375]);
}

#[test]
fn a_factor_that_could_not_work_is_refused() {
    for factor in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_says(panic_of(|| LossScaler::<A>::new().with_factor(factor)), &["factor", "65536"]);
    }
}

#[test]
fn a_run_of_nans_does_not_sink_the_factor_until_gradients_vanish() {
    for bad_steps in [20, 30, 50, 200] {
        let (weight, mut scaler) = (leaf::<A, 2>([[1.0]]), LossScaler::new());
        assert!((0..bad_steps).all(|_| step(&mut scaler, &weight, f64::NAN).is_none()));
        let first_taken = (0..2).find_map(|_| step(&mut scaler, &weight, 0.5_f64.powi(12)));
        assert_grad(&weight, &first_taken.unwrap(), &[0.5_f64.powi(12)]);
    }
}

#[test]
fn gradients_that_overflow_unscaled_get_a_factor_below_one() {
    let (weight, mut scaler) = (leaf::<A, 2>([[1.0]]), LossScaler::new());
    let first_taken = (0..30).find_map(|_| step(&mut scaler, &weight, 1_048_576.0));
    assert_grad(&weight, &first_taken.unwrap(), &[1_048_576.0]);
}
