//! A physics-informed network solves the heat equation: `cargo run --release --bin pinn`.
//!
//! The temperature `u(x, t)` of a rod obeys `u_t = DIFFUSIVITY * u_xx` for `x` and `t` in `[0, 1]`, and is zero at both
//! ends. The network is trained on that equation alone, and then compared with the closed form.

use std::f32::consts::PI;

use backburn_tensor::grad;
use backburn_tensor::prelude::*;
use burn::nn::{Linear, LinearConfig};
use burn::optim::{AdamConfig, GradientsParams};
use burn::prelude::{Device, Tensor};
use burn::tensor::Distribution;
use examples_0_22::Result;

const DIFFUSIVITY: f32 = 0.05;
/// The first temperature is a sum of sines, each given by its frequency and its amplitude.
const MODES: [(f32, f32); 2] = [(PI, 1.0), (3.0 * PI, 0.5)];
const LARGEST_ERROR: f32 = 0.01;
const STEPS: usize = 3000;

/// One row for each point.
type Column = Tensor<2>;
type Network = [Linear; 4];

fn main() -> Result<()> {
    let device = Device::flex().autodiff();
    device.seed(0);
    let draw = |points| Column::random([points, 1], Distribution::Uniform(0.0, 1.0), &device);
    let mut network =
        [(2, 32), (32, 32), (32, 32), (32, 1)].map(|(from, to)| LinearConfig::new(from, to).init(&device));
    let mut optimizer = AdamConfig::new().with_epsilon(1e-8).init();
    for step in 0..STEPS {
        let loss = residual(&network, draw(256).require_grad(), draw(256).require_grad())?.square().mean();
        let gradients = GradientsParams::from_grads(loss.pass().wrt_module(&network).run()?, &network);
        network = optimizer.step(0.01 * (1.0 - step as f64 / STEPS as f64), network, gradients);
    }

    let (x, t) = (draw(10_000), draw(10_000));
    let exact = closed_form(&x, &t);
    let squares = (temperature(&network, x, t) - exact.clone()).square().sum() / exact.square().sum();
    let error: f32 = squares.sqrt().into_scalar();
    println!("relative error: {error:.5}");
    if error <= LARGEST_ERROR { Ok(()) } else { Err(format!("the error is above {LARGEST_ERROR}").into()) }
}

/// By how much the network breaks the equation at each point.
///
/// A row of `u` depends only on its own point, so the gradient of their sum holds the derivative of each.
fn residual(network: &Network, x: Column, t: Column) -> Result<Column> {
    let u = temperature(network, x.clone(), t.clone());
    let (u_x, u_t) = grad(&u, &(x.clone(), t))?;
    Ok(u_t - grad(&u_x, &x)? * DIFFUSIVITY)
}

/// The first temperature plus the network's correction, which is made to vanish at the start and at both ends.
fn temperature([hidden @ .., output]: &Network, x: Column, t: Column) -> Column {
    let envelope = t.clone() * x.clone() * (1.0 - x.clone()) * 4.0;
    let centred = Tensor::cat(vec![x.clone(), t], 1) * 4.0 - 2.0;
    let correction = output.forward(hidden.iter().fold(centred, |x, layer| layer.forward(x).tanh()));
    closed_form(&x, &x.zeros_like()) + envelope * correction
}

fn closed_form(x: &Column, t: &Column) -> Column {
    let [slow, fast] = MODES.map(|(frequency, amplitude)| {
        (x.clone() * frequency).sin() * (t.clone() * (-DIFFUSIVITY * frequency.powi(2))).exp() * amplitude
    });
    slow + fast
}
