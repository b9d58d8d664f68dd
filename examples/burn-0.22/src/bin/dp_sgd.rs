//! DP-SGD on the Fashion-MNIST network: `cargo run --release --bin dp_sgd`.
//!
//! Each image's own gradient is clipped to a norm, and noise of that scale is added to their sum. This shows the
//! mechanism alone: a privacy guarantee also needs Poisson sampling, a secure generator and an accountant.

use backburn_tensor::per_sample_grad;
use burn::optim::{AdamConfig, GradientsParams};
use burn::prelude::{Device, Int, Module, Tensor};
use burn::tensor::Distribution;
use examples_0_22::{Batch, Classifier, Result, loaders, print_accuracy};

const EPOCHS: usize = 4;
const BATCH: usize = 128;
const LEARNING_RATE: f64 = 5e-3;
const SEED: u64 = 0;
/// The norm to which each image's gradient is clipped.
const CLIP: f64 = 1.0;
/// The deviation of the noise, in units of that norm.
const NOISE: f64 = 0.5;

fn loss(model: &Classifier, (images, labels): (Tensor<4>, Tensor<1, Int>)) -> Tensor<1> {
    model.classify(Batch { images, labels }).loss
}

fn main() -> Result<()> {
    let device = Device::flex().autodiff();
    device.seed(SEED);
    let [train, test] = loaders(BATCH, SEED)?;
    let (mut model, mut optimizer) = (Classifier::new(&device), AdamConfig::new().init());

    let Batch { images, labels } = test.iter().next().ok_or("there are no test images")??;
    let mut per_sample = per_sample_grad(model.clone(), loss, &(images, labels))?;
    for epoch in 1..=EPOCHS {
        let mut total = 0.0;
        for batch in train.iter() {
            let Batch { images, labels } = batch?;
            let [count] = labels.dims();
            let gradients = per_sample.of(&model, &(images, labels))?;
            total += gradients.losses().sum().into_scalar::<f64>();

            let shares = (gradients.norms() / CLIP).clamp_min(1.0).recip();
            let private = gradients
                .weighted_sum(shares)
                .map(|sum| (sum.random_like(Distribution::Normal(0.0, NOISE * CLIP)) + sum) / count as f64);
            let step = GradientsParams::from_grads(private.to_gradients(&model), &model);
            model = optimizer.step(LEARNING_RATE, model, step);
        }
        println!("epoch {epoch}/{EPOCHS}: loss {:.3}", total / train.num_items() as f64);
    }
    print_accuracy(&model.valid(), &test)
}
