//! DP-SGD on the Fashion-MNIST network: `cargo run --release --example dp_sgd`.
//!
//! Each image's own gradient is clipped to a norm, and noise of that scale is added to their sum. This shows the
//! mechanism alone: a privacy guarantee also needs Poisson sampling, a secure generator and an accountant.

use anyhow::{Result, ensure};
use backburn::{Autodiff, Trace, per_sample_grad};
use backburn_examples::Training;
use backburn_examples::fashion::{Batch, Classifier, Dataset, subset_dir};
use burn::module::AutodiffModule;
use burn::nn::loss::CrossEntropyLossConfig;
use burn::optim::{AdamConfig, GradientsParams, Optimizer};
use burn::prelude::{Backend, Int, Tensor};
use burn::tensor::Distribution;
use burn_flex::Flex;
use clap::Parser;

const BATCH: usize = 128;
const LEARNING_RATE: f64 = 5e-3;

#[derive(Parser)]
#[command(name = "dp_sgd", about = "Trains the Fashion-MNIST network with per-sample clipping and noise")]
struct Options {
    /// The passes over the training images
    #[arg(long, default_value_t = 4)]
    epochs: usize,

    /// The norm to which each image's gradient is clipped
    #[arg(long, default_value_t = 1.0)]
    clip: f64,

    /// The deviation of the noise, in units of that norm
    #[arg(long, default_value_t = 0.5)]
    noise: f64,

    /// Seeds the weights, the order of the images and the noise
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn loss<B: Backend>(model: &Classifier<B>, (images, labels): (Tensor<B, 4>, Tensor<B, 1, Int>)) -> Tensor<B, 1> {
    CrossEntropyLossConfig::new().init(&images.device()).forward(model.forward(images), labels)
}

fn main() -> Result<()> {
    let (Options { epochs, clip, noise, seed }, device) = (Options::parse(), &Default::default());
    ensure!(clip > 0.0 && clip.is_finite(), "--clip is {clip}, and must be positive");
    ensure!(noise >= 0.0 && noise.is_finite(), "--noise is {noise}, and must be zero or more");
    let Dataset { train, test } = Dataset::load(subset_dir())?;
    let samples = |indices: &[usize]| {
        let Batch::<Flex> { images, labels } = train.batch(indices, device);
        (images, labels)
    };

    Flex::seed(device, seed);
    let (mut model, mut optimizer) = (Classifier::<Training>::new(device), AdamConfig::new().init());
    // On an autodiff backend the twin is in training mode, so that dropout would act.
    let twin = Classifier::<Autodiff<Trace<Flex>>>::new(device);
    let mut per_sample = per_sample_grad(twin, loss, &samples(&[0]))?;
    let (mut order, mut shuffler) = (Vec::from_iter(0..train.len()), fastrand::Rng::with_seed(seed));
    for epoch in 1..=epochs {
        shuffler.shuffle(&mut order);
        let (mut total, mut clipped) = (0.0, 0.0);
        for indices in order.chunks(BATCH) {
            let gradients = per_sample.of(&model, &samples(indices))?;
            let shares = (gradients.norms() / clip).clamp_min(1.0).recip();
            total += gradients.losses().sum().into_scalar();
            clipped += shares.clone().lower_elem(1.0).float().sum().into_scalar();

            let private = gradients.weighted_sum(shares).map(|sum| {
                (sum.random_like(Distribution::Normal(0.0, 1.0)) * (noise * clip) + sum) / indices.len() as f64
            });
            let step = GradientsParams::from_grads(private.to_gradients(&model), &model);
            model = optimizer.step(LEARNING_RATE, model, step);
        }
        let images = train.len() as f32;
        println!(
            "epoch {epoch}/{epochs}: loss {:.3}, {:.0} % of the gradients clipped",
            total / images,
            100.0 * clipped / images
        );
    }

    let Batch::<Flex> { images, labels } = test.batch(&Vec::from_iter(0..test.len()), device);
    let right = model.valid().forward(images).argmax(1).squeeze_dim(1).equal(labels);
    println!("test accuracy: {:.3}", right.float().mean().into_scalar());
    Ok(())
}
