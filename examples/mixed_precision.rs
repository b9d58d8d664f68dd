//! Trains the Fashion-MNIST network in `f32`, `f16` and `bf16`: `cargo run --release --example mixed_precision`.
//!
//! It fails if a half type ends more than a point of accuracy away from `f32`.

use std::time::Instant;

use anyhow::{Result, ensure};
use backburn::{LossScaler, autocast};
use backburn_examples::Training;
use backburn_examples::fashion::{self, Batch, Classifier, Dataset};
use burn::nn::loss::CrossEntropyLossConfig;
use burn::optim::{AdamConfig, GradientsParams, Optimizer};
use burn::tensor::backend::Backend;
use burn::tensor::{ElementConversion, FloatDType};

const EPOCHS: usize = 3;
const BATCH_SIZE: usize = 32;
/// It falls linearly to zero.
const FIRST_LEARNING_RATE: f64 = 5e-3;

fn main() -> Result<()> {
    let data = Dataset::load(fashion::subset_dir())?;
    let single = train_and_test(&data, FloatDType::F32);
    for dtype in [FloatDType::F16, FloatDType::BF16] {
        let points = 100.0 * (train_and_test(&data, dtype) - single).abs();
        ensure!(points <= 1.0, "{dtype:?} ends {points:.1} points away from F32");
    }
    Ok(())
}

/// The test accuracy, from the same weights and batches whatever the type.
fn train_and_test(Dataset { train, test }: &Dataset, dtype: FloatDType) -> f64 {
    let (device, started) = (Default::default(), Instant::now());
    Training::seed(&device, 0);
    let (mut model, mut optimizer) = (Classifier::<Training>::new(&device), AdamConfig::new().init());
    let (cross_entropy, mut scaler) = (CrossEntropyLossConfig::new().init(&device), LossScaler::new());

    let (mut order, mut shuffler) = (Vec::from_iter(0..train.len()), fastrand::Rng::with_seed(0));
    let (steps, mut step) = (EPOCHS * train.len().div_ceil(BATCH_SIZE), 0);
    for _ in 0..EPOCHS {
        shuffler.shuffle(&mut order);
        for indices in order.chunks(BATCH_SIZE) {
            let Batch { images, labels } = train.batch(indices, &device);
            let loss = autocast(dtype, || cross_entropy.forward(model.forward(images), labels));
            if let Some(gradients) = scaler.unscale(scaler.scale(loss).backward()) {
                let gradients = GradientsParams::from_grads(gradients, &model);
                model = optimizer.step(FIRST_LEARNING_RATE * (1.0 - step as f64 / steps as f64), model, gradients);
            }
            step += 1;
        }
    }

    let all = Vec::from_iter(0..test.len());
    let correct_in = |indices| {
        let Batch { images, labels } = test.batch(indices, &device);
        let predictions = autocast(dtype, || model.forward(images)).argmax(1).squeeze_dim(1);
        predictions.equal(labels).int().sum().into_scalar().elem::<f64>()
    };
    let accuracy = all.chunks(BATCH_SIZE).map(correct_in).sum::<f64>() / test.len() as f64;
    let (skipped, seconds) = (scaler.skipped(), started.elapsed().as_secs_f64());
    println!("{dtype:?}: test accuracy {accuracy:.3}, {skipped} of {steps} steps skipped, {seconds:.1} s");
    accuracy
}
