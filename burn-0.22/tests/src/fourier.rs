//! burn-signal's transforms, which come to backburn as custom kernels. Expected values are sums by the definition.

use std::f64::consts::TAU;

use backburn::prelude::*;
use backburn::program::Feeds;
use backburn::{grad, gradcheck, trace, with_budget};
use burn::signal::{irfft, rfft};
use burn::tensor::Tensor;

use crate::support::{assert_near, constant, device, doubles, in_every_mode, scattered, values};

#[test]
fn a_power_spectrum_has_the_derivatives_of_parsevals_sum_to_any_order() {
    in_every_mode(|| {
        let x = doubles(scattered(8, 1), [8], &device()).require_grad();
        let (re, im) = rfft(x.clone().square(), 0, None);
        let weights = doubles(vec![1.0, 2.0, 2.0, 2.0, 1.0], [5], &device());
        // That is the sum of the fourth powers.
        let mut derivative = ((re.square() + im.square()) * weights).sum() / 8.0;
        for (factor, power) in [(4.0, 3), (12.0, 2), (24.0, 1)] {
            derivative = grad(&derivative, &x).unwrap();
            assert_near(
                &values(derivative.clone()),
                &Vec::from_iter(scattered(8, 1).iter().map(|x| factor * x.powi(power))),
            );
        }
    });
}

#[test]
fn second_derivatives_agree_with_differences_along_any_axis_and_for_any_length() {
    for (dim, len) in [(0, None), (1, Some(2)), (1, Some(16)), (0, Some(1))] {
        let slope = |x: Tensor<2>| {
            let (re, im) = rfft(x.clone(), dim, len);
            let signal = irfft(re.clone() * im.clone().cos(), re.sin() + im, dim, len);
            grad(&signal.powi_scalar(3), &x).unwrap()
        };
        gradcheck(slope, &doubles(scattered(32, 2), [4, 8], &device())).unwrap();
    }
}

#[test]
fn a_retained_transform_runs_backward_again_and_one_part_may_be_both() {
    let part = constant::<1>([1.0, 2.0, 3.0]).require_grad();
    let pass = || irfft(part.clone(), part.clone(), 0, None).narrow(0, 1, 1);
    let second = pass();
    // Sample 1 of 4 is (re₀ - 2 im₁ - re₂) / 4.
    for _ in 0..3 {
        assert_near(&values(part.grad(&second.pass().retain().run().unwrap()).unwrap()), &[0.25, -0.5, -0.25]);
    }
}

/// Double precision has no kernel of ours, so programs compose it.
#[test]
fn the_composed_transforms_are_those_of_the_definition() {
    for len in [1, 2, 64, 2048] {
        let (samples, x) = (scattered(2 * len, 3), |samples| doubles(samples, [len, 2], &device()));
        let there_and_back = |x: Tensor<2>| {
            let (re, im) = rfft(x, 0, None);
            vec![re.clone(), im.clone(), irfft(re, im, 0, Some(len))]
        };
        let program = trace(there_and_back, x(samples.clone())).unwrap();
        let outputs = program.eval_all(Feeds::new().with("input.0", x(samples.clone()))).unwrap();
        let bin = |place: usize, part: fn(f64) -> f64| {
            (0..len)
                .map(|time| samples[2 * time + place % 2] * part(-TAU * (place / 2 * time) as f64 / len as f64))
                .sum()
        };
        for (name, part) in [("output.0", f64::cos as fn(f64) -> f64), ("output.1", f64::sin)] {
            assert_near(
                &values(outputs.float::<2>(name).unwrap()),
                &Vec::from_iter((0..len / 2 * 2 + 2).map(|at| bin(at, part))),
            );
        }
        assert_near(&values(outputs.float::<2>("output.2").unwrap()), &samples);
    }
}

#[test]
fn a_budget_counts_what_a_transform_makes() {
    const BINS: usize = 4097;
    let part = Tensor::<1>::ones([BINS], &device()).require_grad();
    let step = || Vec::from_iter((0..8).map(|_| irfft(part.clone(), part.clone(), 0, None).sin().sum()));
    let peak = with_budget(usize::MAX, step).1.peak_bytes() / (8 * (BINS - 1));
    assert!((8..=10).contains(&peak), "{peak} signals");
}
