//! A Llama, between its token embedding and its head.

use anyhow::{Result, ensure};
use burn::nn::{Dropout, RmsNorm};
use burn::prelude::*;
use burn::tensor::activation::silu;
use burn::tensor::module::attention;
use burn::tensor::ops::AttentionModuleOptions;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::expect_settings;
use crate::layers::{Layout, Projection};
use crate::loader::Loader;

#[derive(Debug, Deserialize)]
pub struct LlamaConfig {
    #[serde(rename = "vocab_size")]
    pub vocabulary: usize,
    #[serde(rename = "max_position_embeddings")]
    pub positions: usize,
    #[serde(rename = "hidden_size")]
    pub width: usize,
    #[serde(rename = "tie_word_embeddings", default)]
    pub is_tied: bool,
    #[serde(rename = "intermediate_size")]
    hidden_width: usize,
    #[serde(rename = "num_hidden_layers")]
    layers: usize,
    #[serde(rename = "num_attention_heads")]
    heads: usize,
    #[serde(rename = "num_key_value_heads")]
    key_heads: Option<usize>,
    #[serde(rename = "head_dim")]
    head_width: Option<usize>,
    rms_norm_eps: f64,
    rope_theta: Option<f64>,
}

impl LlamaConfig {
    pub fn parse(settings: &Value) -> Result<Self> {
        let implemented = [
            ("/hidden_act", json!("silu")),
            ("/attention_bias", json!(false)),
            ("/mlp_bias", json!(false)),
            ("/rope_scaling", Value::Null),
            ("/rope_parameters/rope_type", json!("default")),
        ];
        expect_settings(settings, &implemented)?;
        let mut config = Self::deserialize(settings)?;
        // That is where version 5 of `transformers` writes it.
        config.rope_theta = settings["rope_parameters"]["rope_theta"].as_f64().or(config.rope_theta);
        ensure!(
            config.heads > 0 && config.heads.is_multiple_of(config.key_heads()),
            "num_key_value_heads must divide num_attention_heads"
        );
        ensure!(config.head_width() > 0 && config.head_width().is_multiple_of(2), "a head must have an even width");
        Ok(config)
    }

    fn key_heads(&self) -> usize {
        self.key_heads.unwrap_or(self.heads)
    }

    fn head_width(&self) -> usize {
        self.head_width.unwrap_or(self.width / self.heads)
    }

    /// For each token, the floats that stay until the backward pass, and those that one layer works on. The first are
    /// each layer's input, and its dropout masks as bits.
    pub fn least_floats(&self) -> [usize; 2] {
        let (width, queries) = (self.width, self.heads * self.head_width());
        [self.layers * (width + 2 * width / 32), 8 * width.max(queries) + 5 * self.hidden_width]
    }
}

#[derive(Debug, Module)]
pub struct Llama<B: Backend> {
    blocks: Vec<Block<B>>,
    norm: RmsNorm<B>,
    head_width: usize,
    rope_theta: f64,
}

#[derive(Debug, Module)]
struct Block<B: Backend> {
    attention_norm: RmsNorm<B>,
    query: Projection<B>,
    key: Projection<B>,
    value: Projection<B>,
    attention_out: Projection<B>,
    mlp_norm: RmsNorm<B>,
    gate: Projection<B>,
    up: Projection<B>,
    down: Projection<B>,
    /// The query heads that share a head of keys and values.
    group: usize,
}

impl<B: Backend> Llama<B> {
    pub fn load(config: &LlamaConfig, loader: &mut Loader<B>) -> Result<Self> {
        Ok(Self {
            blocks: (0..config.layers).map(|layer| Block::load(config, loader, layer)).collect::<Result<_>>()?,
            norm: norm(config, loader, "model.norm")?,
            head_width: config.head_width(),
            rope_theta: config.rope_theta.unwrap_or(10_000.0),
        })
    }

    /// From `[sequences, length, width]` to `[tokens, width]`.
    pub fn forward(&self, embedded: Tensor<B, 3>, dropout: &Dropout) -> Tensor<B, 2> {
        let rotary = Rotary::new(embedded.dims()[1], self.head_width, self.rope_theta, &embedded.device());
        let x = self.blocks.iter().fold(embedded.flatten(0, 1), |x, block| block.forward(x, &rotary, dropout));
        self.norm.forward(x)
    }
}

