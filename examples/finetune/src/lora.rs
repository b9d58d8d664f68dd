//! Low-rank adaptation: a frozen layer learns through the product of two thin matrices added to its weight.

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
    pub fn beside(layer: &Linear<B>, rank: usize) -> Self {
        let ([inputs, outputs], device) = (layer.weight.dims(), layer.weight.device());
        Self {
            down: LinearConfig::new(inputs, rank).with_bias(false).init(&device),
            up: LinearConfig::new(rank, outputs).with_bias(false).with_initializer(Initializer::Zeros).init(&device),
        }
    }

    /// What to add to the layer's output.
    pub fn forward(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {
        self.up.forward(self.down.forward(x))
    }

    pub fn merge_into(self, layer: Linear<B>) -> Linear<B> {
        let correction = self.down.weight.val().matmul(self.up.weight.val());
        Linear { weight: layer.weight.map(|weight| weight + correction), ..layer }
    }
}
