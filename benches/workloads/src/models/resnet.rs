//! An image classifier of residual blocks with batch norm.

use crate::parts::{Task, cross_entropy, labels, linear, noise};
use burn::module::Module;
use burn::nn::conv::Conv2dConfig;
use burn::nn::{BatchNormConfig, PaddingConfig2d};
use burn::tensor::activation::relu;
use burn::tensor::backend::Backend;

pub fn task<B: Backend>(batch: usize, side: usize, channels: usize, blocks: usize) -> Task<B, impl Module<B>> {
    let device = &Default::default();
    let unit = |from| {
        let conv = Conv2dConfig::new([from, channels], [3, 3]).with_padding(PaddingConfig2d::Same).with_bias(false);
        (conv.init(device), BatchNormConfig::new(channels).init(device))
    };
    let blocks: Vec<_> = (0..blocks).map(|_| [unit(channels), unit(channels)]).collect();
    let (x, y) = (noise([batch, 3, side, side]), labels(batch, 10));
    let module = (unit(3), blocks, linear(channels, 10));
    Task::new((x, y), module, move |(stem, blocks, head), (x, y)| {
        let mut x = relu(stem.1.forward(stem.0.forward(x)));
        for [a, b] in blocks {
            let h = relu(a.1.forward(a.0.forward(x.clone())));
            x = relu(b.1.forward(b.0.forward(h)) + x);
        }
        let pooled = x.reshape([batch, channels, side * side]).mean_dim(2);
        cross_entropy(head.forward(pooled.reshape([batch, channels])), &y)
    })
}
