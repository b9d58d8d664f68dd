//! A language model of either family, on any backend.
//!
//! Activations are `[tokens, width]` with the sequences end to end, so that each projection is one matrix product.

use anyhow::Result;
use burn::nn::{Dropout, DropoutConfig};
use burn::prelude::*;

use crate::config::{Config, Family};
use crate::corpus::Batch;
use crate::gpt2::Gpt2;
use crate::layers::Table;
use crate::llama::Llama;
use crate::loader::{Loader, Origin};

#[derive(Debug, Module)]
pub struct Model<B: Backend> {
    pub embedding: Table<B>,
    /// `None` if the embedding is the head too.
    head: Option<Table<B>>,
    body: Body<B>,
    dropout: Dropout,
    positions: usize,
    /// The tensors of the file that it is made of.
    #[module(skip)]
    pub origins: Vec<Origin>,
}

#[derive(Debug, Module)]
#[allow(clippy::large_enum_variant, reason = "there is one in the program")]
enum Body<B: Backend> {
    Gpt2(Gpt2<B>),
    Llama(Llama<B>),
}

impl<B: Backend> Model<B> {
    /// The tables come first: making one takes room beside it, of which there is most at the start.
    pub fn load(config: &Config, mut loader: Loader<B>) -> Result<Self> {
        let mut table = |name| loader.table(name, [config.vocabulary, config.width]);
        let (embedding, head, body) = match &config.family {
            Family::Gpt2(gpt2) => (table("wte")?, None, Body::Gpt2(Gpt2::load(gpt2, &mut loader)?)),
            Family::Llama(llama) => {
                let embedding = table("model.embed_tokens")?;
                let head = (!llama.is_tied).then(|| table("lm_head")).transpose()?;
                (embedding, head, Body::Llama(Llama::load(llama, &mut loader)?))
            }
        };
        let dropout = DropoutConfig::new(0.0).init();
        Ok(Self { embedding, head, body, dropout, positions: config.positions, origins: loader.into_origins() })
    }

    /// A model that was just loaded drops nothing.
    pub fn with_dropout(self, probability: f64) -> Self {
        Self { dropout: DropoutConfig::new(probability).init(), ..self }
    }

    pub fn device(&self) -> B::Device {
        self.embedding.rows.values.device()
    }

    /// The mean cross-entropy of the targets.
    ///
    /// A token's logits are 65 times as wide as its features in distilgpt2. No budget can be smaller than what one op
    /// needs, so only as many as `chunk` tokens have are made at a time.
    pub fn loss(&self, batch: Batch<B>, chunk: usize) -> Tensor<B, 1> {
        self.head().loss(self.features(batch.inputs), batch.targets.flatten(0, 1), chunk)
    }

    /// The logits of the token after `tokens`, of which the model reads as many as it has positions for.
    pub fn next_logits(&self, tokens: &[u32]) -> Tensor<B, 2> {
        let context = &tokens[tokens.len().saturating_sub(self.positions)..];
        let inputs = Tensor::<B, 1, Int>::from_data(context, &self.device()).unsqueeze();
        self.head().logits(self.features(inputs).narrow(0, context.len() - 1, 1))
    }

    fn features(&self, inputs: Tensor<B, 2, Int>) -> Tensor<B, 2> {
        let embedded = self.embedding.look_up(inputs);
        match &self.body {
            Body::Gpt2(body) => body.forward(embedded, &self.dropout),
            Body::Llama(body) => body.forward(embedded, &self.dropout),
        }
    }

    fn head(&self) -> &Table<B> {
        self.head.as_ref().unwrap_or(&self.embedding)
    }
}
