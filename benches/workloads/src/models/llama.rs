//! A Llama-style decoder: RMS norm, rotary positions, grouped-query attention and SwiGLU.

use super::HEADS;
use crate::parts::{Task, cross_entropy, labels, projection};
use burn::module::Module;
use burn::nn::{
    EmbeddingConfig, Linear, RmsNorm, RmsNormConfig, RotaryEncoding, RotaryEncodingConfig, SwiGlu, SwiGluConfig,
};
use burn::tensor::module::attention;
use burn::tensor::ops::AttentionModuleOptions;
use burn::tensor::{Tensor, backend::Backend};

/// The query heads that share one head of keys and values.
const GROUP: usize = 2;

#[derive(Module, Debug)]
struct Block<B: Backend> {
    attention_norm: RmsNorm<B>,
    query: Linear<B>,
    key: Linear<B>,
    value: Linear<B>,
    output: Linear<B>,
    feed_norm: RmsNorm<B>,
    gate: SwiGlu<B>,
    down: Linear<B>,
}

impl<B: Backend> Block<B> {
    fn new(width: usize, device: &B::Device) -> Self {
        Self {
            attention_norm: RmsNormConfig::new(width).init(device),
            query: projection(width, width),
            key: projection(width, width / GROUP),
            value: projection(width, width / GROUP),
            output: projection(width, width),
            feed_norm: RmsNormConfig::new(width).init(device),
            gate: SwiGluConfig::new(width, 3 * width).with_bias(false).init(device),
            down: projection(3 * width, width),
        }
    }

    fn forward(&self, x: Tensor<B, 3>, rotary: &RotaryEncoding<B>) -> Tensor<B, 3> {
        let x = x.clone() + self.attend(self.attention_norm.forward(x), rotary);
        x.clone() + self.down.forward(self.gate.forward(self.feed_norm.forward(x)))
    }

    fn attend(&self, x: Tensor<B, 3>, rotary: &RotaryEncoding<B>) -> Tensor<B, 3> {
        let [batch, seq, width] = x.dims();
        let size = width / HEADS;
        let split = |x: Tensor<B, 3>, heads| x.reshape([batch, seq, heads, size]).swap_dims(1, 2);
        let share = |x: Tensor<B, 4>| x.unsqueeze_dim::<5>(2).repeat_dim(2, GROUP).reshape([batch, HEADS, seq, size]);
        let query = rotary.forward(split(self.query.forward(x.clone()), HEADS));
        let key = share(rotary.forward(split(self.key.forward(x.clone()), HEADS / GROUP)));
        let value = share(split(self.value.forward(x), HEADS / GROUP));
        let causal = AttentionModuleOptions { is_causal: true, ..Default::default() };
        let mixed = attention(query, key, value, None, None, causal);
        self.output.forward(mixed.swap_dims(1, 2).reshape([batch, seq, width]))
    }
}

pub fn task<B: Backend>(
    batch: usize,
    seq: usize,
    width: usize,
    layers: usize,
    vocab: usize,
) -> Task<B, impl Module<B>> {
    let device = &Default::default();
    let embed = EmbeddingConfig::new(vocab, width).init(device);
    let blocks: Vec<_> = (0..layers).map(|_| Block::<B>::new(width, device)).collect();
    let module = (embed, blocks, RmsNormConfig::new(width).init(device), projection(width, vocab));
    let rotary = RotaryEncodingConfig::new(seq, width / HEADS).init(device);
    let (tokens, y) = (labels(batch * seq, vocab).reshape([batch, seq]), labels(batch * seq, vocab - 1));
    Task::new((tokens, y), module, move |(embed, blocks, norm, head), (tokens, y)| {
        let x = blocks.iter().fold(embed.forward(tokens), |x, block| block.forward(x, &rotary));
        cross_entropy(head.forward(norm.forward(x)).reshape([batch * seq, vocab]), &y)
    })
}
