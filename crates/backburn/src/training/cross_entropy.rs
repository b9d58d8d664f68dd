//! A model's head and its cross-entropy as one function, which never holds all the logits.
//!
//! The logits are made for one block of classes at a time, in a checkpoint region that leaves a few numbers for each
//! row. So each block gives its own rows of the weight's gradient, where a block of rows would give a whole one.

use alloc::vec::Vec;
use core::ops::Range;

use burn_backend::{Backend, DType};
use burn_tensor::{Int, Tensor};

use super::head::{Head, converted};
use crate::checkpoint;

/// The entries of a block of logits, and of a block of the weight.
const BLOCK_ENTRIES: usize = 1 << 20;

/// With fewer classes in a block, adding up the gradients of the hidden rows would cost as much as making them.
const FEWEST_CLASSES: usize = 256;

/// The mean cross-entropy of `hidden [rows, width]` times `weight [classes, width]` transposed, for one target in each
/// row. The logits never exist as a whole; the backward pass computes them again, block by block.
///
/// The weight may be trained, frozen, tied, of another float type or quantized. The loss is in at least `f32`.
/// [`LinearCrossEntropy`] has the options.
///
/// # Panics
///
/// If the shapes do not fit, or are empty. A target that is no class is an index out of bounds for the backend.
///
/// # Example
///
/// ```
/// # type Matrix = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 2>;
/// let weight = Matrix::from([[0.0], [0.0]]).require_grad();
/// let loss = backburn::linear_cross_entropy(Matrix::from([[4.0]]), weight.clone(), [1].into());
/// assert_eq!(weight.grad(&loss.backward()).unwrap().into_data(), [[2.0f32], [-2.0]].into());
/// ```
#[track_caller]
pub fn linear_cross_entropy<B: Backend>(
    hidden: Tensor<B, 2>,
    weight: Tensor<B, 2>,
    targets: Tensor<B, 1, Int>,
) -> Tensor<B, 1> {
    LinearCrossEntropy::new().forward(hidden, weight, targets)
}

/// [`linear_cross_entropy`] with a bias, and with the options of Burn's `CrossEntropyLoss`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LinearCrossEntropy<B: Backend> {
    bias: Option<Tensor<B, 1>>,
    class_weights: Option<Tensor<B, 1>>,
    pad_tokens: Vec<usize>,
    smoothing: f64,
    block: Option<usize>,
}

/// What a block of logits leaves. Each is a column, with an entry for each row.
struct Summary<B: Backend> {
    /// The highest logit. It cancels in the loss, so it is a constant.
    shift: Tensor<B, 2>,
    /// The sum of the exponentials of the shifted logits.
    total: Tensor<B, 2>,
    /// The shifted logit of the target, for the rows whose target is in this block.
    pick: Tensor<B, 2>,
    /// For smoothing, the sum of the logits, each times the weight of its class.
    weighted: Option<Tensor<B, 2>>,
}

impl<B: Backend> LinearCrossEntropy<B> {
    /// The plain loss.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `bias [classes]` to the logits. Minus infinity rules a class out.
    pub fn with_bias(self, bias: Tensor<B, 1>) -> Self {
        Self { bias: Some(bias), ..self }
    }

    /// Weighs each class's term by `weights [classes]`. The sum is divided by that of the targets' weights.
    pub fn with_class_weights(self, weights: Tensor<B, 1>) -> Self {
        Self { class_weights: Some(weights), ..self }
    }

    /// Gives a loss of zero to the rows whose target is one of these classes. As in Burn, and unlike in PyTorch, those
    /// rows still count in the mean's divisor.
    pub fn with_pad_tokens(self, classes: impl IntoIterator<Item = usize>) -> Self {
        Self { pad_tokens: classes.into_iter().collect(), ..self }
    }

    /// Spreads this share of each target evenly over all classes.
    ///
    /// # Panics
    ///
    /// If it is not between 0 and 1.
    #[track_caller]
    pub fn with_smoothing(self, share: f64) -> Self {
        assert!((0.0..=1.0).contains(&share), "linear_cross_entropy: the smoothing is {share}. Give one from 0 to 1");
        Self { smoothing: share, ..self }
    }

    /// Makes the logits of so many classes at a time. By default, a block has about a million logits, and at least
    /// 256 classes.
    ///
    /// # Panics
    ///
    /// If it is zero.
    #[track_caller]
    pub fn with_block(self, classes: usize) -> Self {
        assert!(classes > 0, "linear_cross_entropy: a block has no class. Give it at least one");
        Self { block: Some(classes), ..self }
    }

