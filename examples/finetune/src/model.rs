//! GPT-2, on any backend. Fields that hold weights have the names of the published tensors.
//!
//! Activations are `[tokens, width]` with the sequences end to end, so that each projection is one matrix product.

use burn::nn::attention::generate_autoregressive_mask;
use burn::nn::{Dropout, DropoutConfig, Embedding, EmbeddingConfig, Gelu, Initializer};
use burn::nn::{LayerNorm, LayerNormConfig, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation::{log_softmax, softmax};

use crate::config::Gpt2Config;
use crate::corpus::Batch;
use crate::lora::Adapter;

const INITIALIZER: Initializer = Initializer::Normal { mean: 0.0, std: 0.02 };

#[derive(Debug, Module)]
pub struct Gpt2<B: Backend> {
    /// The token embedding, which is also the output head.
    pub wte: Embedding<B>,
    /// The position embedding.
    wpe: Embedding<B>,
    pub h: Vec<Block<B>>,
    ln_f: LayerNorm<B>,
    dropout: Dropout,
}

#[derive(Debug, Module)]
pub struct Block<B: Backend> {
    ln_1: LayerNorm<B>,
    attn: Attention<B>,
    ln_2: LayerNorm<B>,
    mlp: Mlp<B>,
    dropout: Dropout,
}

#[derive(Debug, Module)]
struct Attention<B: Backend> {
    /// Gives the queries, keys and values side by side.
    c_attn: Linear<B>,
    /// A correction to `c_attn`.
    adapter: Option<Adapter<B>>,
    c_proj: Linear<B>,
    dropout: Dropout,
    heads: usize,
}

#[derive(Debug, Module)]
struct Mlp<B: Backend> {
    c_fc: Linear<B>,
    gelu: Gelu,
    c_proj: Linear<B>,
}

impl<B: Backend> Gpt2<B> {
    /// With random weights, which Burn draws only if nothing is loaded in their place.
    pub fn new(config: &Gpt2Config, dropout: f64, device: &B::Device) -> Self {
        let (width, hidden_width) = (config.width, config.hidden_width());
        let embedding = |rows| EmbeddingConfig::new(rows, width).with_initializer(INITIALIZER).init(device);
        let linear = |inputs, outputs| LinearConfig::new(inputs, outputs).with_initializer(INITIALIZER).init(device);
        let norm = || LayerNormConfig::new(width).with_epsilon(config.layer_norm_epsilon).init(device);
        let dropout = DropoutConfig::new(dropout).init();
        let block = |_| Block {
            ln_1: norm(),
            attn: Attention {
                c_attn: linear(width, 3 * width),
                adapter: None,
                c_proj: linear(width, width),
                dropout: dropout.clone(),
                heads: config.heads,
            },
            ln_2: norm(),
            mlp: Mlp {
                c_fc: linear(width, hidden_width),
                gelu: Gelu::new_approximate(),
                c_proj: linear(hidden_width, width),
            },
            dropout: dropout.clone(),
        };
        Self {
            wte: embedding(config.vocabulary),
            wpe: embedding(config.positions),
            h: (0..config.layers).map(block).collect(),
            ln_f: norm(),
            dropout,
        }
    }

    /// Freezes every weight, and adds a trainable adapter to each attention layer.
    pub fn with_adapters(self, rank: usize) -> Self {
        let mut model = self.no_grad();
        for Block { attn, .. } in &mut model.h {
            attn.adapter = Some(Adapter::beside(&attn.c_attn, rank));
        }
        model
    }

    /// The same function as a plain GPT-2.
    pub fn merge_adapters(mut self) -> Self {
        for Block { attn, .. } in &mut self.h {
            if let Some(adapter) = attn.adapter.take() {
                attn.c_attn = adapter.merge_into(attn.c_attn.clone());
            }
        }
        self
    }

    pub fn device(&self) -> B::Device {
        self.wte.weight.device()
    }

    /// The mean cross-entropy of the targets.
    ///
    /// A token's logits are 65 times as wide as its features in distilgpt2. No budget can be smaller than what one op
    /// needs, so they are made for `chunk` tokens at a time.
    pub fn loss(&self, batch: Batch<B>, chunk: usize) -> Tensor<B, 1> {
        let count = batch.targets.shape().num_elements();
        let chunk = chunk.min(count);
        let features = self.features(batch.inputs).split(chunk, 0);
        let targets = batch.targets.reshape([count, 1]).split(chunk, 0);
        let log_likelihoods = std::iter::zip(features, targets)
            .map(|(features, targets)| log_softmax(self.logits(features), 1).gather(1, targets))
            .collect();
        -Tensor::cat(log_likelihoods, 0).mean()
    }

    /// The logits of the token after `tokens`, of which the model reads as many as it has positions for.
    pub fn next_logits(&self, tokens: &[u32]) -> Tensor<B, 2> {
        let [positions, _] = self.wpe.weight.dims();
        let context = &tokens[tokens.len().saturating_sub(positions)..];
        let inputs = Tensor::<B, 1, Int>::from_data(context, &self.device()).unsqueeze();
        self.logits(self.features(inputs).narrow(0, context.len() - 1, 1))
    }

    fn features(&self, inputs: Tensor<B, 2, Int>) -> Tensor<B, 2> {
        let ([sequences, length], device) = (inputs.dims(), inputs.device());
        let positions = Tensor::arange(0..length as i64, &device).unsqueeze();
        let future = generate_autoregressive_mask(sequences, length, &device).unsqueeze_dim(1);
        let embedded = self.dropout.forward((self.wte.forward(inputs) + self.wpe.forward(positions)).flatten(0, 1));
        self.ln_f.forward(self.h.iter().fold(embedded, |x, block| block.forward(x, future.clone())))
    }

    fn logits(&self, features: Tensor<B, 2>) -> Tensor<B, 2> {
        features.matmul(self.wte.weight.val().transpose())
    }
}

impl<B: Backend> Block<B> {
    fn forward(&self, x: Tensor<B, 2>, future: Tensor<B, 4, Bool>) -> Tensor<B, 2> {
        let x = x.clone() + self.dropout.forward(self.attn.forward(self.ln_1.forward(x), future));
        x.clone() + self.dropout.forward(self.mlp.forward(self.ln_2.forward(x)))
    }
}

impl<B: Backend> Attention<B> {
    /// `future` is `[sequences, 1, length, length]`, and true where a query must not see a key.
    fn forward(&self, x: Tensor<B, 2>, future: Tensor<B, 4, Bool>) -> Tensor<B, 2> {
        let ([tokens, width], [sequences, _, length, _]) = (x.dims(), future.dims());
        let head_width = width / self.heads;
        let [queries, keys, values] =
            self.project(x).map(|part| part.reshape([sequences, length, self.heads, head_width]).swap_dims(1, 2));
        let scores = (queries / (head_width as f64).sqrt()).matmul(keys.transpose());
        let weights = self.dropout.forward(softmax(scores.mask_fill(future, f32::NEG_INFINITY), 3));
        self.c_proj.forward(weights.matmul(values).swap_dims(1, 2).reshape([tokens, width]))
    }

    fn project(&self, x: Tensor<B, 2>) -> [Tensor<B, 2>; 3] {
        let [_, width] = x.dims();
        let joined = match &self.adapter {
            Some(adapter) => self.c_attn.forward(x.clone()) + adapter.forward(x),
            None => self.c_attn.forward(x),
        };
        [0, 1, 2].map(|part| joined.clone().narrow(1, part * width, width))
    }
}

impl<B: Backend> Mlp<B> {
    fn forward(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {
        self.c_proj.forward(self.gelu.forward(self.c_fc.forward(x)))
    }
}
