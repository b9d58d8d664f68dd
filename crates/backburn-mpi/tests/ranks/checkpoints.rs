//! Checkpoints on Burn 0.21. `burn-0.22/tests` has a file in place of this one.

use std::fs;
use std::path::Path;

use backburn_mpi::{Error, Job, Sharded};
use burn::module::Module;
use burn::nn::conv::{Conv1d, Conv1dConfig};
use burn::nn::{Linear, LinearConfig};
use burn::optim::adaptor::OptimizerAdaptor;
use burn::optim::{Adam, Optimizer};
use burn::record::{BinBytesRecorder, BytesRecorder, FullPrecisionSettings, NamedMpkBytesRecorder};

use crate::launch::Ranks;
use crate::models::{A, Network, assert_says};

type Recorder = NamedMpkBytesRecorder<FullPrecisionSettings>;
type Training = (Network<A>, OptimizerAdaptor<Adam, Network<A>, A>);

pub fn save(job: &Job, path: &Path, (model, optimizer): &Training, step: usize) {
    job.save::<A>(path, &Recorder::new(), (model.clone().into_record(), optimizer.to_record(), step)).unwrap();
}

pub fn resume(job: &Job, path: &Path, (model, optimizer): Training) -> (Training, usize) {
    match job.load::<A, _>(path, &Recorder::new(), &Default::default()).unwrap() {
        Some((weights, states, step)) => ((model.load_record(weights), optimizer.load_record(states)), step),
        None => ((model, optimizer), 0),
    }
}

type Shards<'j> = Sharded<'j, Adam, Network<A>, A>;

pub const SHARDS_OF_VERSION_1: &[u8] = include_bytes!("../../../../tests/fixtures/shards-v1-burn-0.21.bin");

pub fn save_shards(sharded: &Shards, path: &Path, model: &Network<A>, step: usize) -> Result<(), Error> {
    sharded.save(path, &Recorder::new(), (model.clone().into_record(), step))
}

pub fn load_shards(sharded: &mut Shards, path: &Path, model: &mut Network<A>) -> Result<Option<usize>, Error> {
    let Some((record, step)) = sharded.load(path, &Recorder::new(), &Default::default())? else { return Ok(None) };
    *model = model.clone().load_record(record);
    Ok(Some(step))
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
