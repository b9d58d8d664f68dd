//! A causal language model from burn-nn's transformer encoder.

use super::HEADS;
use crate::parts::{Task, cross_entropy, labels, linear};
use burn::nn::attention::generate_autoregressive_mask;
use burn::nn::transformer::{TransformerEncoder, TransformerEncoderConfig, TransformerEncoderInput};
use burn::nn::{Embedding, EmbeddingConfig, Linear};
use burn::tensor::backend::Backend;

/// The table of tokens, the encoder and the head.
pub type Transformer<B> = (Embedding<B>, TransformerEncoder<B>, Linear<B>);

pub(super) fn encoder<B: Backend>(width: usize, layers: usize) -> TransformerEncoder<B> {
    let config = TransformerEncoderConfig::new(width, 4 * width, HEADS, layers);
    config.with_dropout(0.0).with_norm_first(true).init(&Default::default())
}

/// The model with its loss, for callers that need the module's type.
pub fn task<B: Backend>(
    batch: usize,
    seq: usize,
    width: usize,
    layers: usize,
    vocab: usize,
) -> Task<B, Transformer<B>> {
    let device = &Default::default();
    let module = (EmbeddingConfig::new(vocab, width).init(device), encoder(width, layers), linear(width, vocab));
    let tokens = labels(batch * seq, vocab).reshape([batch, seq]);
    let y = labels(batch * seq, vocab - 1);
    let mask = generate_autoregressive_mask(batch, seq, device);
    Task::new((tokens, y), module, move |(embed, encoder, head), (tokens, y)| {
        let x = TransformerEncoderInput::new(embed.forward(tokens));
        let x = encoder.forward(x.mask_attn(mask.clone()));
        cross_entropy(head.forward(x).reshape([batch * seq, vocab]), &y)
    })
}
