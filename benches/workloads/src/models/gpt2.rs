//! GPT-2's architecture from burn-nn's encoder: learned positions, a last norm, and a head tied to the embedding.

use crate::parts::{Task, cross_entropy, labels};
use burn::nn::attention::generate_autoregressive_mask;
use burn::nn::transformer::{TransformerEncoder, TransformerEncoderConfig, TransformerEncoderInput};
use burn::nn::{Embedding, EmbeddingConfig, Initializer, LayerNorm, LayerNormConfig};
use burn::tensor::{Tensor, backend::Backend};

const HEAD_SIZE: usize = 64;
const POSITIONS: usize = 1024;

/// The tables of tokens and of positions, the encoder and the last norm.
pub type Gpt2<B> = (Embedding<B>, Embedding<B>, TransformerEncoder<B>, LayerNorm<B>);

/// The model with its loss.
pub fn task<B: Backend>(batch: usize, seq: usize, width: usize, layers: usize, vocab: usize) -> Task<B, Gpt2<B>> {
    let device = &Default::default();
    let initializer = Initializer::Uniform { min: -0.035, max: 0.035 };
    let table = |rows| EmbeddingConfig::new(rows, width).with_initializer(initializer.clone()).init(device);
    let encoder = TransformerEncoderConfig::new(width, 4 * width, width / HEAD_SIZE, layers);
    let encoder = encoder.with_dropout(0.0).with_norm_first(true).init(device);
    let module = (table(vocab), table(POSITIONS), encoder, LayerNormConfig::new(width).init(device));
    let (tokens, y) = (labels(batch * seq, vocab).reshape([batch, seq]), labels(batch * seq, vocab - 1));
    let mask = generate_autoregressive_mask(batch, seq, device);
    Task::new((tokens, y), module, move |(embed, place, encoder, norm), (tokens, y)| {
        let x =
            embed.forward(tokens.clone()) + place.forward(Tensor::arange(0..seq as i64, &tokens.device()).unsqueeze());
        let x = norm.forward(encoder.forward(TransformerEncoderInput::new(x).mask_attn(mask.clone())));
        cross_entropy(x.reshape([batch * seq, width]).matmul(embed.weight.val().transpose()), &y)
    })
}
