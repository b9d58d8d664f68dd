//! A small causal transformer, and the program of its training step.

use backburn::program::Tracer;
use backburn::{Autodiff, Error, Program, Trace, checkpoint};
use burn::nn::attention::generate_autoregressive_mask;
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::transformer::{TransformerEncoder, TransformerEncoderConfig, TransformerEncoderInput};
use burn::nn::{Embedding, EmbeddingConfig, Linear, LinearConfig};
use burn::prelude::{Backend, Int, Module, Tensor};
use burn_flex::Flex;

const VOCABULARY: usize = 256;
const WIDTH: usize = 64;
const HEADS: usize = 4;
const CONTEXT: usize = 32;

#[derive(Debug, Module)]
struct Transformer<B: Backend> {
    embedding: Embedding<B>,
    blocks: Vec<TransformerEncoder<B>>,
    head: Linear<B>,
}

impl<B: Backend> Transformer<B> {
    fn new(blocks: usize, device: &B::Device) -> Self {
        let block = TransformerEncoderConfig::new(WIDTH, 4 * WIDTH, HEADS, 1).with_norm_first(true);
        Self {
            embedding: EmbeddingConfig::new(VOCABULARY, WIDTH).init(device),
            blocks: (0..blocks).map(|_| block.init(device)).collect(),
            head: LinearConfig::new(WIDTH, VOCABULARY).init(device),
        }
    }

    /// Every other block is a region, so the pictures show both saving and recomputing.
    fn loss(&self, tokens: Tensor<B, 2, Int>, targets: Tensor<B, 2, Int>) -> Tensor<B, 1> {
        let ([batch, context], device) = (tokens.dims(), tokens.device());
        let future = generate_autoregressive_mask(batch, context, &device);
        let x = self.blocks.iter().enumerate().fold(self.embedding.forward(tokens), |x, (number, block)| {
            let forward = || block.forward(TransformerEncoderInput::new(x).mask_attn(future.clone()));
            if number % 2 == 0 { checkpoint(forward) } else { forward() }
        });
        CrossEntropyLossConfig::new().init(&device).forward(self.head.forward(x).flatten(0, 1), targets.flatten(0, 1))
    }
}

/// The loss and its gradients. No tensor is allocated, however large the batch.
pub fn step(blocks: usize, batch: usize) -> Result<Program, Error> {
    let device = Default::default();
    Tracer::<Autodiff<Trace<Flex>>>::capture(&device, |tracer| {
        let [tokens, targets] = ["tokens", "targets"].map(|name| tracer.placeholder(name, [batch, CONTEXT]));
        let model = tracer.module("model", Transformer::new(blocks, &device));
        let loss = model.loss(tokens, targets);
        tracer.output("loss", loss.clone());
        tracer.gradients("model", &model, &loss.backward());
    })
}
