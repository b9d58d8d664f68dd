//! The models, at the sizes that `benches/workloads` gives them on Burn 0.21.

use backburn_harness::serve::Subject;
use burn::module::Param;
use burn::nn::attention::generate_autoregressive_mask;
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::transformer::{TransformerEncoderConfig, TransformerEncoderInput};
use burn::nn::{EmbeddingConfig, LinearConfig, LstmConfig};
use burn::tensor::{Device, Distribution, Int, Tensor};

use crate::trainer;

/// A causal language model from burn-nn's transformer encoder.
pub fn transformer(device: &Device) -> Box<dyn Subject> {
    let (batch, seq, width, heads, layers, vocab) = (8, 128, 128, 4, 4, 4096);
    let encoder = TransformerEncoderConfig::new(width, 4 * width, heads, layers);
    let module = (
        EmbeddingConfig::new(vocab, width).init(device),
        encoder.with_dropout(0.0).with_norm_first(true).init(device),
        LinearConfig::new(width, vocab).init(device),
    );
    let tokens = labels(batch * seq, vocab, device).reshape([batch, seq]);
    let (y, mask) = (labels(batch * seq, vocab - 1, device), generate_autoregressive_mask(batch, seq, device));
    trainer(module, move |(embed, encoder, head)| {
        let x = TransformerEncoderInput::new(embed.forward(tokens.clone()));
        let x = encoder.forward(x.mask_attn(mask.clone()));
        cross_entropy(head.forward(x).reshape([batch * seq, vocab]), &y)
    })
}

/// A sequence tagger on burn-nn's LSTM, which is unrolled into many small ops.
pub fn lstm(device: &Device) -> Box<dyn Subject> {
    let (batch, steps, features, hidden, classes) = (16, 128, 64, 128, 10);
    let module =
        (LstmConfig::new(features, hidden, true).init(device), LinearConfig::new(hidden, classes).init(device));
    let (x, y) = (noise([batch, steps, features], device), labels(batch * steps, classes, device));
    trainer(module, move |(lstm, head)| {
        let states = lstm.forward(x.clone(), None).0;
        cross_entropy(head.forward(states.reshape([batch * steps, hidden])), &y)
    })
}

/// A thousand ops on four numbers, where bookkeeping is all there is to measure.
pub fn chain(device: &Device) -> Box<dyn Subject> {
    let leaves = [noise([4], device), noise([4], device) * 0.001 + 1.0].map(Param::from_tensor);
    trainer(leaves, |[x, w]| (0..250).fold(x.val(), |x, _| (x * w.val() + 0.01).neg() + w.val()).sum())
}

fn noise<const D: usize>(shape: [usize; D], device: &Device) -> Tensor<D> {
    Tensor::random(shape, Distribution::Normal(0.0, 1.0), device)
}

/// Fixed classes in no simple order.
fn labels(count: usize, classes: usize, device: &Device) -> Tensor<1, Int> {
    let values: Vec<i32> = (0..count).map(|i| ((i * 7919 + i * i * 31) % classes) as i32).collect();
    Tensor::from_ints(values.as_slice(), device)
}

fn cross_entropy(logits: Tensor<2>, y: &Tensor<1, Int>) -> Tensor<1> {
    CrossEntropyLossConfig::new().init(&logits.device()).forward(logits, y.clone())
}
