//! A model and its optimizer in one file.

use std::fs;
use std::path::Path;

use backburn_mpi::{Error, Job, Sharded};
use burn::module::{Module, Param};
use burn::nn::{BatchNormConfig, LinearConfig, LinearLayout};
use burn::optim::momentum::MomentumConfig;
use burn::optim::{GradientsParams, ModuleOptimizer, SgdConfig};
use burn::store::ModuleRecord;
use burn::tensor::Tensor;

use crate::launch::Ranks;
use crate::models::{Network, assert_says, scalar, weights};
use crate::release::device;

type Training = (Network, ModuleOptimizer);

pub fn save(job: &Job, path: &Path, (model, optimizer): &Training, step: usize) {
    job.save(path, model, optimizer, step).unwrap();
}

pub fn resume(job: &Job, path: &Path, (mut model, mut optimizer): Training) -> (Training, usize) {
    let step = job.load(path, &mut model, &mut optimizer).unwrap();
    ((model, optimizer), step.unwrap_or(0))
}

fn with_momentum() -> ModuleOptimizer {
    SgdConfig::new().with_momentum(Some(MomentumConfig::new().with_momentum(0.5).with_dampening(0.0))).init()
}

/// The gradient is 2.
fn step(model: [Param<Tensor<1>>; 1], optimizer: &mut ModuleOptimizer) -> [Param<Tensor<1>>; 1] {
    let gradients = GradientsParams::from_grads((model[0].val() * 2.0).backward(), &model);
    optimizer.step(1.0, model, gradients)
}

pub const SHARDS_OF_VERSION_1: &[u8] = include_bytes!("../../../../tests/fixtures/shards-v1-burn-0.22.bin");

pub fn save_shards(sharded: &Sharded, path: &Path, model: &Network, step: usize) -> Result<(), Error> {
    sharded.save(path, model, step)
}

pub fn load_shards(sharded: &mut Sharded, path: &Path, model: &mut Network) -> Result<Option<usize>, Error> {
    sharded.load(path, model)
}

#[test]
fn a_checkpoint_of_today_and_one_of_the_first_version_resume_and_burn_alone_reads_their_weights() {
    let ranks = Ranks::running(|job, folder| {
        let (mut optimizer, today) = (with_momentum(), folder.join("today.bpk"));
        job.save(&today, &step([scalar(10.0)], &mut optimizer), &optimizer, 1).unwrap();
        let first = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/checkpoint-v1.bpk");
        for path in [today, first] {
            let (mut model, mut optimizer) = ([scalar(0.0)], with_momentum());
            assert_eq!(job.load(&path, &mut model, &mut optimizer), Ok(Some(1)));
            assert_eq!(weights(&step(model, &mut optimizer)), [10.0 - 2.0 - 3.0]);
            assert_eq!(
                weights(&[scalar(0.0)].load_record(ModuleRecord::load(&path).unwrap().allow_unused(true))),
                [8.0]
            );
        }
    });
    ranks.into_iter().for_each(|ranks| ranks.pass(2));
}

#[test]
fn a_file_that_is_not_of_this_model_is_an_error_on_all_ranks_and_changes_nothing() {
    let ranks = Ranks::running(|job, folder| {
        let norm = || BatchNormConfig::new(1).init(&device());
        let (mut model, mut optimizer, other) = (vec![norm()], with_momentum(), vec![norm(), norm()]);
        other[0].running_mean.update(Tensor::from_floats([7.0], &device()));
        job.save(folder.join("larger"), &other.valid(), &optimizer, 3).unwrap();
        if job.rank() == 0 {
            fs::write(folder.join("garbage"), "cut short").unwrap();
            model.clone().into_record().save(folder.join("weights.bpk")).unwrap();
        }
        let before = weights(&model);
        assert_eq!(job.load(folder.join("missing"), &mut model, &mut optimizer), Ok(None));
        for name in ["larger", "garbage", "weights.bpk"] {
            let error = job.load(folder.join(name), &mut model, &mut optimizer).unwrap_err();
            assert_says(error, &[name, "not a record of this model"]);
        }
        assert_eq!(weights(&model), before);
        assert_says(job.save(folder, &model, &optimizer, 0).unwrap_err(), &["cannot be saved"]);
    });
    ranks.into_iter().for_each(|ranks| ranks.pass(2));
}

#[test]
fn a_column_major_layer_resumes_and_trains_on() {
    let ranks = Ranks::running(|job, folder| {
        let layer = || job.broadcast(LinearConfig::new(2, 3).with_layout(LinearLayout::Col).init(&device())).unwrap();
        let (saved, mut loaded, path) = (layer(), layer(), folder.join("columns"));
        job.save(&path, &saved, &with_momentum(), 0).unwrap();
        job.load(&path, &mut loaded, &mut with_momentum()).unwrap();
        assert_eq!(weights(&loaded), weights(&saved));
        assert_eq!(loaded.weight.grad(&loaded.weight.val().sum().backward()).unwrap().dims(), [2, 3]);
    });
    ranks.into_iter().for_each(|ranks| ranks.pass(2));
}
