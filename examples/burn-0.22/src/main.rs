//! Trains a small network on Fashion-MNIST with burn-nn, burn-optim and burn-train.
//!
//! No line here knows of backburn. The `[patch.crates-io]` entry in `Cargo.toml` selects it.

mod data;
mod model;

use std::error::Error;
use std::path::Path;

use burn::data::dataloader::DataLoaderBuilder;
use burn::optim::AdamConfig;
use burn::prelude::Device;
use burn::train::metric::{AccuracyMetric, LossMetric};
use burn::train::{Learner, SupervisedTraining};

use data::Stacker;
use model::Classifier;

const EPOCHS: usize = 4;
const BATCH: usize = 64;
const LEARNING_RATE: f64 = 3e-3;
const SEED: u64 = 1;

fn main() -> Result<(), Box<dyn Error>> {
    let home = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = home.join("../fashion/data");
    let loader = || DataLoaderBuilder::new(Stacker).batch_size(BATCH);
    let train = loader().shuffle(SEED).build(data::read(&files, "train")?);
    let test = loader().build(data::read(&files, "t10k")?);

    let device = Device::flex().autodiff();
    device.seed(SEED);
    let learner = Learner::new(Classifier::new(&device), AdamConfig::new().init(), LEARNING_RATE);
    let result = SupervisedTraining::new(home.join("target/logs"), train, test.clone())
        .metrics((AccuracyMetric::new(), LossMetric::new()))
        .num_epochs(EPOCHS)
        .summary()
        .launch(learner);
    if let Some(error) = result.error {
        return Err(error.into());
    }

    let mut right = 0;
    for batch in test.iter() {
        let batch = batch?;
        let guesses = result.model.forward(batch.images).argmax(1).squeeze_dim(1);
        right += batch.labels.equal(guesses).int().sum().into_scalar::<i64>();
    }
    println!("test accuracy: {:.3}", right as f64 / test.num_items() as f64);
    Ok(())
}
