//! GPT-2, between its token embedding and its head.

use anyhow::{Result, ensure};
use burn::module::Param;
use burn::nn::attention::generate_autoregressive_mask;
use burn::nn::{Dropout, Gelu, LayerNorm, LayerNormConfig};
use burn::prelude::*;
use burn::tensor::activation::softmax;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::expect_settings;
use crate::layers::{Layout, Projection};
use crate::loader::Loader;

#[derive(Debug, Deserialize)]
pub struct Gpt2Config {
    #[serde(rename = "vocab_size")]
    pub vocabulary: usize,
    #[serde(rename = "n_positions")]
    pub positions: usize,
    #[serde(rename = "n_embd")]
    pub width: usize,
    #[serde(rename = "n_inner")]
    hidden_width: Option<usize>,
    #[serde(rename = "n_layer")]
    layers: usize,
    #[serde(rename = "n_head")]
    heads: usize,
    layer_norm_epsilon: f64,
}

impl Gpt2Config {
    pub fn parse(settings: &Value) -> Result<Self> {
        let implemented = [
            ("/activation_function", json!("gelu_new")),
            ("/tie_word_embeddings", json!(true)),
            ("/scale_attn_weights", json!(true)),
            ("/scale_attn_by_inverse_layer_idx", json!(false)),
        ];
        expect_settings(settings, &implemented)?;
        let config = Self::deserialize(settings)?;
        ensure!(config.width > 0 && config.width.is_multiple_of(config.heads), "n_head must divide n_embd");
        Ok(config)
    }

    fn hidden_width(&self) -> usize {
        self.hidden_width.unwrap_or(4 * self.width)
    }

    /// For each token, the floats that stay until the backward pass, and those that one layer works on. The first are
    /// each layer's input, and its dropout masks as bits.
    pub fn least_floats(&self, length: usize) -> [usize; 2] {
        let (width, scores) = (self.width, self.heads * length);
        [self.layers * (width + (2 * width + scores) / 32), 8 * width + 5 * self.hidden_width().max(scores)]
    }
}

#[derive(Debug, Module)]
pub struct Gpt2<B: Backend> {
    positions: Param<Tensor<B, 2>>,
    blocks: Vec<Block<B>>,
    norm: LayerNorm<B>,
}

#[derive(Debug, Module)]
struct Block<B: Backend> {
    attention_norm: LayerNorm<B>,
    /// Gives the queries, keys and values side by side.
    attention_in: Projection<B>,
    attention_out: Projection<B>,
    mlp_norm: LayerNorm<B>,
    up: Projection<B>,
    down: Projection<B>,
    heads: usize,
}

impl<B: Backend> Gpt2<B> {
    pub fn load(config: &Gpt2Config, loader: &mut Loader<B>) -> Result<Self> {
        Ok(Self {
            positions: loader.floats("wpe.weight", [config.positions, config.width])?,
            blocks: (0..config.layers).map(|layer| Block::load(config, loader, layer)).collect::<Result<_>>()?,
            norm: norm(config, loader, "ln_f")?,
        })
    }

    /// From `[sequences, length, width]` to `[tokens, width]`.
    pub fn forward(&self, embedded: Tensor<B, 3>, dropout: &Dropout) -> Tensor<B, 2> {
        let [sequences, length, _] = embedded.dims();
        let future = generate_autoregressive_mask(sequences, length, &embedded.device()).unsqueeze_dim(1);
        let x = dropout.forward((embedded + self.positions.val().narrow(0, 0, length).unsqueeze()).flatten(0, 1));
        self.norm.forward(self.blocks.iter().fold(x, |x, block| block.forward(x, future.clone(), dropout)))
    }
}

impl<B: Backend> Block<B> {
    fn load(config: &Gpt2Config, loader: &mut Loader<B>, layer: usize) -> Result<Self> {
        let (width, hidden_width, name) = (config.width, config.hidden_width(), |part| format!("h.{layer}.{part}"));
        let linear = |loader: &mut Loader<B>, part, size: [usize; 2]| -> Result<_> {
            let bias = loader.floats(&format!("{}.bias", name(part)), [size[1]])?;
            Ok(loader.projection(&name(part), size, Layout::InputsFirst)?.with_bias(bias))
        };
        let attention_in = linear(loader, "attn.c_attn", [width, 3 * width])?;
        Ok(Self {
            attention_norm: norm(config, loader, &name("ln_1"))?,
            attention_in: loader.adapted(attention_in),
            attention_out: linear(loader, "attn.c_proj", [width, width])?,
            mlp_norm: norm(config, loader, &name("ln_2"))?,
            up: linear(loader, "mlp.c_fc", [width, hidden_width])?,
            down: linear(loader, "mlp.c_proj", [hidden_width, width])?,
            heads: config.heads,
        })
    }

    /// `future` is `[sequences, 1, length, length]`, and true where a query must not see a key.
    fn forward(&self, x: Tensor<B, 2>, future: Tensor<B, 4, Bool>, dropout: &Dropout) -> Tensor<B, 2> {
        let x = x.clone() + dropout.forward(self.attend(self.attention_norm.forward(x), future, dropout));
        let hidden = Gelu::new_approximate().forward(self.up.forward(self.mlp_norm.forward(x.clone())));
        x + dropout.forward(self.down.forward(hidden))
    }

    fn attend(&self, x: Tensor<B, 2>, future: Tensor<B, 4, Bool>, dropout: &Dropout) -> Tensor<B, 2> {
        let ([tokens, width], [sequences, _, length, _]) = (x.dims(), future.dims());
        let head_width = width / self.heads;
        let [queries, keys, values] =
            self.project(x).map(|part| part.reshape([sequences, length, self.heads, head_width]).swap_dims(1, 2));
        let scores = (queries / (head_width as f64).sqrt()).matmul(keys.transpose());
        let weights = dropout.forward(softmax(scores.mask_fill(future, f32::NEG_INFINITY), 3));
        self.attention_out.forward(weights.matmul(values).swap_dims(1, 2).reshape([tokens, width]))
    }

    fn project(&self, x: Tensor<B, 2>) -> [Tensor<B, 2>; 3] {
        let ([_, width], joined) = (x.dims(), self.attention_in.forward(x));
        [0, 1, 2].map(|part| joined.clone().narrow(1, part * width, width))
    }
}

fn norm<B: Backend>(config: &Gpt2Config, loader: &mut Loader<B>, name: &str) -> Result<LayerNorm<B>> {
    let mut norm = LayerNormConfig::new(config.width).with_epsilon(config.layer_norm_epsilon).init(&Default::default());
    norm.gamma = loader.floats(&format!("{name}.weight"), [config.width])?;
    norm.beta = Some(loader.floats(&format!("{name}.bias"), [config.width])?);
    Ok(norm)
}
