//! Training with burn-train, and the accuracy that it reaches.

use burn::optim::AdamConfig;
use burn::prelude::Device;
use burn::train::metric::{AccuracyMetric, LossMetric};
use burn::train::{Learner, SupervisedTraining};

use crate::data::Loader;
use crate::{Classifier, Result, loaders};

const EPOCHS: usize = 4;
const BATCH: usize = 64;
const LEARNING_RATE: f64 = 3e-3;
const SEED: u64 = 1;

/// Trains a network with batch norm and so many residual `blocks`, and prints its accuracy.
pub fn train(blocks: usize) -> Result<()> {
    let device = Device::flex().autodiff();
    device.seed(SEED);
    let [train, test] = loaders(BATCH, SEED)?;
    let model = Classifier::new(&device).with_norm(&device).with_blocks(blocks, &device);
    let learner = Learner::new(model, AdamConfig::new().init(), LEARNING_RATE);
    let result = SupervisedTraining::new(concat!(env!("CARGO_MANIFEST_DIR"), "/target/logs"), train, test.clone())
        .metrics((AccuracyMetric::new(), LossMetric::new()))
        .num_epochs(EPOCHS)
        .summary()
        .launch(learner);
    match result.error {
        Some(error) => Err(error.into()),
        None => print_accuracy(&result.model, &test),
    }
}

/// Prints the share of the `test` images whose class `model` tells.
pub fn print_accuracy(model: &Classifier, test: &Loader) -> Result<()> {
    let mut right = 0;
    for batch in test.iter() {
        let batch = batch?;
        let guesses = model.forward(batch.images).argmax(1).squeeze_dim(1);
        right += batch.labels.equal(guesses).int().sum().into_scalar::<i64>();
    }
    println!("test accuracy: {:.3}", right as f64 / test.num_items() as f64);
    Ok(())
}