    /// The loss, for the operands of [`linear_cross_entropy`].
    ///
    /// # Panics
    ///
    /// As that does, and if the bias or the class weights lack one entry for each class.
    #[track_caller]
    pub fn forward(&self, hidden: Tensor<B, 2>, weight: Tensor<B, 2>, targets: Tensor<B, 1, Int>) -> Tensor<B, 1> {
        self.check(hidden.dims(), weight.dims(), targets.dims());
        let ([rows, width], [classes, _]) = (hidden.dims(), weight.dims());
        let block = self.block.unwrap_or((BLOCK_ENTRIES / rows.max(width)).max(FEWEST_CLASSES)).min(classes);
        let head = Head::new(hidden, weight);
        let dtype = if head.dtype() == DType::F64 { DType::F64 } else { DType::F32 };

        // Looking the targets up also has the backend check their range, without a trip to the host.
        let ones = || Tensor::ones([classes], (&targets.device(), dtype));
        let class_weights = self.class_weights.clone().map_or_else(ones, |weights| converted(weights, dtype));
        let target_weights = class_weights.clone().select(0, targets.clone()).unsqueeze_dim::<2>(1);
        let targets = targets.unsqueeze_dim::<2>(1);
        let target_blocks = targets.clone().div_scalar(block as i64);
        let places = targets.clone() - target_blocks.clone().mul_scalar(block as i64);

        let summarise = |start: usize| {
            let own = start..classes.min(start + block);
            checkpoint(|| self.summary(converted(head.logits(own.clone()), dtype), own, &places, &class_weights))
        };
        let summaries: Vec<_> = (0..classes).step_by(block).map(summarise).collect();
        let joined = |part: fn(&Summary<B>) -> Option<&Tensor<B, 2>>| {
            Tensor::cat(summaries.iter().filter_map(part).cloned().collect(), 1)
        };

        let shifts = joined(|block| Some(&block.shift));
        let highest = shifts.clone().max_dim(1);
        let shifts = shifts - highest.clone();
        let log_total = (joined(|block| Some(&block.total)) * shifts.clone().exp()).sum_dim(1).log();
        let picks = (joined(|block| Some(&block.pick)) + shifts).gather(1, target_blocks);
        let mut losses = (log_total.clone() - picks) * target_weights.clone();
        if self.smoothing > 0.0 {
            let weighted = joined(|block| block.weighted.as_ref()).sum_dim(1);
            let of_all_classes = (log_total + highest) * class_weights.sum().unsqueeze() - weighted;
            losses = losses * (1.0 - self.smoothing) + of_all_classes * (self.smoothing / classes as f64);
        }
        for &pad in &self.pad_tokens {
            losses = losses.mask_fill(targets.clone().equal_elem(pad as i64), 0.0);
        }
        losses.sum() / target_weights.sum()
    }

    /// Of the logits of these `classes`. `places` are those of the targets within their own blocks.
    fn summary(
        &self,
        mut logits: Tensor<B, 2>,
        classes: Range<usize>,
        places: &Tensor<B, 2, Int>,
        class_weights: &Tensor<B, 1>,
    ) -> Summary<B> {
        let dtype = logits.dtype();
        let row = |all: &Tensor<B, 1>| converted(all.clone().slice(classes.clone()), dtype).unsqueeze::<2>();
        if let Some(bias) = &self.bias {
            logits = logits + row(bias);
        }
        let weighted = (self.smoothing > 0.0).then(|| (logits.clone() * row(class_weights)).sum_dim(1));
        // The shift stays finite where the bias rules out the whole block.
        let shift = logits.clone().detach().max_dim(1).clamp_min(f32::MIN);
        let shifted = logits - shift.clone();
        let pick = shifted.clone().gather(1, places.clone().clamp_max(classes.len() as i64 - 1));
        Summary { shift, total: shifted.exp().sum_dim(1), pick, weighted }
    }

    #[track_caller]
    fn check(&self, hidden: [usize; 2], weight: [usize; 2], targets: [usize; 1]) {
        let ([rows, width], [classes, _]) = (hidden, weight);
        let rules = [
            (weight[1] == width, "Give the weight as [classes, width]: transpose that of a `Linear`"),
            (targets == [rows], "Give one target for each hidden row"),
            (![rows, width, classes].contains(&0), "Give at least one row, one feature and one class"),
        ];
        for (holds, remedy) in rules {
            assert!(
                holds,
                "linear_cross_entropy: the hidden rows are {hidden:?}, the weight is {weight:?} and the targets are \
                 {targets:?}. {remedy}"
            );
        }
        for (name, vector) in [("bias", &self.bias), ("class weights", &self.class_weights)] {
            let shape = vector.as_ref().map_or([classes], Tensor::dims);
            assert!(
                shape == [classes],
                "linear_cross_entropy: the shape of the {name} is {shape:?}, and the weight is {weight:?}. Give one \
                 entry for each of the {classes} classes"
            );
        }
    }
}
