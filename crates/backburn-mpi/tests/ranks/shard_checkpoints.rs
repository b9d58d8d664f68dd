//! Sharded checkpoints are whole or absent, and resume on any number of ranks.

use std::fs;
use std::path::Path;

use backburn::prelude::*;
use backburn_mpi::{Job, Sharded};
use burn::grad_clipping::GradientClippingConfig;
use burn::optim::AdamConfig;

use crate::checkpoints::{SHARDS_OF_VERSION_1, load_shards, resume, save, save_shards};
use crate::launch::Ranks;
use crate::models::{Network, assert_says, largest_difference, weights};

const BATCH: usize = 12;

fn batch(step: usize) -> Vec<usize> {
    (BATCH * step..BATCH * (step + 1)).collect()
}

/// One process after so many steps.
macro_rules! alone {
    ($steps:expr) => {{
        let (mut model, mut optimizer) = (Network::new(0), AdamConfig::new().init());
        for step in 0..$steps {
            let gradients = model.loss(&batch(step)).backward();
            model = model.stepped(&mut optimizer, gradients);
        }
        (model, optimizer)
    }};
}

/// Takes three steps from the checkpoint, if there is one, and saves the next.
fn train(job: &Job, folder: &Path) {
    let (path, mut model) = (folder.join("shards"), job.broadcast(Network::new(job.rank())).unwrap());
    let mut sharded = Sharded::new(job, &model, AdamConfig::new().init()).with_bucket_bytes(2000);
    // A micro-batch from before the load must not count.
    if path.exists() {
        sharded.accumulate(&model, model.loss(&[999]).pass(), 1);
    }
    let first = load_shards(&mut sharded, &path, &mut model).unwrap().unwrap_or(0);
    for step in first..first + 3 {
        let own = &batch(step)[job.share(BATCH)];
        let gradients = sharded.backward(&model, model.loss(own).pass(), own.len()).unwrap();
        sharded.step(0.01, &mut model, gradients).unwrap();
    }
    save_shards(&sharded, &path, &model, first + 3).unwrap();
    assert!(largest_difference(&weights(&model), &weights(&alone!(first + 3).0)) < 1e-5);
    fs::write(folder.join(format!("steps {}", job.rank())), (first + 3).to_string()).unwrap();
}

fn steps(ranks: &Ranks) -> String {
    fs::read_to_string(ranks.folder().join("steps 0")).unwrap()
}

#[test]
fn a_sharded_checkpoint_resumes_on_other_numbers_of_ranks() {
    let Some(ranks) = Ranks::running(train) else { return };
    [3, 2, 4, 1].into_iter().for_each(|count| ranks.pass(count));
    assert_eq!(steps(&ranks), "12");
}

#[test]
fn a_sharded_checkpoint_of_the_first_version_still_resumes() {
    let Some(ranks) = Ranks::running(train) else { return };
    fs::write(ranks.folder().join("shards"), SHARDS_OF_VERSION_1).unwrap();
    ranks.pass(2);
    assert_eq!(steps(&ranks), "6");
}

#[test]
fn sharded_pieces_of_a_checkpoint_are_refused_to_an_optimizer_that_needs_them_whole() {
    let ranks = Ranks::running(|job, folder| {
        let (mut model, clipping) = (Network::new(0), GradientClippingConfig::Norm(1.0));
        let mut sharded = Sharded::new(job, &model, AdamConfig::new().with_grad_clipping(Some(clipping)).init());
        load_shards(&mut sharded, &folder.join("shards"), &mut model).unwrap();
        assert_says(sharded.average(&model).unwrap_err(), &["in pieces", "needs it whole"]);
    });
    let Some(ranks) = ranks else { return };
    fs::write(ranks.folder().join("shards"), SHARDS_OF_VERSION_1).unwrap();
    ranks.pass(2);
}

#[test]
fn a_checkpoint_without_shards_goes_on_with_them() {
    let ranks = Ranks::running(|job, folder| {
        save(job, &folder.join("whole"), &alone!(2), 2);
        let ((mut model, optimizer), step) =
            resume(job, &folder.join("whole"), (Network::new(7), AdamConfig::new().init()));
        let mut sharded = Sharded::new(job, &model, optimizer);
        assert_says(load_shards(&mut sharded, &folder.join("whole"), &mut model).unwrap_err(), &["`Job::load`"]);
        save_shards(&sharded, &folder.join("shards"), &model, step).unwrap();
        train(job, folder);
    });
    let Some(ranks) = ranks else { return };
    ranks.pass(2);
    assert_eq!(steps(&ranks), "5");
}

#[test]
fn a_damaged_sharded_checkpoint_is_an_error_on_all_ranks_and_changes_nothing() {
    let ranks = Ranks::running(|job, folder| {
        let mut model = Network::new(5);
        let mut sharded = Sharded::new(job, &model, AdamConfig::new().init());
        for (name, words) in [("short", "cut short"), ("long", "holds more"), ("empty", "does not begin")] {
            assert_says(load_shards(&mut sharded, &folder.join(name), &mut model).unwrap_err(), &[name, words]);
        }
        assert_eq!(weights(&model), weights(&Network::new(5)));
        assert_says(save_shards(&sharded, folder, &model, 0).unwrap_err(), &["cannot be saved"]);
    });
    let Some(ranks) = ranks else { return };
    let whole = SHARDS_OF_VERSION_1;
    for (name, bytes) in [("short", &whole[..whole.len() - 9]), ("long", &[whole, b"\n"].concat()), ("empty", b"")] {
        fs::write(ranks.folder().join(name), bytes).unwrap();
    }
    ranks.pass(3);
}
