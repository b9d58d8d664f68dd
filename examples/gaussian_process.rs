//! A Gaussian process fits its hyperparameters: `cargo run --release --example gaussian_process --features linalg`.
//!
//! It maximises the marginal likelihood of noisy points on a curve, and is checked against finite differences and against
//! an equation that holds at any maximum.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use backburn::linalg::{cholesky, solve_triangular};
use backburn_examples::{Curve, Plot, Settings, Stroke, Training, check_in_f64};
use burn::module::Param;
use burn::prelude::{Backend, Tensor};
use burn::tensor::{DType, Distribution};
use clap::Parser;

const POINTS: usize = 120;
const NOISE: f64 = 0.2;
const GRID: usize = 200;

type Matrix = Tensor<Training, 2>;

/// The logarithms of the length scale, of the amplitude and of the noise.
type Hyperparameters = Param<Matrix>;

#[derive(Parser)]
#[command(name = "gaussian_process", about = "Fits the hyperparameters of a Gaussian process, and plots its posterior")]
#[command(mut_arg("steps", |steps| steps.default_value("400")), mut_arg("learning_rate", |rate| rate.default_value("0.1")))]
struct Options {
    #[command(flatten)]
    training: Settings,

    /// Where to write the plot
    #[arg(long, value_name = "FILE", default_value = "target/gaussian_process.svg")]
    out: PathBuf,
}

/// Columns in `f64`, since a kernel matrix is badly conditioned.
struct Data {
    x: Matrix,
    y: Matrix,
}

fn main() -> Result<()> {
    let Options { training, out } = Options::parse();
    Training::seed(&Default::default(), training.seed);
    let draw = |distribution| Matrix::random([POINTS, 1], distribution, &Default::default()).cast(DType::F64);
    let x = draw(Distribution::Uniform(0.0, 10.0));
    let data = Data { y: truth(x.clone()) + draw(Distribution::Normal(0.0, NOISE)), x };

    let start = Param::from_tensor(Matrix::zeros([3, 1], &Default::default()));
    check_in_f64(&start, |start| data.negative_log_likelihood(start))?;
    let fitted = training.minimise(start, |now| Ok(data.negative_log_likelihood(now).cast(DType::F32)))?;
    let [length, amplitude, noise] = scales(&fitted).map(Tensor::into_scalar);
    println!("length {length:.3}, amplitude {amplitude:.3}, noise {noise:.3} (drawn with {NOISE})");
    plot(&data, &fitted).save(&out)?;

    // Scaling the whole kernel gains nothing at a maximum, which is so only if `yᵀ K⁻¹ y` is the number of points.
    let fit = f64::from(solve_triangular(data.factor(&fitted), data.y, false).square().mean().into_scalar());
    println!("yᵀ K⁻¹ y / n: {fit:.4}");
    ensure!((fit - 1.0).abs() < 0.01, "that should be 1; try more --steps");
    Ok(())
}

fn truth(x: Matrix) -> Matrix {
    (x.clone() * 2.3).cos() * 0.5 - x.sin()
}

fn scales(hyperparameters: &Hyperparameters) -> [Matrix; 3] {
    [0, 1, 2].map(|row| hyperparameters.val().cast(DType::F64).narrow(0, row, 1).exp())
}

fn covariance(hyperparameters: &Hyperparameters, a: &Matrix, b: &Matrix) -> Matrix {
    let [length, amplitude, _] = scales(hyperparameters);
    ((a.clone() - b.clone().transpose()).square() / (length.square() * -2.0)).exp() * amplitude.square()
}

fn identity() -> Matrix {
    Matrix::eye(POINTS, &Default::default()).cast(DType::F64)
}

impl Data {
    /// The Cholesky factor of the covariance of the observations.
    fn factor(&self, hyperparameters: &Hyperparameters) -> Matrix {
        let [_, _, noise] = scales(hyperparameters);
        cholesky(covariance(hyperparameters, &self.x, &self.x) + identity() * noise.square())
    }

    /// For each point, and less a constant.
    fn negative_log_likelihood(&self, hyperparameters: &Hyperparameters) -> Tensor<Training, 1> {
        let factor = self.factor(hyperparameters);
        let diagonal = (factor.clone() * identity()).sum_dim(1);
        (solve_triangular(factor, self.y.clone(), false).square() * 0.5 + diagonal.log()).mean()
    }
}

fn plot(data: &Data, fitted: &Hyperparameters) -> Plot {
    let grid = Tensor::<Training, 1, burn::prelude::Int>::arange(0..GRID as i64, &Default::default()).float();
    let grid = (grid.reshape([GRID, 1]) * (10.0 / GRID as f64)).cast(DType::F64);
    let whitened = |columns| solve_triangular(data.factor(fitted), columns, false);
    let weights = whitened(covariance(fitted, &data.x, &grid)).transpose();
    let mean = weights.clone().matmul(whitened(data.y.clone()));
    let spread = (scales(fitted)[1].clone().square() - weights.square().sum_dim(1)).sqrt() * 2.0;

    let curve =
        |label, stroke, x: &Matrix, y: Matrix| Curve::new(label, stroke, x.to_data().iter(), y.into_data().iter());
    let curves = vec![
        curve("observations", Stroke::Dots, &data.x, data.y.clone()),
        curve("truth", Stroke::Reference, &grid, truth(grid.clone())),
        curve("mean", Stroke::Result, &grid, mean.clone()),
        curve("two deviations above", Stroke::Result, &grid, mean.clone() + spread.clone()),
        curve("two deviations below", Stroke::Result, &grid, mean - spread),
    ];
    Plot { title: "A Gaussian process with fitted hyperparameters", axes: ["x", "y"], curves }
}
