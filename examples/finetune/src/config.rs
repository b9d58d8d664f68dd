//! A model's family and sizes, as Hugging Face's `config.json` gives them.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use crate::gpt2::Gpt2Config;
use crate::llama::LlamaConfig;

#[derive(Debug)]
pub struct Config {
    pub family: Family,
    pub vocabulary: usize,
    pub positions: usize,
    pub width: usize,
}

#[derive(Debug)]
pub enum Family {
    Gpt2(Gpt2Config),
    Llama(LlamaConfig),
}

impl Config {
    pub fn parse(json: &str) -> Result<Self> {
        let settings: Value = serde_json::from_str(json)?;
        let family = match settings["model_type"].as_str() {
            None | Some("gpt2") => Family::Gpt2(Gpt2Config::parse(&settings)?),
            Some("llama") => Family::Llama(LlamaConfig::parse(&settings)?),
            Some(other) => bail!("model_type is {other:?}, and only \"gpt2\" and \"llama\" are supported"),
        };
        let (Family::Gpt2(Gpt2Config { vocabulary, positions, width, .. })
        | Family::Llama(LlamaConfig { vocabulary, positions, width, .. })) = family;
        Ok(Self { family, vocabulary, positions, width })
    }

    /// The rate that the family is pretrained with.
    pub fn dropout(&self) -> f64 {
        match self.family {
            Family::Gpt2(_) => 0.1,
            Family::Llama(_) => 0.0,
        }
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

/// Refuses the variants whose weights would load, and then compute something else. Each setting is a JSON pointer.
pub fn expect_settings(settings: &Value, implemented: &[(&str, Value)]) -> Result<()> {
    for (pointer, expected) in implemented {
        let (name, found) = (&pointer[1..], settings.pointer(pointer).unwrap_or(expected));
        ensure!(found == expected, "{name} is {found}, and only {expected} is supported; give a plain GPT-2 or Llama");
    }
    Ok(())
}
