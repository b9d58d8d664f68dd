//! A compiled step under burn-train.

use std::sync::Arc;

use backburn::{Autodiff, StepCache, Trace, compile};
use burn::nn::{BatchNorm, BatchNormConfig, Initializer, Linear, LinearConfig};
use burn::optim::SgdConfig;
use burn::prelude::{Backend, Module, Tensor};
use burn_core::data::dataloader::batcher::Batcher;
use burn_core::data::dataloader::{DataLoader, DataLoaderBuilder};
use burn_core::data::dataset::InMemDataset;
use burn_flex::Flex;
use burn_train::metric::LossMetric;
use burn_train::{InferenceStep, Learner, RegressionOutput, SupervisedTraining, TrainOutput, TrainStep};

type Training = Autodiff<Flex>;

#[derive(Debug, Module)]
struct Model<B: Backend> {
    norm: BatchNorm<B>,
    head: Linear<B>,
    #[module(skip)]
    steps: Option<StepCache>,
}

impl<B: Backend> Model<B> {
    fn new(steps: Option<StepCache>) -> Self {
        let head = LinearConfig::new(2, 1).with_initializer(Initializer::Constant { value: 0.5 });
        Self { norm: BatchNormConfig::new(2).init(&Default::default()), head: head.init(&Default::default()), steps }
    }

    /// The loss, the predictions and the targets.
    fn fit(&self, x: Tensor<B, 2>) -> (Tensor<B, 1>, Tensor<B, 2>, Tensor<B, 2>) {
        let (y, targets) = (self.head.forward(self.norm.forward(x.clone())), x.sum_dim(1).sin());
        ((y.clone() - targets.clone()).square().mean(), y, targets)
    }
}

impl TrainStep for Model<Training> {
    type Input = Tensor<Training, 2>;
    type Output = RegressionOutput<Flex>;

    fn step(&self, x: Self::Input) -> TrainOutput<Self::Output> {
        let ((loss, y, targets), gradients) = match &self.steps {
            Some(steps) => {
                let (x, twin) = (x.inner(), || Model::<Autodiff<Trace<Flex>>>::new(None));
                steps.with(|| compile(twin(), |twin, x| twin.fit(x), &x), |step| step.run(self, &x)).unwrap()
            }
            None => {
                let (loss, y, targets) = self.fit(x);
                ((loss.clone().inner(), y.inner(), targets.inner()), loss.backward())
            }
        };
        TrainOutput::new(self, gradients, RegressionOutput::new(loss, y, targets))
    }
}

impl InferenceStep for Model<Flex> {
    type Input = Tensor<Flex, 2>;
    type Output = RegressionOutput<Flex>;

    fn step(&self, x: Self::Input) -> Self::Output {
        let (loss, y, targets) = self.fit(x);
        RegressionOutput::new(loss, y, targets)
    }
}

struct Rows;

impl<B: Backend> Batcher<B, [f32; 2], Tensor<B, 2>> for Rows {
    fn batch(&self, rows: Vec<[f32; 2]>, device: &B::Device) -> Tensor<B, 2> {
        Tensor::<B, 1>::from_floats(rows.as_flattened(), device).reshape([-1, 2])
    }
}

/// The last batch is shorter.
fn loader<B: Backend>() -> Arc<dyn DataLoader<B, Tensor<B, 2>>> {
    let rows = (0..21).map(|row| [row as f32 / 7.0, (row as f32).cos()]).collect();
    DataLoaderBuilder::new(Rows).batch_size(8).build(InMemDataset::new(rows))
}

fn predictions(model: Model<Flex>) -> Vec<f32> {
    model.fit(Tensor::from([[0.5, -1.0], [2.0, 0.25]])).1.into_data().into_vec().unwrap()
}

#[test]
fn a_learner_with_compiled_steps_ends_where_an_eager_one_does() {
    let [eager, compiled] = [None, Some(StepCache::default())].map(|steps| {
        let dir = tempfile::tempdir().unwrap();
        let training =
            SupervisedTraining::new(dir.path(), loader::<Training>(), loader()).metrics((LossMetric::new(),));
        let learner = Learner::new(Model::<Training>::new(steps), SgdConfig::new().init(), 0.1);
        predictions(training.with_application_logger(None).num_epochs(3).launch(learner).model)
    });
    assert!(
        eager.iter().zip(&compiled).all(|(eager, compiled)| (eager - compiled).abs() < 1e-5),
        "{eager:?} {compiled:?}"
    );
    assert!((eager[1] - predictions(Model::new(None))[1]).abs() > 0.1);
}
