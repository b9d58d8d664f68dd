//! The models and data of the tests, and checks on them.

use std::hash::{DefaultHasher, Hash, Hasher};

use backburn::Gradients;
use backburn_mpi::Job;
use burn::module::{Module, ModuleVisitor, Param};
use burn::nn::{LayerNorm, LayerNormConfig, Linear, LinearConfig};
use burn::optim::{GradientsParams, Optimizer};
use burn::tensor::backend::Backend;
use burn::tensor::{Tensor, TensorData};

pub type A = backburn::Autodiff<burn_flex::Flex>;

const WIDTH: usize = 24;

#[derive(Debug, Module)]
pub struct Network<B: Backend> {
    pub layers: Vec<Linear<B>>,
    pub norm: LayerNorm<B>,
}

impl Network<A> {
    /// Each seed gives other weights, and each call other `ParamId`s.
    pub fn new(seed: usize) -> Self {
        let device = Default::default();
        A::seed(&device, seed as u64);
        let layers = (0..4).map(|_| LinearConfig::new(WIDTH, WIDTH).init(&device)).collect();
        let network = Self { layers, norm: LayerNormConfig::new(WIDTH).init(&device) };
        // Lazy parameters are drawn now.
        weights(&network);
        network
    }

    /// The mean error on these of an endless list of samples.
    pub fn loss(&self, samples: &[usize]) -> Tensor<A, 1> {
        let rows = |frequency: f32| {
            let entries = samples.iter().flat_map(|sample| sample * WIDTH..(sample + 1) * WIDTH);
            let entries = entries.map(|entry| (frequency * (entry * entry % 1009) as f32).sin()).collect();
            Tensor::<A, 2>::from(TensorData::new(entries, [samples.len(), WIDTH]))
        };
        let features = self.layers.iter().fold(rows(1.0), |x, layer| x.clone() + layer.forward(x).tanh());
        (self.norm.forward(features) - rows(2.0)).square().mean()
    }

    pub fn stepped(self, optimizer: &mut impl Optimizer<Self, A>, gradients: Gradients) -> Self {
        let gradients = GradientsParams::from_grads(gradients, &self);
        optimizer.step(0.01, self, gradients)
    }
}

pub fn scalar(value: f64) -> Param<Tensor<A, 1>> {
    Param::from_tensor(Tensor::from([value]))
}

pub fn gradient(param: &Param<Tensor<A, 1>>, gradients: &Gradients) -> Option<f32> {
    param.grad(gradients).map(Tensor::into_scalar)
}

/// All floats of `module`, end to end.
pub fn weights(module: &impl Module<A>) -> Vec<f64> {
    struct Read(Vec<f64>);

    impl ModuleVisitor<A> for Read {
        fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<A, D>>) {
            self.0.extend(param.val().dequantize().into_data().iter::<f64>());
        }
    }

    let mut read = Read(Vec::new());
    module.visit(&mut read);
    read.0
}

pub fn largest_difference(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}

#[track_caller]
pub fn assert_same_bits_on_all_ranks(job: &Job, numbers: &[f64]) {
    let mut hasher = DefaultHasher::new();
    numbers.iter().for_each(|number| number.to_bits().hash(&mut hasher));
    // So many bits are exact in an `f64`.
    let own = (hasher.finish() >> 11) as f64;
    assert_eq!(job.sum([if job.rank() == 0 { own } else { 0.0 }]).unwrap(), [own]);
}

#[track_caller]
pub fn assert_says(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}
