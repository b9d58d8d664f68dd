//! A rank that dies ends the job, which then resumes from its checkpoint.

use std::path::Path;
use std::{fs, process};

use backburn::prelude::*;
use backburn_mpi::{DataParallel, Job};
use burn::module::Module;
use burn::nn::conv::{Conv1d, Conv1dConfig};
use burn::nn::{Linear, LinearConfig};
use burn::optim::{AdamConfig, Optimizer};
use burn::record::{BinBytesRecorder, BytesRecorder, FullPrecisionSettings, NamedMpkBytesRecorder};

use crate::launch::{Outcome, Ranks};
use crate::models::{A, Network, assert_says, weights};

type Recorder = NamedMpkBytesRecorder<FullPrecisionSettings>;

const STEPS: usize = 8;
const FATAL_STEP: usize = 5;

/// Trains with a checkpoint every other step, and meets the fate that the test has written down.
fn train(job: &Job, folder: &Path) {
    let (path, fate) = (folder.join("saved/checkpoint"), fs::read_to_string(folder.join("fate")).unwrap());
    let (mut model, mut optimizer) = (job.broadcast(Network::new(job.rank())).unwrap(), AdamConfig::new().init());
    let mut first = 0;
    if let Some((weights, states, step)) = job.load::<A, _>(&path, &Recorder::new(), &Default::default()).unwrap() {
        (model, optimizer, first) = (model.load_record(weights), Optimizer::load_record(optimizer, states), step);
    }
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
            job.save::<A>(&path, &Recorder::new(), (model.clone().into_record(), optimizer.to_record(), step + 1))
                .unwrap();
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
fn a_checkpoint_that_cannot_be_saved_or_loaded_is_an_error_on_all_ranks_and_costs_no_older_one() {
    let ranks = Ranks::running(|job, folder| {
        let (recorder, device) = (Recorder::new(), Default::default());
        let load = |name: &str| job.load::<A, usize>(folder.join(name), &recorder, &device);
        assert_eq!(load("missing"), Ok(None));
        assert_says(load("garbage").unwrap_err(), &["garbage", "not a record"]);
        assert_says(load("folder").unwrap_err(), &["folder", "cannot be read"]);

        // A name so long that no draft can be named after it.
        let good = format!("{:_<255}", "good");
        job.save::<A>(folder.join("first"), &recorder, 7_usize).unwrap();
        if job.rank() == 0 {
            fs::rename(folder.join("first"), folder.join(&good)).unwrap();
        }
        assert_says(job.save::<A>(folder.join(&good), &recorder, 8_usize).unwrap_err(), &["good", "cannot be saved"]);
        assert_eq!(load(&good), Ok(Some(7)));
    });
    let Some(ranks) = ranks else { return };
    fs::write(ranks.folder().join("garbage"), "cut short").unwrap();
    fs::create_dir(ranks.folder().join("folder")).unwrap();
    ranks.pass(2);
}

#[test]
fn another_models_checkpoint_is_an_error_with_every_recorder() {
    fn refuses(job: &Job, path: &Path, recorder: impl BytesRecorder<A, Vec<u8>>) {
        type RecordOf<M> = <M as Module<A>>::Record;

        let device = Default::default();
        let layer = LinearConfig::new(3, 2).init::<A>(&device).into_record();
        job.save::<A>(path, &recorder, Network::new(0).into_record()).unwrap();
        assert!(job.load::<A, RecordOf<Network<A>>>(path, &recorder, &device).unwrap().is_some());
        // The first fields of a network are a list of layers.
        let mut errors = vec![job.load::<A, RecordOf<Vec<Linear<A>>>>(path, &recorder, &device).err()];
        errors.push(job.load::<A, RecordOf<Linear<A>>>(path, &recorder, &device).err());
        job.save::<A>(path, &recorder, layer).unwrap();
        errors.push(job.load::<A, RecordOf<Network<A>>>(path, &recorder, &device).err());
        errors.push(job.load::<A, RecordOf<Conv1d<A>>>(path, &recorder, &device).err());
        job.save::<A>(path, &recorder, Conv1dConfig::new(3, 2, 1).init::<A>(&device).into_record()).unwrap();
        errors.push(job.load::<A, RecordOf<Linear<A>>>(path, &recorder, &device).err());
        errors.into_iter().for_each(|error| assert_says(error.unwrap(), &["not a record of this model"]));
    }

    let ranks = Ranks::running(|job, folder| {
        refuses(job, &folder.join("named"), Recorder::new());
        refuses(job, &folder.join("binary"), BinBytesRecorder::<FullPrecisionSettings>::new());
    });
    ranks.into_iter().for_each(|ranks| ranks.pass(2));
}
