//! Fourier transforms against their sums. Each result is within four epsilons of the sum of the signal's sizes.

use std::f64::consts::TAU;

use super::*;
use crate::{irfft, rfft};

fn cases() -> impl Iterator<Item = (Element, [usize; 2])> {
    FLOATS.into_iter().flat_map(|element| [[1, 2], [3, 4], [16, 8], [37, 32], [2, 256]].map(|shape| (element, shape)))
}

fn wave(sample: usize, bin: usize, len: usize) -> (f64, f64) {
    (TAU * (sample * bin % len) as f64 / len as f64).sin_cos()
}

#[test]
fn the_transform_is_the_sum_over_samples() {
    on_each_set(|rng| {
        for (element, [rows, len]) in cases() {
            let x = Data::random(rng, element, &[rows, len]);
            for (part, got) in rfft(&x.view(), len).unwrap().iter().enumerate() {
                assert_eq!(got.shape[..], [rows, len / 2 + 1]);
                let want = positions(&got.shape).map(|at| {
                    let samples = || (0..len).map(|sample| (x.at(&[at[0], sample]), wave(sample, at[1], len)));
                    (samples().map(|(x, (sin, cos))| x * [cos, -sin][part]).sum(), sum(samples().map(|(x, _)| x)).1)
                });
                assert_near(element, &read(got), want);
            }
        }
    });
}

#[test]
fn the_inverse_is_the_sum_over_bins_and_their_conjugates() {
    on_each_set(|rng| {
        for (element, [rows, len]) in cases() {
            let [re, im] = [(); 2].map(|()| Data::random(rng, element, &[rows, len / 2 + 1]));
            let got = irfft(&re.view(), &im.view(), len).unwrap();
            assert_eq!(got.shape[..], [rows, len]);
            let want = positions(&got.shape).map(|at| {
                let terms = (0..=len / 2).map(|bin| {
                    let (weight, (sin, cos)) = (if bin % (len / 2) == 0 { 1.0 } else { 2.0 }, wave(at[1], bin, len));
                    weight * (re.at(&[at[0], bin]) * cos - im.at(&[at[0], bin]) * sin) / len as f64
                });
                (terms.sum(), 4.0 * EPSILON)
            });
            assert_near(element, &read(&got), want);
        }
    });
}

#[test]
fn a_nan_stays_in_its_signal_and_other_lengths_are_not_covered() {
    on_each_set(|_| {
        let x = Data::dense(Element::F32, &[2, 2], [f64::NAN, 1.0, 2.0, 3.0]);
        assert_same(&read(&rfft(&x.view(), 2).unwrap()[0]), &[f64::NAN, f64::NAN, 5.0, -1.0]);
        assert!(rfft(&x.view(), 4).is_none() && rfft(&Data::dense(Element::F32, &[3], [0.0; 3]).view(), 3).is_none());
    });
}
