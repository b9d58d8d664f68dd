//! A classifier of linear layers and ReLUs.

use crate::parts::{Task, cross_entropy, labels, linear, noise};
use burn::nn::Linear;
use burn::tensor::activation::relu;
use burn::tensor::{Tensor, backend::Backend};

/// The layers with their loss, for callers that need the module's type.
pub fn task<B: Backend>(batch: usize, widths: &[usize]) -> Task<B, Vec<Linear<B>>> {
    let module: Vec<_> = widths.windows(2).map(|w| linear(w[0], w[1])).collect();
    let (x, y) = (noise([batch, widths[0]]), labels(batch, widths[widths.len() - 1]));
    Task::new((x, y), module, |layers, (x, y)| {
        let (head, hidden) = layers.split_last().expect("a layer");
        let x: Tensor<B, 2> = hidden.iter().fold(x, |x, l| relu(l.forward(x)));
        cross_entropy(head.forward(x), &y)
    })
}
