//! Tests of the whole program, and what they share.

mod pretrained;
mod tiny;

use std::sync::{Mutex, MutexGuard, PoisonError};

use clap::Parser;

use crate::budget::Budget;
use crate::corpus::Corpus;
use crate::options::Options;
use crate::storage::ModelFolder;
use crate::{trainable_model, training};

/// Lets a test count the bytes that its own thread holds.
#[global_allocator]
static ALLOCATOR: backburn_testkit::alloc::Counting = backburn_testkit::alloc::Counting;

/// Flex has one random generator for all threads, so a test that draws from it must run alone.
fn lock_generator() -> MutexGuard<'static, ()> {
    static GENERATOR: Mutex<()> = Mutex::new(());
    GENERATOR.lock().unwrap_or_else(PoisonError::into_inner)
}

fn options(flags: &str) -> Options {
    Options::parse_from(std::iter::once("finetune").chain(flags.split_whitespace()))
}

/// A training run's losses and its worst step.
#[derive(Debug, Default)]
struct Run {
    losses: Vec<f64>,
    peak_bytes: usize,
    overshoot_bytes: usize,
}

impl Run {
    fn of(source: &ModelFolder, text: &str, options: &Options) -> Self {
        let corpus = Corpus::split(source.tokenize(text).unwrap(), options.sequence_length).unwrap();
        let mut run = Self::default();
        let dropout = options.dropout.unwrap_or(source.config.dropout());
        training::train(trainable_model(source, options).unwrap().with_dropout(dropout), &corpus, options, |step| {
            run.losses.push(step.loss);
            run.peak_bytes = run.peak_bytes.max(step.report.peak_bytes());
            run.overshoot_bytes = run.overshoot_bytes.max(step.report.overshoot_bytes());
        })
        .unwrap();
        println!("{run:?}");
        run
    }
}

/// Trains twice: keeping everything, and within a quarter of the peak that this took.
#[track_caller]
fn assert_a_quarter_suffices(source: &ModelFolder, text: &str, mut options: Options) {
    options.budget = Budget::NONE;
    let free = Run::of(source, text, &options);
    options.budget = Budget { bytes: free.peak_bytes / 4 };
    let held = Run::of(source, text, &options);

    assert_eq!(held.losses, free.losses);
    assert!(held.peak_bytes <= options.budget.bytes && held.overshoot_bytes == 0, "{held:?} against {free:?}");
}
