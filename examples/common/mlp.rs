//! A smooth multi-layer perceptron.

use burn::nn::{Linear, LinearConfig};
use burn::prelude::{Backend, Module, Tensor};

/// Linear layers with `tanh` between them, which unlike ReLU has a second derivative.
#[derive(Debug, Module)]
pub struct Mlp<B: Backend> {
    layers: Vec<Linear<B>>,
}

impl<B: Backend> Mlp<B> {
    /// A network with these widths, from the input's to the output's.
    pub fn new(widths: &[usize], device: &B::Device) -> Self {
        Self { layers: widths.windows(2).map(|pair| LinearConfig::new(pair[0], pair[1]).init(device)).collect() }
    }

    /// Maps each row of `x`.
    pub fn forward(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {
        let (output, hidden) = self.layers.split_last().expect("a network needs an input and an output width");
        output.forward(hidden.iter().fold(x, |x, layer| layer.forward(x).tanh()))
    }
}
