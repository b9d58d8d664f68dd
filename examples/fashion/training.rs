//! The training loop and the evaluation, for any Burn backend.

use std::time::Instant;

use anyhow::Result;
use backburn_examples::fashion::{Batch, Classifier, Split};
use burn::module::AutodiffModule;
use burn::nn::loss::CrossEntropyLossConfig;
use burn::optim::lr_scheduler::{LrScheduler, linear::LinearLrSchedulerConfig};
use burn::optim::{AdamConfig, GradientsParams, Optimizer};
use burn::tensor::backend::{AutodiffBackend, Backend};
use burn::tensor::{ElementConversion, Int, Tensor};

use crate::options::Options;
use crate::progress::Progress;

/// It falls linearly to zero, so that the last steps settle and the accuracy depends little on the seed.
const FIRST_LEARNING_RATE: f64 = 5e-3;

/// Images with their labels.
pub type Labelled<B> = (Tensor<B, 4>, Tensor<B, 1, Int>);

/// The loss of a batch, with its gradients.
pub type Outcome<B> = (Tensor<<B as AutodiffBackend>::InnerBackend, 1>, <B as AutodiffBackend>::Gradients);

pub fn loss<B: Backend>(model: &Classifier<B>, (images, labels): Labelled<B>) -> Tensor<B, 1> {
    CrossEntropyLossConfig::new().init(&images.device()).forward(model.forward(images), labels)
}

/// A step that runs each op as it comes.
pub fn eager<B: AutodiffBackend>(
    model: &Classifier<B>,
    (images, labels): Labelled<B::InnerBackend>,
) -> Result<Outcome<B>> {
    let loss = loss(model, (Tensor::from_inner(images), Tensor::from_inner(labels)));
    let gradients = loss.backward();
    Ok((loss.inner(), gradients))
}

/// Trains a new classifier by `step`, and returns it on the inner backend, where it records no graph.
pub fn train<B: AutodiffBackend>(
    split: &Split,
    options: &Options,
    device: &B::Device,
    mut step: impl FnMut(&Classifier<B>, Labelled<B::InnerBackend>) -> Result<Outcome<B>>,
) -> Result<Classifier<B::InnerBackend>> {
    let steps_per_epoch = split.len().div_ceil(options.batch_size);
    let mut progress = Progress::start(options, steps_per_epoch);

    B::seed(device, options.seed);
    let mut shuffler = fastrand::Rng::with_seed(options.seed);
    let mut order: Vec<usize> = (0..split.len()).collect();

    let mut model = Classifier::<B>::new(device);
    let mut optimizer = AdamConfig::new().init();
    let steps = steps_per_epoch.saturating_mul(options.epochs);
    let schedule = LinearLrSchedulerConfig::new(FIRST_LEARNING_RATE, 0.0, steps);
    let mut learning_rate = schedule.init().expect("the rates lie in [0, 1] and there is a step");

    for _ in 0..options.epochs {
        shuffler.shuffle(&mut order);
        for indices in order.chunks(options.batch_size) {
            let started = Instant::now();
            let Batch { images, labels } = split.batch(indices, device);
            let (loss, gradients) = step(&model, (images, labels))?;
            let gradients = GradientsParams::from_grads(gradients, &model);
            model = optimizer.step(learning_rate.step(), model, gradients);
            // Reading the loss waits for the device, so it comes before the clock is read.
            let loss = loss.into_scalar().elem();
            progress.record_step(loss, started.elapsed());
        }
        progress.finish_epoch();
    }
    progress.finish();
    Ok(model.valid())
}

/// The share of the images whose likeliest class is their label.
pub fn accuracy<B: Backend>(model: &Classifier<B>, split: &Split, batch_size: usize, device: &B::Device) -> f64 {
    let order: Vec<usize> = (0..split.len()).collect();
    let correct_in = |indices| {
        let Batch { images, labels } = split.batch(indices, device);
        let predictions = model.forward(images).argmax(1).squeeze_dim(1);
        predictions.equal(labels).int().sum().into_scalar().elem::<f64>()
    };
    order.chunks(batch_size).map(correct_in).sum::<f64>() / split.len() as f64
}
