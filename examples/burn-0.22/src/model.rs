//! The network, and its steps for burn-train.

use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::pool::{MaxPool2d, MaxPool2dConfig};
use burn::nn::{BatchNorm, BatchNormConfig, Linear, LinearConfig};
use burn::prelude::{Device, Module, Tensor};
use burn::tensor::activation::{gelu, relu};
use burn::train::{ClassificationOutput, InferenceStep, TrainOutput, TrainStep};

use crate::data::{Batch, CLASSES, SIDE};

const CHANNELS: [usize; 2] = [8, 16];
const KERNEL: usize = 3;
const POOL: usize = 2;
const HIDDEN: usize = 128;
const WIDE: usize = 1024;

#[derive(Debug, Module)]
pub struct Classifier {
    first: Conv2d,
    second: Conv2d,
    norm: Option<BatchNorm>,
    pool: MaxPool2d,
    hidden: Linear,
    blocks: Vec<[Linear; 2]>,
    output: Linear,
}

impl Classifier {
    pub fn new(device: &Device) -> Self {
        let after_block = |side: usize| (side - KERNEL + 1) / POOL;
        let features = CHANNELS[1] * after_block(after_block(SIDE)).pow(2);
        Self {
            first: Conv2dConfig::new([1, CHANNELS[0]], [KERNEL; 2]).init(device),
            second: Conv2dConfig::new(CHANNELS, [KERNEL; 2]).init(device),
            norm: None,
            pool: MaxPool2dConfig::new([POOL; 2]).init(),
            hidden: LinearConfig::new(features, HIDDEN).init(device),
            blocks: Vec::new(),
            output: LinearConfig::new(HIDDEN, CLASSES).init(device),
        }
    }

    pub fn with_norm(self, device: &Device) -> Self {
        Self { norm: Some(BatchNormConfig::new(CHANNELS[1]).init(device)), ..self }
    }

    /// Adds residual blocks, whose activations take far more memory than all the others.
    pub fn with_blocks(self, count: usize, device: &Device) -> Self {
        let block = |_| [(HIDDEN, WIDE), (WIDE, HIDDEN)].map(|(from, to)| LinearConfig::new(from, to).init(device));
        Self { blocks: (0..count).map(block).collect(), ..self }
    }

    /// Maps images `[batch, 1, SIDE, SIDE]` to logits `[batch, CLASSES]`.
    pub fn forward(&self, images: Tensor<4>) -> Tensor<2> {
        let x = relu(self.pool.forward(self.first.forward(images)));
        let x = self.pool.forward(self.second.forward(x));
        let x = relu(self.norm.iter().fold(x, |x, norm| norm.forward(x)));
        let x = relu(self.hidden.forward(x.flatten(1, 3)));
        let x = self.blocks.iter().fold(x, |x, [up, down]| x.clone() + down.forward(gelu(up.forward(x))) * 0.1);
        self.output.forward(x)
    }

    pub fn classify(&self, Batch { images, labels }: Batch) -> ClassificationOutput {
        let logits = self.forward(images);
        let loss = CrossEntropyLossConfig::new().init(&logits.device()).forward(logits.clone(), labels.clone());
        ClassificationOutput::new(loss, logits, labels)
    }
}

impl TrainStep for Classifier {
    type Input = Batch;
    type Output = ClassificationOutput;

    fn step(&self, batch: Batch) -> TrainOutput<ClassificationOutput> {
        let output = self.classify(batch);
        TrainOutput::new(self, output.loss.backward(), output)
    }
}

impl InferenceStep for Classifier {
    type Input = Batch;
    type Output = ClassificationOutput;

    fn step(&self, batch: Batch) -> ClassificationOutput {
        self.classify(batch)
    }
}
