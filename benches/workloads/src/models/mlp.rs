//! A classifier of linear layers and ReLUs.

use crate::parts::{Model, Task, cross_entropy, input, labels, linear, model, noise};
use burn::nn::Linear;
use burn::tensor::activation::relu;
use burn::tensor::{Tensor, backend::Backend};

/// The layers with their loss, for callers that need the module's type.
pub fn task<B: Backend>(batch: usize, widths: &[usize]) -> Task<B, Vec<Linear<B>>> {
    let module: Vec<_> = widths.windows(2).map(|w| linear(w[0], w[1])).collect();
    let (x, y) = (noise([batch, widths[0]]), labels(batch, widths[widths.len() - 1]));
    let inputs = vec![input(&x), input(&y)];
    let loss = Box::new(move |layers: &Vec<Linear<B>>| {
        let (head, hidden) = layers.split_last().expect("a layer");
        let x: Tensor<B, 2> = hidden.iter().fold(x.clone(), |x, l| relu(l.forward(x)));
        cross_entropy(head.forward(x), &y)
    });
    Task { inputs, module, loss }
}

pub(super) fn build<B: Backend>(batch: usize, widths: &[usize]) -> Box<dyn Model<B>> {
    let Task { inputs, module, loss } = task(batch, widths);
    model(inputs, module, loss)
}
