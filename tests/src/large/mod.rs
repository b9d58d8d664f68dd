//! Large tensors take other ways through the rules and kernels than those of the op tests.

mod attention;
mod conv;
mod layout;
mod pieces;
mod silu;

use crate::support::{OnFlex as A, values};
use backburn::prelude::*;
use backburn_testkit::strategy::Mode;
use burn::tensor::{DType, Tensor, TensorData};
use fastrand::Rng;

type Flat = Tensor<A, 1>;

const STEP: f64 = 1e-5;

/// Doubles between -1 and 1.
fn noise(len: usize, rng: &mut Rng) -> Flat {
    let entries = (0..len).map(|_| 2.0 * rng.f64() - 1.0).collect();
    Tensor::from_data(TensorData::new(entries, [len]), (&Default::default(), DType::F64))
}

fn dot(a: &[Flat], b: &[Flat]) -> f64 {
    a.iter().zip(b).map(|(a, b)| values((a.clone() * b.clone()).sum())[0]).sum()
}

#[track_caller]
fn assert_near(what: &str, got: f64, want: f64) {
    assert!((got - want).abs() <= 1e-6 * (1.0 + want.abs()), "{what}: got {got}, want {want}");
}

/// Checks a function of vectors of the given lengths against central differences along random directions.
///
/// The differences are taken on untracked tensors, so they judge the value too.
#[track_caller]
fn check<const N: usize, const D: usize>(lens: [usize; N], function: impl Fn([Flat; N]) -> Tensor<A, D>) {
    let rng = &mut Rng::with_seed(11);
    let (point, direction) = (lens.map(|len| noise(len, rng)), lens.map(|len| noise(len, rng)));
    let weights = noise(function(point.clone()).shape().num_elements(), rng);
    let loss = |inputs| (function(inputs).reshape([-1]) * weights.clone()).sum();
    let moved = |by: f64, only: Option<usize>| -> [Flat; N] {
        let length = |arg| if only.is_none_or(|only| only == arg) { by } else { 0.0 };
        std::array::from_fn(|arg| point[arg].clone() + direction[arg].clone() * length(arg))
    };
    let gradient = |at: [Flat; N]| {
        let leaves = at.map(Tensor::require_grad);
        let value = loss(leaves.clone());
        let grads = value.backward();
        (values(value)[0], leaves.map(|leaf| Flat::from_inner(leaf.grad(&grads).unwrap())))
    };

    let (value, grads) = Mode::Keep.run(|| gradient(point.clone()));
    assert_near("the value", value, values(loss(point.clone()))[0]);
    for arg in 0..N {
        let [ahead, behind] = [STEP, -STEP].map(|by| values(loss(moved(by, Some(arg))))[0]);
        let slope = dot(&grads[arg..=arg], &direction[arg..=arg]);
        assert_near(&format!("the gradient of input {arg}"), slope, (ahead - behind) / (2.0 * STEP));
    }
    for mode in Mode::ALL.into_iter().filter(|&mode| mode != Mode::Keep) {
        let (_, others) = mode.run(|| gradient(point.clone()));
        assert!(others.map(values) == grads.clone().map(values), "the bits differ in mode {mode:?}");
    }

    let leaves = point.clone().map(Tensor::require_grad);
    let slopes = loss(leaves.clone()).pass().create_graph().unwrap().of(&leaves);
    let along = slopes.into_iter().zip(direction.clone()).map(|(slope, step)| (slope * step).sum());
    let curvature = backburn::grad(&along.collect::<Vec<_>>(), &leaves).unwrap();
    let [ahead, behind] = [STEP, -STEP].map(|by| dot(&gradient(moved(by, None)).1, &direction));
    assert_near("the second derivative", dot(&curvature, &direction), (ahead - behind) / (2.0 * STEP));
}
