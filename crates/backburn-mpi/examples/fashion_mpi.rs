//! Trains a small convolutional network on Fashion-MNIST, with each batch shared among the ranks:
//!
//! ```sh
//! cargo build --release -p backburn-mpi --example fashion_mpi
//! mpirun -np 2 target/release/examples/fashion_mpi
//! ```

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use backburn::prelude::*;
use backburn_examples::fashion::{self, Batch, Classifier, Dataset, Split};
use backburn_mpi::{DataParallel, Job};
use burn::module::{AutodiffModule, Module};
use burn::nn::loss::CrossEntropyLossConfig;
use burn::optim::{AdamConfig, GradientsParams, Optimizer};
use burn::record::{FullPrecisionSettings, NamedMpkBytesRecorder};
use burn::tensor::ElementConversion;
use burn::tensor::backend::Backend;
use burn_flex::Flex;
use clap::Parser;

type Training = backburn::Autodiff<Flex>;

/// It falls linearly to zero.
const FIRST_LEARNING_RATE: f64 = 5e-3;

/// Trains a small convolutional network on Fashion-MNIST on all ranks, and prints its test accuracy.
#[derive(Parser)]
struct Options {
    /// A directory with the four IDX files, gzipped or not [default: the subset in the repository]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,

    /// Passes over the training images
    #[arg(long, value_name = "N", default_value = "3")]
    epochs: NonZeroUsize,

    /// Images in one step, over all ranks
    #[arg(long, value_name = "N", default_value = "32")]
    batch_size: NonZeroUsize,

    /// Saves here after each epoch, and resumes from here if the file exists
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
}

fn main() -> Result<ExitCode> {
    let (options, job) = (Options::parse(), Job::start()?);
    // The error is printed while the job lasts, since `mpirun` stops all ranks once one has failed.
    let outcome = run(&job, &options).inspect_err(|error| eprintln!("error on rank {}: {error:#}", job.rank()));
    Ok(if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn run(job: &Job, options: &Options) -> Result<()> {
    let say = |line: String| (job.rank() == 0).then(|| println!("{line}"));
    let Dataset { train, test } = Dataset::load(options.data.as_deref().unwrap_or(fashion::subset_dir()))?;
    say(format!("Fashion-MNIST: {} training and {} test images, on {} ranks", train.len(), test.len(), job.ranks()));

    let (device, recorder) = (Default::default(), NamedMpkBytesRecorder::<FullPrecisionSettings>::new());
    Training::seed(&device, job.rank() as u64);
    let mut model = job.broadcast(Classifier::<Training>::new(&device))?;
    let (mut optimizer, mut finished) = (AdamConfig::new().init(), 0);
    if let Some(path) = &options.checkpoint
        && let Some((weights, states, epochs)) = job.load::<Training, _>(path, &recorder, &device)?
    {
        (model, optimizer, finished) = (model.load_record(weights), Optimizer::load_record(optimizer, states), epochs);
        say(format!("resuming after epoch {finished}"));
    }

    let (epochs, batch_size) = (options.epochs.get(), options.batch_size.get());
    let (cross_entropy, steps) = (CrossEntropyLossConfig::new().init(&device), train.len().div_ceil(batch_size));
    let mut parallel = DataParallel::new(job);
    for epoch in finished..epochs {
        // All ranks shuffle alike, and each takes its share of every batch.
        let (mut order, mut total_loss) = (Vec::from_iter(0..train.len()), 0.0);
        fastrand::Rng::with_seed(epoch as u64).shuffle(&mut order);
        for (step, batch) in order.chunks(batch_size).enumerate() {
            let own = &batch[job.share(batch.len())];
            let gradients = if own.is_empty() {
                parallel.average(&model)?
            } else {
                let Batch { images, labels } = train.batch(own, &device);
                let loss = cross_entropy.forward(model.forward(images), labels);
                total_loss += f64::from(loss.clone().into_scalar()) * own.len() as f64;
                parallel.backward(&model, loss.pass(), own.len())?
            };
            let progress = (epoch as f64 + step as f64 / steps as f64) / epochs as f64;
            let gradients = GradientsParams::from_grads(gradients, &model);
            model = optimizer.step(FIRST_LEARNING_RATE * (1.0 - progress), model, gradients);
        }
        let [total_loss] = job.sum([total_loss])?;
        say(format!("epoch {}/{epochs}  loss {:.4}", epoch + 1, total_loss / train.len() as f64));
        if let Some(path) = &options.checkpoint {
            job.save::<Training>(path, &recorder, (model.clone().into_record(), optimizer.to_record(), epoch + 1))?;
        }
    }

    let [correct] = job.sum([count_correct(&model.valid(), &test, &Vec::from_iter(job.share(test.len())))])?;
    say(format!("test accuracy: {:.3}", correct / test.len() as f64));
    Ok(())
}

fn count_correct(model: &Classifier<Flex>, split: &Split, indices: &[usize]) -> f64 {
    let correct_in = |indices| {
        let Batch { images, labels } = split.batch(indices, &Default::default());
        model.forward(images).argmax(1).squeeze_dim(1).equal(labels).int().sum().into_scalar().elem::<f64>()
    };
    indices.chunks(256).map(correct_in).sum()
}
