//! A model's head and its cross-entropy as one function, which never holds all the logits.

use backburn_backend::engine::Value;
use backburn_core::training::cross_entropy::{CrossEntropy, Operands};
use burn_core::backend::Dispatch;
use burn_core::tensor::{Int, Tensor};

use super::head;
use crate::tensors::tensor;

/// The mean cross-entropy of `hidden [rows, width]` times `weight [classes, width]` transposed, for one target in each
/// row. The logits never exist as a whole; the backward pass computes them again, block by block.
///
/// The weight may be trained, frozen, tied, of another float type or quantized. The loss is in at least `f32`.
/// [`LinearCrossEntropy`] has the options.
///
/// # Panics
///
/// If the shapes do not fit, or are empty. A target that is no class is an index out of bounds for the backend.
#[track_caller]
pub fn linear_cross_entropy(hidden: Tensor<2>, weight: Tensor<2>, targets: Tensor<1, Int>) -> Tensor<1> {
    LinearCrossEntropy::new().forward(hidden, weight, targets)
}

/// [`linear_cross_entropy`] with a bias, and with the options of Burn's `CrossEntropyLoss`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LinearCrossEntropy {
    bias: Option<Tensor<1>>,
    class_weights: Option<Tensor<1>>,
    options: CrossEntropy,
}

impl LinearCrossEntropy {
    /// The plain loss.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `bias [classes]` to the logits. Minus infinity rules a class out.
    pub fn with_bias(self, bias: Tensor<1>) -> Self {
        Self { bias: Some(bias), ..self }
    }

    /// Weighs each class's term by `weights [classes]`. The sum is divided by that of the targets' weights.
    pub fn with_class_weights(self, weights: Tensor<1>) -> Self {
        Self { class_weights: Some(weights), ..self }
    }

    /// Gives a loss of zero to the rows whose target is one of these classes. As in Burn, and unlike in PyTorch, those
    /// rows still count in the mean's divisor.
    pub fn with_pad_tokens(mut self, classes: impl IntoIterator<Item = usize>) -> Self {
        self.options.pad_tokens = classes.into_iter().collect();
        self
    }

    /// Spreads this share of each target evenly over all classes.
    ///
    /// # Panics
    ///
    /// If it is not between 0 and 1.
    #[track_caller]
    pub fn with_smoothing(self, share: f64) -> Self {
        Self { options: self.options.with_smoothing(share), ..self }
    }

    /// Makes the logits of so many classes at a time. By default, a block has about a million logits, and at least
    /// 256 classes.
    ///
    /// # Panics
    ///
    /// If it is zero.
    #[track_caller]
    pub fn with_block(self, classes: usize) -> Self {
        Self { options: self.options.with_block(classes), ..self }
    }

    /// The loss, for the operands of [`linear_cross_entropy`].
    ///
    /// # Panics
    ///
    /// As that does, and if the bias or the class weights lack one entry for each class.
    #[track_caller]
    pub fn forward(&self, hidden: Tensor<2>, weight: Tensor<2>, targets: Tensor<1, Int>) -> Tensor<1> {
        let vector = |vector: &Option<Tensor<1>>| vector.clone().map(Tensor::into_dispatch).map(Value::float);
        let operands = Operands {
            hidden: Value::<Dispatch>::float(hidden.dequantize().into_dispatch()),
            weight: head::weight(weight),
            targets: Value::int(targets.into_dispatch()),
            bias: vector(&self.bias),
            class_weights: vector(&self.class_weights),
        };
        tensor(self.options.loss(operands).float())
    }
}
