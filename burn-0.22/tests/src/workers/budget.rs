//! `set_budget` under burn-train. The model only looks at the reports, and opens no budget itself.

use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use backburn_tensor::{last_report, set_budget};
use burn::data::dataloader::DataLoaderBuilder;
use burn::data::dataloader::batcher::Batcher;
use burn::data::dataset::InMemDataset;
use burn::module::{Module, Param};
use burn::optim::SgdConfig;
use burn::tensor::{Device, Tensor};
use burn::train::{
    ExecutionStrategy, InferenceStep, Learner, MultiDeviceOptim, SupervisedTraining, TrainOutput, TrainStep,
    TrainingStrategy,
};

const LEN: usize = 1 << 14;
const LINKS: usize = 40;
const BUDGET: usize = 10 * 4 * LEN;

/// For each step: its thread, and its peak and recomputed ops if it had a budget.
type Step = (ThreadId, Option<(usize, usize)>);

static STEPS: Mutex<Vec<Step>> = Mutex::new(Vec::new());

#[derive(Module, Debug)]
struct Chain {
    weight: Param<Tensor<1>>,
}

impl TrainStep for Chain {
    type Input = Tensor<1>;
    type Output = ();

    fn step(&self, x: Tensor<1>) -> TrainOutput<()> {
        let grads = (0..LINKS).fold(x * self.weight.val(), |x, _| x.sin()).mean().backward();
        let report = last_report().map(|report| (report.peak_bytes(), report.recomputed_ops()));
        STEPS.lock().unwrap().push((thread::current().id(), report));
        TrainOutput::new(self, grads, ())
    }
}

impl InferenceStep for Chain {
    type Input = Tensor<1>;
    type Output = ();

    fn step(&self, _: Tensor<1>) {}
}

struct Filled;

impl Batcher<f32, Tensor<1>> for Filled {
    fn batch(&self, items: Vec<f32>, device: &Device) -> Tensor<1> {
        Tensor::full([LEN], items[0], device)
    }
}

/// The weight after one epoch on two workers, and what the steps saw.
fn train() -> (f32, Vec<Step>) {
    let (device, directory) = (Device::flex().autodiff(), tempfile::tempdir().unwrap());
    let loader = || DataLoaderBuilder::new(Filled).batch_size(1).build(Arc::new(InMemDataset::new(vec![0.5; 4])));
    let workers = ExecutionStrategy::MultiDevice(vec![device.clone(); 2], MultiDeviceOptim::OptimMainDevice);
    let model = Chain { weight: Param::from_data([1.0], &device) };
    let trained = SupervisedTraining::new(directory.path(), loader(), loader())
        .with_training_strategy(TrainingStrategy::Default(workers))
        .with_application_logger(None)
        .launch(Learner::new(model, SgdConfig::new().init(), 0.5));
    (trained.model.weight.val().into_scalar(), STEPS.lock().unwrap().drain(..).collect())
}

#[test]
fn a_budget_that_is_set_once_holds_on_every_worker_and_changes_no_weight() {
    let (want, free) = train();
    assert!(want != 1.0 && free.iter().all(|(_, report)| report.is_none()));

    set_budget(Some(BUDGET));
    let (got, steps) = train();
    set_budget(None);
    assert!(got == want && steps.len() == 4, "{got} for {want}, in {steps:?}");
    for (worker, report) in steps {
        let (peak, recomputed) = report.unwrap();
        assert!(worker != thread::current().id() && peak <= BUDGET && recomputed > LINKS / 2, "{report:?}");
    }
}
