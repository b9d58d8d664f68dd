//! A GPT-2's sizes, as Hugging Face's `config.json` gives them.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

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
    pub layers: usize,
    #[serde(rename = "n_head")]
    pub heads: usize,
    pub layer_norm_epsilon: f64,
}

impl Gpt2Config {
    /// Refuses the variants whose weights would load, and then compute something else.
    pub fn parse(json: &str) -> Result<Self> {
        let settings: Value = serde_json::from_str(json)?;
        let implemented = [
            ("model_type", json!("gpt2")),
            ("activation_function", json!("gelu_new")),
            ("tie_word_embeddings", json!(true)),
            ("scale_attn_weights", json!(true)),
            ("scale_attn_by_inverse_layer_idx", json!(false)),
        ];
        for (name, expected) in &implemented {
            let found = settings.get(name).unwrap_or(expected);
            ensure!(found == expected, "{name} is {found}, and only {expected} is supported; give a plain GPT-2");
        }
        let config = Self::deserialize(settings)?;
        ensure!(config.width > 0 && config.width.is_multiple_of(config.heads), "n_head must divide n_embd");
        Ok(config)
    }

    pub fn hidden_width(&self) -> usize {
        self.hidden_width.unwrap_or(4 * self.width)
    }

    pub fn check_sequence_length(&self, length: usize) -> Result<()> {
        ensure!(length <= self.positions, "the model reads at most {} tokens; lower --sequence-length", self.positions);
        Ok(())
    }

    pub fn check_lora_rank(&self, rank: usize) -> Result<()> {
        ensure!(rank <= self.width, "the model's width, {}, is the highest rank there is; lower --lora", self.width);
        Ok(())
    }
}
