//! Differentiates a long simulation within a budget: `cargo run --release --example simulation`.
//!
//! Heat spreads around a ring for thousands of steps. The diffusivity that ends in a given profile is found from the
//! gradient through all of them, and each gradient is checked against the closed form.

use std::f64::consts::TAU;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use backburn::{MemoryReport, with_strict_budget};
use backburn_examples::{Curve, Plot, Stroke, Training};
use burn::tensor::{DType, Tensor};
use clap::Parser;

const CELLS: usize = 16_384;
const STEPS: i32 = 2000;
/// The first profile is a sum of sines, each given by its periods around the ring and its amplitude.
const MODES: [(f64, f64); 3] = [(16.0, 1.0), (80.0, 0.6), (160.0, 0.4)];
/// The diffusivity that is to be found, and the first two guesses.
const TRUTH: f64 = 0.2;
const GUESSES: [f64; 2] = [0.1, 0.12];

type Vector = Tensor<Training, 1>;

#[derive(Parser)]
#[command(name = "simulation", about = "Finds a diffusivity from the gradient through a long simulation")]
struct Options {
    /// The memory for the graph and the states of one run. All states would take 250 MiB
    #[arg(long, value_name = "MIB", default_value_t = 80)]
    budget: usize,

    /// Where to write the plot
    #[arg(long, value_name = "FILE", default_value = "target/simulation.svg")]
    out: PathBuf,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let slope_at = |diffusivity: f64| {
        let (slope, report) = slope(diffusivity, options.budget.saturating_mul(1 << 20))?;
        let (exact, peak) = (exact_slope(diffusivity), report.peak_bytes() as f64 / f64::from(1 << 20));
        println!("diffusivity {diffusivity:.6}  slope {slope:+.6e}  closed form {exact:+.6e}  peak {peak:.1} MiB");
        ensure!((slope - exact).abs() < 1e-9, "the gradient disagrees with the closed form");
        Ok((diffusivity, slope))
    };

    // The secant method finds where the slope is zero.
    let (mut before, mut now) = (slope_at(GUESSES[0])?, slope_at(GUESSES[1])?);
    while (now.0 - before.0).abs() > 1e-4 {
        (before, now) = (now, slope_at(now.0 - now.1 * (now.0 - before.0) / (now.1 - before.1))?);
    }
    plot(now.0).save(&options.out)?;
    ensure!((now.0 - TRUTH).abs() < 1e-4, "the diffusivity should be {TRUTH}");
    Ok(())
}

fn vector(numbers: &[f64]) -> Vector {
    Tensor::from_data(numbers, (&Default::default(), DType::F64))
}

fn simulate(diffusivity: &Vector) -> Vector {
    (0..STEPS).fold(vector(&profile(0.0)), |u, _| {
        let neighbours = u.clone().roll_dim(1, 0) + u.clone().roll_dim(-1, 0);
        u.clone() + (neighbours - u * 2.0) * diffusivity.clone()
    })
}

/// That of the mean square distance from the true profile.
fn slope(diffusivity: f64, budget: usize) -> Result<(f64, MemoryReport)> {
    let (diffusivity, target) = (vector(&[diffusivity]).require_grad(), vector(&profile(TRUTH)));
    let (grads, report) = with_strict_budget(budget, || (simulate(&diffusivity) - target).square().mean().backward())?;
    let slope = diffusivity.grad(&grads).and_then(|slope| slope.into_data().iter().next());
    Ok((slope.context("the diffusivity has no gradient")?, report))
}

/// The share of a sine that one step takes away, for a diffusivity of one.
fn damping(periods: f64) -> f64 {
    2.0 - 2.0 * (TAU * periods / CELLS as f64).cos()
}

fn left_after(steps: i32, periods: f64, diffusivity: f64) -> f64 {
    (1.0 - diffusivity * damping(periods)).powi(steps)
}

/// The closed form after all steps.
fn profile(diffusivity: f64) -> Vec<f64> {
    let wave = |cell: usize, (periods, amplitude): (f64, f64)| {
        amplitude * left_after(STEPS, periods, diffusivity) * (TAU * periods * cell as f64 / CELLS as f64).sin()
    };
    (0..CELLS).map(|cell| MODES.map(|mode| wave(cell, mode)).iter().sum()).collect()
}

fn exact_slope(diffusivity: f64) -> f64 {
    let term = |(periods, amplitude): (f64, f64)| {
        let error = left_after(STEPS, periods, diffusivity) - left_after(STEPS, periods, TRUTH);
        -amplitude.powi(2) * error * f64::from(STEPS) * damping(periods) * left_after(STEPS - 1, periods, diffusivity)
    };
    MODES.map(term).iter().sum()
}

fn plot(found: f64) -> Plot {
    let curve = |label, stroke, profile: Vector| {
        Curve::new(label, stroke, (0..CELLS / 16).map(|cell| cell as f32), profile.into_data().iter())
    };
    let curves = vec![
        curve("start", Stroke::Result, vector(&profile(0.0))),
        curve("end, first guess", Stroke::Result, simulate(&vector(&GUESSES[..1]))),
        curve("end, fitted", Stroke::Result, simulate(&vector(&[found]))),
        curve("end, closed form", Stroke::Reference, vector(&profile(TRUTH))),
    ];
    Plot { title: "A diffusivity from the gradient through 2,000 steps", axes: ["cell", "temperature"], curves }
}
