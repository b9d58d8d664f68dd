//! The network, with the steps that burn-train calls.

use backburn_examples::fashion::{Batch, Classifier, Split};
use burn::nn::PaddingConfig2d;
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::loss::CrossEntropyLossConfig;
use burn::prelude::{Backend, ElementConversion, Module, Tensor};
use burn::tensor::activation::relu;
use burn::tensor::backend::AutodiffBackend;
use burn_train::{ClassificationOutput, InferenceStep, TrainOutput, TrainStep};

pub const BATCH_SIZE: usize = 32;

const BLOCKS: usize = 6;
const CHANNELS: usize = 4;

/// The classifier behind residual blocks, whose activations are what a budget can drop.
#[derive(Debug, Module)]
pub struct Model<B: Backend> {
    blocks: Vec<[Conv2d<B>; 2]>,
    classifier: Classifier<B>,
}

impl<B: Backend> Model<B> {
    pub fn new(device: &B::Device) -> Self {
        let conv = |channels| Conv2dConfig::new(channels, [3, 3]).with_padding(PaddingConfig2d::Same).init(device);
        let blocks = (0..BLOCKS).map(|_| [[1, CHANNELS], [CHANNELS, 1]].map(conv)).collect();
        Self { blocks, classifier: Classifier::new(device) }
    }

    pub fn classify(&self, Batch { images, labels }: Batch<B>) -> ClassificationOutput<B> {
        let block =
            |x: Tensor<B, 4>, [widen, narrow]: &[Conv2d<B>; 2]| narrow.forward(relu(widen.forward(x.clone()))) + x;
        let logits = self.classifier.forward(self.blocks.iter().fold(images, block));
        let loss = CrossEntropyLossConfig::new().init(&logits.device()).forward(logits.clone(), labels.clone());
        ClassificationOutput::new(loss, logits, labels)
    }

    /// The share of the images whose likeliest class is their label.
    pub fn accuracy(&self, split: &Split) -> f64 {
        let all: Vec<usize> = (0..split.len()).collect();
        let correct_in = |indices| {
            let ClassificationOutput { output, targets, .. } = self.classify(split.batch(indices, &Default::default()));
            output.argmax(1).squeeze_dim(1).equal(targets).int().sum().into_scalar().elem::<f64>()
        };
        all.chunks(BATCH_SIZE).map(correct_in).sum::<f64>() / split.len() as f64
    }
}

impl<B: AutodiffBackend> TrainStep for Model<B> {
    type Input = Batch<B>;
    type Output = ClassificationOutput<B>;

    fn step(&self, batch: Batch<B>) -> TrainOutput<Self::Output> {
        let output = self.classify(batch);
        TrainOutput::new(self, output.loss.backward(), output)
    }
}

impl<B: Backend> InferenceStep for Model<B> {
    type Input = Batch<B>;
    type Output = ClassificationOutput<B>;

    fn step(&self, batch: Batch<B>) -> Self::Output {
        self.classify(batch)
    }
}
