//! Training with validation, metrics and checkpoints, on any of Burn's autodiff backends.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use backburn_examples::fashion::{Batch, Split};
use burn::optim::adaptor::OptimizerAdaptor;
use burn::optim::lr_scheduler::LrScheduler;
use burn::optim::lr_scheduler::exponential::{ExponentialLrScheduler, ExponentialLrSchedulerConfig};
use burn::optim::{Adam, AdamConfig, Optimizer};
use burn::prelude::{Backend, Module};
use burn::record::{DefaultRecorder, Record, Recorder};
use burn::tensor::backend::AutodiffBackend;
use burn_core::data::dataloader::batcher::Batcher;
use burn_core::data::dataloader::{DataLoader, DataLoaderBuilder};
use burn_core::data::dataset::InMemDataset;
use burn_train::checkpoint::KeepLastNCheckpoints;
use burn_train::metric::{AccuracyMetric, LossMetric};
use burn_train::{Learner, SupervisedTraining};

use crate::logs::Logs;
use crate::model::{BATCH_SIZE, Model};
use crate::progress::EachEpoch;

const SEED: u64 = 0;
const FIRST_LEARNING_RATE: f64 = 5e-3;
/// What is left of the learning rate after an epoch.
const DECAY: f64 = 0.5;
/// One image in so many is held out for validation.
const HELD_OUT: usize = 8;

/// Trains until the end of epoch `epochs`, from the last checkpoint in `dir` if there is one.
pub fn train<B: AutodiffBackend>(images: Split, dir: &Path, epochs: usize) -> Result<Model<B::InnerBackend>> {
    ensure!(images.len() >= HELD_OUT, "training and validation need at least {HELD_OUT} images");
    fs::create_dir_all(dir).with_context(|| format!("cannot make {}; name another with --dir", dir.display()))?;
    let (all, learnt) = (images.len(), images.len() - images.len() / HELD_OUT);
    let images = Images(Arc::new(images));

    let resumed = last_checkpoint::<B>(&dir.join("checkpoint"));
    let mut training = SupervisedTraining::new(dir, images.loader::<B>(0..learnt), images.loader(learnt..all))
        .metrics((AccuracyMetric::new(), LossMetric::new()))
        .with_metric_logger(Logs::new(dir, resumed.unwrap_or(0) + 1))
        .with_file_checkpointer(DefaultRecorder::new())
        .with_checkpointing_strategy(KeepLastNCheckpoints::new(2))
        .renderer(EachEpoch)
        .num_epochs(epochs)
        .summary();
    if let Some(epoch) = resumed {
        println!("resuming after epoch {epoch}, from {}", dir.display());
        training = training.checkpoint(epoch);
    }

    let device = B::Device::default();
    B::seed(&device, SEED);
    let decay = DECAY.powf(1.0 / learnt.div_ceil(BATCH_SIZE) as f64);
    let schedule = ExponentialLrSchedulerConfig::new(FIRST_LEARNING_RATE, decay).init().map_err(|why| anyhow!(why))?;
    Ok(training.launch(Learner::new(Model::<B>::new(&device), AdamConfig::new().init(), schedule)).model)
}

/// The last epoch whose three records can be read. A run that was killed may have left a part of one.
fn last_checkpoint<B: AutodiffBackend>(dir: &Path) -> Option<usize> {
    fn loads<B: Backend, R: Record<B>>(dir: &Path, name: &str, epoch: usize) -> bool {
        Recorder::<B>::load::<R>(&DefaultRecorder::new(), dir.join(format!("{name}-{epoch}")), &Default::default())
            .is_ok()
    }

    let epoch_of = |file: &Path| file.file_stem()?.to_str()?.strip_prefix("model-")?.parse().ok();
    let epochs = fs::read_dir(dir).ok()?.filter_map(|entry| epoch_of(&entry.ok()?.path()));
    let is_whole = |&epoch: &usize| {
        loads::<B, <Model<B> as Module<B>>::Record>(dir, "model", epoch)
            && loads::<B, <OptimizerAdaptor<Adam, Model<B>, B> as Optimizer<_, B>>::Record>(dir, "optim", epoch)
            && loads::<B, <ExponentialLrScheduler as LrScheduler>::Record<B>>(dir, "scheduler", epoch)
    };
    epochs.filter(is_whole).max()
}

/// Makes batches from the places of images.
#[derive(Clone)]
struct Images(Arc<Split>);

impl Images {
    fn loader<B: Backend>(&self, places: Range<usize>) -> Arc<dyn DataLoader<B, Batch<B>>> {
        let builder = DataLoaderBuilder::new(self.clone()).batch_size(BATCH_SIZE).shuffle(SEED);
        builder.build(InMemDataset::new(places.collect()))
    }
}

impl<B: Backend> Batcher<B, usize, Batch<B>> for Images {
    fn batch(&self, places: Vec<usize>, device: &B::Device) -> Batch<B> {
        self.0.batch(&places, device)
    }
}
