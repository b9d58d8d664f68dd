//! A rank that dies ends the job, which then resumes from its checkpoint.

use std::path::Path;
use std::time::Duration;
use std::{fs, process, thread};

use backburn::prelude::*;
use backburn_mpi::{DataParallel, Job};
use burn::optim::AdamConfig;

use crate::checkpoints::{resume, save};
use crate::launch::{Outcome, Ranks};
use crate::models::{Network, weights};

const STEPS: usize = 8;
const FATAL_STEP: usize = 5;

/// Trains with a checkpoint every other step, and meets the fate that the test has written down.
fn train(job: &Job, folder: &Path) {
    let (path, fate) = (folder.join("saved/checkpoint"), fs::read_to_string(folder.join("fate")).unwrap());
    let fresh = (job.broadcast(Network::new(job.rank())).unwrap(), AdamConfig::new().init());
    let ((mut model, mut optimizer), first) = resume(job, &path, fresh);
    let mut parallel = DataParallel::new(job).with_bucket_bytes(1000);
    for step in first..STEPS {
        if (step, job.rank()) == (FATAL_STEP, 1) {
            // The first layer's gradient comes last, when buckets are under way.
            let first_layer = model.layers[0].weight.val();
            match fate.as_str() {
                "panic between steps" => panic!("on purpose"),
                "panic in the pass" => drop(first_layer.add_observer(|_| panic!("on purpose"))),
                "die in the pass" => drop(first_layer.add_observer(|_| process::abort())),
                _ => {}
            }
        }
        let gradients = parallel.backward(&model, model.loss(&[2 * step + job.rank()]).pass(), 1).unwrap();
        model = model.stepped(&mut optimizer, gradients);
        if step % 2 == 1 {
            save(job, &path, &(model.clone(), optimizer.clone()), step + 1);
        }
    }
    fs::write(folder.join(format!("rank {}", job.rank())), format!("{first}\n{:?}", weights(&model))).unwrap();
}

#[test]
fn a_job_ends_with_its_rank_and_resumes_to_the_same_bits() {
    let Some(ranks) = Ranks::running(train) else { return };
    let file = |name: &str| ranks.folder().join(name);
    // The step at which each rank began, and its weights at the end.
    let finish = || {
        fs::write(file("fate"), "live").unwrap();
        ranks.pass(2);
        fs::remove_dir_all(file("saved")).unwrap();
        ["rank 0", "rank 1"].map(|name| fs::read_to_string(file(name)).unwrap())
    };
    let undisturbed = finish();

    for fate in ["panic between steps", "panic in the pass", "die in the pass"] {
        fs::write(file("fate"), fate).unwrap();
        let Outcome { succeeded, output } = ranks.launch(2);
        assert!(
            !succeeded && output.contains(if fate.starts_with("panic") { "on purpose" } else { "signal 6" }),
            "{output}"
        );
        assert_eq!(finish(), undisturbed.clone().map(|result| result.replacen('0', "4", 1)), "{fate}");
    }
}

#[test]
fn a_job_with_a_timeout_ends_when_a_rank_falls_silent() {
    let ranks = Ranks::waiting_for(Duration::from_secs(2), |job, _| {
        if job.rank() == 1 {
            thread::sleep(Duration::from_secs(600));
        }
        job.sum([1.0]).unwrap();
    });
    let Some(Outcome { succeeded, output }) = ranks.map(|ranks| ranks.launch(2)) else { return };
    assert!(!succeeded && output.contains("rank 0 has waited 2s"), "{output}");
}
