//! The program of the project that `cargo xtask install-check` makes. It learns XOR within a budget, or fails.

use burn::nn::LinearConfig;
use burn::optim::{AdamConfig, GradientsParams, Optimizer};
use burn::tensor::Tensor;
use burn::tensor::backend::Backend;

type Training = backburn::Autodiff<burn_flex::Flex, backburn::Budget<1>>;

fn main() {
    let device = Default::default();
    Training::seed(&device, 0);
    let inputs = Tensor::<Training, 2>::from_floats([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]], &device);
    let targets = Tensor::from_floats([[0.0], [1.0], [1.0], [0.0]], &device);

    let mut layers = [(2, 16), (16, 1)].map(|(from, to)| LinearConfig::new(from, to).init(&device));
    let (mut adam, mut last) = (AdamConfig::new().init(), f32::NAN);
    for _ in 0..300 {
        let outputs = layers[1].forward(layers[0].forward(inputs.clone()).tanh());
        let loss = (outputs - targets.clone()).square().mean();
        let grads = GradientsParams::from_grads(loss.backward(), &layers);
        layers = adam.step(0.05, layers, grads);
        last = loss.into_scalar();
    }
    println!("loss: {last:.1e}");
    // No linear model gets below 0.25.
    assert!(last < 0.01, "the model did not learn");
}
