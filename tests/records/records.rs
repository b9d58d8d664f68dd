//! A model and its optimizer, saved under one of burn-autodiff and backburn, load and train on under the other.

use burn::module::{AutodiffModule, Module};
use burn::nn::{BatchNorm, BatchNormConfig, Linear, LinearConfig};
use burn::optim::adaptor::OptimizerAdaptor;
use burn::optim::{Adam, AdamConfig, GradientsParams, Optimizer};
use burn::record::{FullPrecisionSettings, NamedMpkBytesRecorder, Record, Recorder};
use burn::tensor::backend::{AutodiffBackend, Backend};
use burn::tensor::{Tensor, TensorData, Tolerance};
use burn_flex::Flex;

type Ours = backburn::Autodiff<Flex>;
type Theirs = burn_autodiff::Autodiff<Flex>;

#[derive(Debug, Module)]
struct Network<B: Backend> {
    hidden: Linear<B>,
    norm: BatchNorm<B>,
    output: Linear<B>,
}

impl<B: Backend> Network<B> {
    fn predict(&self) -> Tensor<B, 2> {
        let inputs = Tensor::from_floats([[0.0, 1.0], [2.0, -1.0], [0.5, 0.5], [-1.0, 3.0]], &Default::default());
        self.output.forward(self.norm.forward(self.hidden.forward(inputs).tanh()))
    }
}

struct Run<B: AutodiffBackend> {
    network: Network<B>,
    adam: OptimizerAdaptor<Adam, Network<B>, B>,
}

impl<B: AutodiffBackend> Run<B> {
    fn new() -> Self {
        let device = &Default::default();
        let [hidden, output] = [(2, 3), (3, 1)].map(|(from, to)| LinearConfig::new(from, to).init(device));
        let network = Network { hidden, norm: BatchNormConfig::new(3).init(device), output };
        Self { network, adam: AdamConfig::new().init() }
    }

    fn learn(mut self) -> Self {
        for _ in 0..3 {
            let loss = (self.network.predict() - 5.0).square().mean();
            let grads = GradientsParams::from_grads(loss.backward(), &self.network);
            assert_eq!(grads.len(), 6);
            self.network = self.adam.step(0.1, self.network, grads);
        }
        self
    }

    fn save(&self) -> [Vec<u8>; 2] {
        [save::<B>(self.network.clone().into_record()), save::<B>(self.adam.to_record())]
    }

    fn load([network, adam]: [Vec<u8>; 2]) -> Self {
        let new = Self::new();
        Self { network: new.network.load_record(load::<B, _>(network)), adam: new.adam.load_record(load::<B, _>(adam)) }
    }

    /// In validation, which reads the running statistics.
    fn predictions(&self) -> TensorData {
        self.network.valid().predict().into_data()
    }
}

fn save<B: Backend>(record: impl Record<B>) -> Vec<u8> {
    NamedMpkBytesRecorder::<FullPrecisionSettings>::new().record(record, ()).unwrap()
}

fn load<B: Backend, R: Record<B>>(bytes: Vec<u8>) -> R {
    NamedMpkBytesRecorder::<FullPrecisionSettings>::new().load(bytes, &Default::default()).unwrap()
}

#[test]
fn a_run_that_burn_autodiff_saved_goes_on_under_backburn() {
    let theirs = Run::<Theirs>::new().learn();
    let ours = Run::<Ours>::load(theirs.save());
    assert_eq!(ours.predictions(), theirs.predictions());
    assert_eq!(ours.save()[0], theirs.save()[0]);
    assert_eq!(ours.adam.to_record().len(), 6);
    assert_ne!(ours.learn().predictions(), theirs.predictions());
}

#[test]
fn a_run_that_went_through_burn_autodiff_ends_like_one_that_stayed() {
    let ours = Run::<Ours>::new().learn();
    let theirs = Run::<Theirs>::load(ours.save());
    assert_eq!(theirs.predictions(), ours.predictions());

    let (returned, want) = (Run::<Ours>::load(theirs.save()).learn(), ours.learn().predictions());
    returned.predictions().assert_approx_eq::<f32>(&want, Tolerance::absolute(1e-6));
    let before = theirs.predictions();
    assert_ne!(theirs.learn().predictions(), before);
}
