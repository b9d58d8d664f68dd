//! A sequence tagger on burn-nn's LSTM, which is unrolled into many small ops.

use crate::parts::{Model, cross_entropy, input, labels, linear, model, noise};
use burn::nn::LstmConfig;
use burn::tensor::backend::Backend;

pub fn build<B: Backend>(batch: usize, steps: usize, features: usize, hidden: usize) -> Box<dyn Model<B>> {
    let lstm = LstmConfig::new(features, hidden, true).init(&Default::default());
    let (x, y) = (noise([batch, steps, features]), labels(batch * steps, 10));
    model(vec![input(&x), input(&y)], (lstm, linear(hidden, 10)), move |(lstm, head)| {
        let states = lstm.forward(x.clone(), None).0;
        cross_entropy(head.forward(states.reshape([batch * steps, hidden])), &y)
    })
}
