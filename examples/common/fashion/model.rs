//! The network: two convolutions, each with max pooling, and two linear layers.

use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::pool::{MaxPool2d, MaxPool2dConfig};
use burn::nn::{Linear, LinearConfig};
use burn::prelude::{Backend, Module, Tensor};
use burn::tensor::activation::relu;

use super::dataset::{CLASSES, SIDE};

const CHANNELS: [usize; 2] = [8, 16];
const KERNEL: usize = 3;
const POOL: usize = 2;
const HIDDEN: usize = 128;

/// Tells the class of an image.
#[derive(Debug, Module)]
pub struct Classifier<B: Backend> {
    first: Conv2d<B>,
    second: Conv2d<B>,
    pool: MaxPool2d,
    hidden: Linear<B>,
    output: Linear<B>,
}

impl<B: Backend> Classifier<B> {
    /// A network with random weights.
    pub fn new(device: &B::Device) -> Self {
        let after_block = |side: usize| (side - KERNEL + 1) / POOL;
        let features = CHANNELS[1] * after_block(after_block(SIDE)).pow(2);
        Self {
            first: Conv2dConfig::new([1, CHANNELS[0]], [KERNEL; 2]).init(device),
            second: Conv2dConfig::new(CHANNELS, [KERNEL; 2]).init(device),
            pool: MaxPool2dConfig::new([POOL; 2]).init(),
            hidden: LinearConfig::new(features, HIDDEN).init(device),
            output: LinearConfig::new(HIDDEN, CLASSES).init(device),
        }
    }

    /// Maps images `[batch, 1, SIDE, SIDE]` to logits `[batch, CLASSES]`.
    pub fn forward(&self, images: Tensor<B, 4>) -> Tensor<B, 2> {
        // ReLU commutes with max pooling, and has a quarter of the work after it.
        let x = relu(self.pool.forward(self.first.forward(images)));
        let x = relu(self.pool.forward(self.second.forward(x)));
        let x = relu(self.hidden.forward(x.flatten(1, 3)));
        self.output.forward(x)
    }
}
