//! A sequence tagger on burn-nn's LSTM, which is unrolled into many small ops.

use crate::parts::{Task, cross_entropy, labels, linear, noise};
use burn::module::Module;
use burn::nn::LstmConfig;
use burn::tensor::backend::Backend;

pub fn task<B: Backend>(batch: usize, steps: usize, features: usize, hidden: usize) -> Task<B, impl Module<B>> {
    let lstm = LstmConfig::new(features, hidden, true).init(&Default::default());
    let (x, y) = (noise([batch, steps, features]), labels(batch * steps, 10));
    Task::new((x, y), (lstm, linear(hidden, 10)), move |(lstm, head), (x, y)| {
        let states = lstm.forward(x, None).0;
        cross_entropy(head.forward(states.reshape([batch * steps, hidden])), &y)
    })
}
