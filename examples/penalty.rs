//! A gradient penalty through convolution and pooling: `cargo run --release --example penalty`.
//!
//! The critic of a Wasserstein GAN learns to score images that hold a faint square above images of noise. Left alone,
//! it widens the gap by growing steeper. The penalty holds the norm of its gradient in the image at one.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use backburn::{Error, grad};
use backburn_examples::{Curve, Plot, Settings, Stroke, Training, check_in_f64};
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::pool::{AvgPool2d, AvgPool2dConfig, MaxPool2d, MaxPool2dConfig};
use burn::nn::{Linear, LinearConfig};
use burn::prelude::{Backend, Module, Tensor, s};
use burn::tensor::activation::silu;
use burn::tensor::{DType, Distribution};
use clap::Parser;

const SIDE: usize = 14;
const BATCH: usize = 16;
const TEST_IMAGES: usize = 256;
/// Of the gradient norms from one, as a root mean square.
const LARGEST_DEVIATION: f32 = 0.1;

type Images = Tensor<Training, 4>;

#[derive(Parser)]
#[command(name = "penalty", about = "Trains a critic with and without a gradient penalty, and checks its gradients")]
#[command(mut_arg("steps", |steps| steps.default_value("500")))]
struct Options {
    #[command(flatten)]
    training: Settings,

    /// The weight of the penalty in the loss
    #[arg(long, default_value_t = 20.0)]
    weight: f32,

    /// Where to write the plot
    #[arg(long, value_name = "FILE", default_value = "target/penalty.svg")]
    out: PathBuf,
}

#[derive(Debug, Module)]
struct Critic<B: Backend> {
    first: Conv2d<B>,
    max: MaxPool2d,
    second: Conv2d<B>,
    average: AvgPool2d,
    score: Linear<B>,
}

impl<B: Backend> Critic<B> {
    fn new(device: &B::Device) -> Self {
        Self {
            first: Conv2dConfig::new([1, 8], [3, 3]).init(device),
            max: MaxPool2dConfig::new([2, 2]).init(),
            second: Conv2dConfig::new([8, 8], [3, 3]).init(device),
            average: AvgPool2dConfig::new([2, 2]).init(),
            score: LinearConfig::new(8 * 2 * 2, 1).init(device),
        }
    }

    fn forward(&self, images: Tensor<B, 4>) -> Tensor<B, 2> {
        let x = self.max.forward(silu(self.first.forward(images)));
        let x = self.average.forward(silu(self.second.forward(x)));
        self.score.forward(x.flatten(1, 3))
    }
}

fn main() -> Result<()> {
    let Options { training, weight, out } = Options::parse();
    let device = Default::default();
    Training::seed(&device, training.seed);
    let untrained = Critic::new(&device);

    let images = blends(2).cast(DType::F64);
    check_in_f64(&untrained, |critic| penalty(critic, images.clone()).expect("the critic has second derivatives"))
        .context("the penalty's gradient disagrees with finite differences")?;
    println!("the penalty's gradient agrees with finite differences");

    println!("without the penalty:");
    let (_, free_norms) = train(untrained.clone(), &training, 0.0)?;
    println!("with the penalty:");
    let (critic, held_norms) = train(untrained, &training, weight)?;
    plot(&held_norms, &free_norms).save(&out)?;

    let deviation = penalty(&critic, blends(TEST_IMAGES))?.into_scalar().sqrt();
    println!("deviation of the gradient norms from one: {deviation:.3}");
    ensure!(deviation <= LARGEST_DEVIATION, "it is above {LARGEST_DEVIATION}; try more --steps or a higher --weight");
    Ok(())
}

/// For each image, the norm of its score's gradient. The norms can be differentiated in the critic's weights.
fn gradient_norms(critic: &Critic<Training>, images: Images) -> Result<Tensor<Training, 2>, Error> {
    let images = images.require_grad();
    let slopes = grad(&critic.forward(images.clone()), &images)?;
    Ok(slopes.flatten::<2>(1, 3).square().sum_dim(1).sqrt())
}

fn penalty(critic: &Critic<Training>, images: Images) -> Result<Tensor<Training, 1>, Error> {
    Ok((gradient_norms(critic, images)? - 1.0).square().mean())
}

/// The trained critic, and the mean gradient norm before each step.
fn train(critic: Critic<Training>, training: &Settings, weight: f32) -> Result<(Critic<Training>, Vec<f32>)> {
    let mut norms = Vec::new();
    let critic = training.minimise(critic, |critic| {
        norms.push(gradient_norms(critic, blends(BATCH))?.mean().into_scalar());
        let gap = (critic.forward(noise(BATCH) + square()) - critic.forward(noise(BATCH))).mean();
        Ok(penalty(critic, blends(BATCH))? * weight - gap)
    })?;
    Ok((critic, norms))
}

fn noise(count: usize) -> Images {
    Images::random([count, 1, SIDE, SIDE], Distribution::Normal(0.0, 0.1), &Default::default())
}

fn square() -> Images {
    Images::zeros([1, 1, SIDE, SIDE], &Default::default()).slice_fill(s![.., .., 4..10, 4..10], 0.2)
}

/// Images between the two kinds, which is where the penalty applies.
fn blends(count: usize) -> Images {
    noise(count) + square() * Images::random([count, 1, 1, 1], Distribution::Uniform(0.0, 1.0), &Default::default())
}

fn plot(held_norms: &[f32], free_norms: &[f32]) -> Plot {
    let steps = || (0..held_norms.len()).map(|step| step as f32);
    let curve = |label, norms: &[f32]| Curve::new(label, Stroke::Result, steps(), norms.iter().map(|n| n.log10()));
    let curves = vec![
        curve("with the penalty", held_norms),
        curve("without", free_norms),
        Curve::new("a norm of one", Stroke::Reference, [0.0, held_norms.len() as f32], [0.0; 2]),
    ];
    Plot { title: "A gradient penalty holds the critic's slope", axes: ["step", "log10 of the gradient norm"], curves }
}
