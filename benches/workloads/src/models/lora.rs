//! Frozen pre-norm feed-forward blocks, with a trainable adapter on both projections.

use crate::parts::{Task, linear, noise, projection};
use burn::module::Module;
use burn::nn::{LayerNormConfig, Linear};
use burn::tensor::activation::gelu;
use burn::tensor::{Tensor, backend::Backend};

pub fn task<B: Backend>(batch: usize, seq: usize, width: usize, rank: usize, layers: usize) -> Task<B, impl Module<B>> {
    let adapted = |from, to| [linear(from, to).no_grad(), projection(from, rank), projection(rank, to)];
    let block = |_| {
        let norm = LayerNormConfig::new(width).init(&Default::default()).no_grad();
        (norm, adapted(width, 4 * width), adapted(4 * width, width))
    };
    let x = noise([batch, seq, width]);
    Task::new(x, (0..layers).map(block).collect::<Vec<_>>(), move |blocks, mut x| {
        let apply =
            |[base, a, b]: &[Linear<B>; 3], x: Tensor<B, 3>| base.forward(x.clone()) + b.forward(a.forward(x)) * 2.0;
        for (norm, up, down) in blocks {
            x = x.clone() + apply(down, gelu(apply(up, norm.forward(x))));
        }
        x.square().mean()
    })
}
