//! The layers that hold a model's large matrices, in `f32`, `bf16` or 8-bit integers.
//!
//! Activations are `f32`, and no matrix is ever converted to that as a whole. Burn's `Linear` and `Embedding` would do
//! so with a quantized one.

use backburn::LinearCrossEntropy;
use burn::module::{Param, ParamId};
use burn::prelude::*;
use burn::tensor::DType;

use crate::lora::Adapter;

/// The order of a projection's axes in the file, which it keeps in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    InputsFirst,
    OutputsFirst,
}

#[derive(Debug, Module)]
pub struct Matrix<B: Backend> {
    pub values: Param<Tensor<B, 2>>,
    /// For integers, a factor for each output of a projection or each feature of a table. With one for the whole
    /// matrix, its few large entries would leave the others too few digits.
    pub scales: Option<Param<Tensor<B, 1>>>,
}

impl<B: Backend> Matrix<B> {
    /// `x` as the other operand of a product with the values.
    fn operand(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {
        if self.values.dtype() == DType::BF16 { x.cast(DType::BF16) } else { x }
    }

    /// Each row of `x` in `f32`, times the scales.
    fn scaled(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {
        let x = if x.dtype() == DType::BF16 { x.cast(DType::F32) } else { x.dequantize() };
        self.scales.iter().fold(x, |x, scales| x * scales.val().unsqueeze())
    }
}

/// A linear layer on `[tokens, inputs]`.
#[derive(Debug, Module)]
pub struct Projection<B: Backend> {
    weight: Matrix<B>,
    bias: Option<Param<Tensor<B, 1>>>,
    adapter: Option<Adapter<B>>,
    #[module(skip)]
    layout: Layout,
}

impl<B: Backend> Projection<B> {
    pub fn new(weight: Matrix<B>, layout: Layout) -> Self {
        Self { weight, bias: None, adapter: None, layout }
    }

    pub fn with_bias(self, bias: Param<Tensor<B, 1>>) -> Self {
        Self { bias: Some(bias), ..self }
    }

    pub fn with_adapter(self, adapter: Adapter<B>) -> Self {
        Self { adapter: Some(adapter), ..self }
    }

    pub fn id(&self) -> ParamId {
        self.weight.values.id
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// `[inputs, outputs]`, without the scales.
    pub fn values(&self) -> Tensor<B, 2> {
        match self.layout {
            Layout::InputsFirst => self.weight.values.val(),
            Layout::OutputsFirst => self.weight.values.val().transpose(),
        }
    }

    pub fn forward(&self, x: Tensor<B, 2>) -> Tensor<B, 2> {
        let correction = self.adapter.as_ref().map(|adapter| adapter.forward(x.clone()));
        let product = self.weight.scaled(self.weight.operand(x).matmul(self.values()));
        let bias = self.bias.as_ref().map(|bias| bias.val().unsqueeze());
        bias.into_iter().chain(correction).fold(product, Tensor::add)
    }
}

/// A row of features for each token of the vocabulary: an embedding, a head, or both.
#[derive(Debug, Module)]
pub struct Table<B: Backend> {
    pub rows: Matrix<B>,
}

impl<B: Backend> Table<B> {
    /// From `[sequences, length]` to `[sequences, length, width]`.
    pub fn look_up(&self, tokens: Tensor<B, 2, Int>) -> Tensor<B, 3> {
        let ([sequences, length], [_, width]) = (tokens.dims(), self.rows.values.dims());
        self.rows.scaled(self.rows.values.val().select(0, tokens.flatten(0, 1))).reshape([sequences, length, width])
    }

    pub fn logits(&self, features: Tensor<B, 2>) -> Tensor<B, 2> {
        self.hidden(features).matmul(self.rows.values.val().transpose())
    }

    /// The mean cross-entropy, with at most as many logits at a time as `chunk` tokens have.
    pub fn loss(&self, features: Tensor<B, 2>, targets: Tensor<B, 1, Int>, chunk: usize) -> Tensor<B, 1> {
        let ([tokens], [vocabulary, width]) = (targets.dims(), self.rows.values.dims());
        // With few tokens, a block of the table's gradient would be larger than its logits.
        let block = (chunk.min(tokens) * vocabulary).div_ceil(tokens.max(width));
        LinearCrossEntropy::new().with_block(block).forward(self.hidden(features), self.rows.values.val(), targets)
    }

    fn hidden(&self, features: Tensor<B, 2>) -> Tensor<B, 2> {
        self.rows.operand(self.rows.scaled(features))
    }
}
