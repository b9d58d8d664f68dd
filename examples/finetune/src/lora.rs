//! Low-rank adaptation: a frozen layer learns through the product of two thin matrices added to its weight.

use burn::module::ParamId;
use burn::nn::{Initializer, Linear, LinearConfig};
use burn::prelude::*;

/// The product is not scaled, which in LoRA's terms sets alpha to the rank.
#[derive(Debug, Module)]
pub struct Adapter<B: Backend> {
    down: Linear<B>,
    up: Linear<B>,
}

impl<B: Backend> Adapter<B> {
    /// An adapter that changes nothing until it is trained.
    pub fn new([inputs, outputs]: [usize; 2], rank: usize, device: &B::Device) -> Self {
        Self {
            down: LinearConfig::new(inputs, rank).with_bias(false).init(device),
            up: LinearConfig::new(rank, outputs).with_bias(false).with_initializer(Initializer::Zeros).init(device),
        }
    }

    /// The matrices whose product, `[inputs, outputs]`, is added to the weight.
    pub fn factors(&self) -> [ParamId; 2] {
        [self.down.weight.id, self.up.weight.id]
    }

    /// What to add to the layer's output.
    pub fn forward(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {
        self.up.forward(self.down.forward(x))
    }
}
