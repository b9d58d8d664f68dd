//! A physics-informed network solves the heat equation: `cargo run --release --example pinn`.
//!
//! The temperature `u(x, t)` of a rod obeys `u_t = DIFFUSIVITY * u_xx` for `x` and `t` in `[0, 1]`, and is zero at both
//! ends. The network is trained on that equation alone, and then compared with the closed form.

use std::f32::consts::PI;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use backburn::grad;
use backburn_examples::{Curve, Mlp, Plot, Settings, Stroke, Training};
use burn::prelude::{Backend, Tensor};
use burn::tensor::Distribution;
use clap::Parser;

const DIFFUSIVITY: f32 = 0.05;
/// The first temperature is a sum of sines, each given by its frequency and its amplitude.
const MODES: [(f32, f32); 2] = [(PI, 1.0), (3.0 * PI, 0.5)];
/// Points on each side of the grid on which the error is measured.
const GRID: usize = 101;
const LARGEST_ERROR: f32 = 0.01;

/// One row for each point.
type Column = Tensor<Training, 2>;

#[derive(Parser)]
#[command(name = "pinn", about = "Solves the heat equation with a network, and checks it against the closed form")]
struct Options {
    #[command(flatten)]
    training: Settings,

    /// Random points in one step
    #[arg(long, value_name = "N", default_value = "256")]
    points: NonZeroUsize,

    /// Where to write the plot
    #[arg(long, value_name = "FILE", default_value = "target/pinn.svg")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let Options { training, points, out } = Options::parse();
    let device = Default::default();
    Training::seed(&device, training.seed);

    let draw = || Column::random([points.get(), 1], Distribution::Uniform(0.0, 1.0), &device).require_grad();
    let network = Mlp::new(&[2, 32, 32, 32, 1], &device);
    let network = training.minimise(network, |network| Ok(residual(network, draw(), draw())?.square().mean()))?;

    plot(&network).save(&out)?;
    let error = relative_error(&network);
    println!("relative error: {error:.5}");
    ensure!(error <= LARGEST_ERROR, "the error is above {LARGEST_ERROR}; try more --steps");
    Ok(())
}

/// By how much the network breaks the equation at each point.
///
/// A row of `u` depends only on its own point, so the gradient of their sum holds the derivative of each.
fn residual(network: &Mlp<Training>, x: Column, t: Column) -> Result<Column, backburn::Error> {
    let u = temperature(network, x.clone(), t.clone());
    let (u_x, u_t) = grad(&u, &(x.clone(), t))?;
    let u_xx = grad(&u_x, &x)?;
    Ok(u_t - u_xx * DIFFUSIVITY)
}

/// The first temperature plus the network's correction, which is made to vanish at the start and at both ends.
fn temperature(network: &Mlp<Training>, x: Column, t: Column) -> Column {
    let [slow, fast] = MODES.map(|(frequency, amplitude)| (x.clone() * frequency).sin() * amplitude);
    let envelope = t.clone() * x.clone() * (1.0 - x.clone()) * 4.0;
    let centred = Tensor::cat(vec![x, t], 1) * 4.0 - 2.0;
    slow + fast + envelope * network.forward(centred)
}

fn closed_form(x: f32, t: f32) -> f32 {
    let decayed = |(frequency, amplitude): (f32, f32)| {
        amplitude * (frequency * x).sin() * (-DIFFUSIVITY * frequency.powi(2) * t).exp()
    };
    MODES.map(decayed).iter().sum()
}

fn grid() -> [f32; GRID] {
    std::array::from_fn(|index| index as f32 / (GRID - 1) as f32)
}

/// The network's temperatures along the rod at the time `t`.
fn profile(network: &Mlp<Training>, t: f32) -> Vec<f32> {
    let x = Column::from_floats(grid().map(|x| [x]), &Default::default());
    temperature(network, x.clone(), x.full_like(t)).into_data().iter().collect()
}

/// The L2 norm of the error on the grid, over that of the solution.
fn relative_error(network: &Mlp<Training>) -> f32 {
    let (mut error, mut solution) = (0.0, 0.0);
    for t in grid() {
        for (x, learnt) in grid().into_iter().zip(profile(network, t)) {
            error += (learnt - closed_form(x, t)).powi(2);
            solution += closed_form(x, t).powi(2);
        }
    }
    f32::sqrt(error / solution)
}

fn plot(network: &Mlp<Training>) -> Plot {
    let times = [0.05, 0.25, 1.0];
    let learnt = |t| Curve::new(format!("network, t = {t}"), Stroke::Result, grid(), profile(network, t));
    let exact = |t| {
        let label = if t == times[0] { "closed form" } else { "" };
        Curve::new(label, Stroke::Reference, grid(), grid().map(|x| closed_form(x, t)))
    };
    let curves = [times.map(learnt), times.map(exact)].concat();
    Plot { title: "The heat equation, solved by a network", axes: ["x", "temperature"], curves }
}