impl<B: Backend> Block<B> {
    fn load(config: &LlamaConfig, loader: &mut Loader<B>, layer: usize) -> Result<Self> {
        let LlamaConfig { width, hidden_width, heads, .. } = *config;
        let [queries, keys] = [heads, config.key_heads()].map(|heads| heads * config.head_width());
        let name = |part| format!("model.layers.{layer}.{part}");
        let linear = |loader: &mut Loader<B>, part, size| loader.projection(&name(part), size, Layout::OutputsFirst);
        let mut adapted = |part, size| linear(loader, part, size).map(|projection| loader.adapted(projection));
        Ok(Self {
            query: adapted("self_attn.q_proj", [width, queries])?,
            key: adapted("self_attn.k_proj", [width, keys])?,
            value: adapted("self_attn.v_proj", [width, keys])?,
            attention_out: linear(loader, "self_attn.o_proj", [queries, width])?,
            gate: linear(loader, "mlp.gate_proj", [width, hidden_width])?,
            up: linear(loader, "mlp.up_proj", [width, hidden_width])?,
            down: linear(loader, "mlp.down_proj", [hidden_width, width])?,
            attention_norm: norm(config, loader, &name("input_layernorm"))?,
            mlp_norm: norm(config, loader, &name("post_attention_layernorm"))?,
            group: heads / config.key_heads(),
        })
    }

    fn forward(&self, x: Tensor<B, 2>, rotary: &Rotary<B>, dropout: &Dropout) -> Tensor<B, 2> {
        let x = x.clone() + dropout.forward(self.attend(self.attention_norm.forward(x), rotary));
        x.clone() + dropout.forward(self.mlp(self.mlp_norm.forward(x)))
    }

    fn attend(&self, x: Tensor<B, 2>, rotary: &Rotary<B>) -> Tensor<B, 2> {
        let ([tokens, _], [_, length, _, head_width]) = (x.dims(), rotary.cos.dims());
        let by_head =
            |part: Tensor<B, 2>| part.reshape([(tokens / length) as i64, length as i64, -1, head_width as i64]);
        let shared = |part: Tensor<B, 4>| part.unsqueeze_dim::<5>(3).repeat_dim(3, self.group).flatten::<4>(2, 3);
        let queries = rotary.turn(by_head(self.query.forward(x.clone())));
        let keys = shared(rotary.turn(by_head(self.key.forward(x.clone()))));
        let values = shared(by_head(self.value.forward(x)));
        let [queries, keys, values] = [queries, keys, values].map(|part| part.swap_dims(1, 2));
        let causal = AttentionModuleOptions { is_causal: true, ..Default::default() };
        let mixed = attention(queries, keys, values, None, None, causal);
        self.attention_out.forward(mixed.swap_dims(1, 2).reshape([tokens as i64, -1]))
    }

    fn mlp(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {
        self.down.forward(silu(self.gate.forward(x.clone())) * self.up.forward(x))
    }
}

/// Turns pairs of a head's features by angles that grow with the position. A pair is a feature of the first half and
/// its counterpart in the second, where Burn's `RotaryEncoding` pairs neighbours.
struct Rotary<B: Backend> {
    /// `[1, length, 1, head_width]`, as is `sin`, whose first half is negated.
    cos: Tensor<B, 4>,
    sin: Tensor<B, 4>,
}

impl<B: Backend> Rotary<B> {
    fn new(length: usize, head_width: usize, theta: f64, device: &B::Device) -> Self {
        let half = head_width / 2;
        let table = |f: fn(f64) -> f64| {
            let entry = |place: usize| {
                let (position, feature) = (place / head_width, place % head_width);
                let angle = position as f64 / theta.powf((feature % half) as f64 / half as f64);
                f(if feature < half { -angle } else { angle })
            };
            let entries = (0..length * head_width).map(entry).collect();
            Tensor::from_data(TensorData::new(entries, [1, length, 1, head_width]), device)
        };
        Self { cos: table(f64::cos), sin: table(f64::sin) }
    }

    /// `x` is `[sequences, length, heads, head_width]`.
    fn turn(&self, x: Tensor<B, 4>) -> Tensor<B, 4> {
        let counterparts = Tensor::cat(x.clone().chunk(2, 3).into_iter().rev().collect(), 3);
        x * self.cos.clone() + counterparts * self.sin.clone()
    }
}

fn norm<B: Backend>(config: &LlamaConfig, loader: &mut Loader<B>, name: &str) -> Result<RmsNorm<B>> {
    Ok(RmsNorm { gamma: loader.floats(&format!("{name}.weight"), [config.width])?, epsilon: config.rms_norm_eps })
}
