//! A model's head and its cross-entropy as one function, which never holds all the logits.
//!
//! The logits are made for one block of classes at a time, in a checkpoint region that leaves a few numbers for each
//! row. So each block gives its own rows of the weight's gradient, where a block of rows would give a whole one.
//!
//! It runs on the backend of the model, so that one with autodiff records it like any other layer.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;

use crate::lower::{Concrete, Kernels};
use crate::memory::checkpoint;
use crate::meta::{DType, Shape};
use crate::ops::machine::{Signature, Val};
use crate::ops::*;

/// The entries of a block of logits, and of a block of the weight.
const BLOCK_ENTRIES: usize = 1 << 20;

/// With fewer classes in a block, adding up the gradients of the hidden rows would cost as much as making them.
const FEWEST_CLASSES: usize = 256;

/// The options that are no tensors.
#[derive(Clone, Debug, Default)]
pub struct CrossEntropy {
    /// The targets whose rows have a loss of zero.
    pub pad_tokens: Vec<usize>,
    smoothing: f64,
    block: Option<usize>,
}

/// The tensors of one loss.
pub struct Operands<K: Kernels> {
    /// Floats, `[rows, width]`.
    pub hidden: Concrete<K>,
    /// `[classes, width]`.
    pub weight: Weight<K>,
    /// `[rows]`.
    pub targets: Concrete<K>,
    /// `[classes]`.
    pub bias: Option<Concrete<K>>,
    /// `[classes]`.
    pub class_weights: Option<Concrete<K>>,
}

/// From the hidden rows to their logits for some classes.
pub type Logits<K> = Box<dyn Fn(Concrete<K>, Range<usize>) -> Concrete<K>>;

/// A weight, which is never converted as a whole.
pub enum Weight<K: Kernels> {
    /// Floats of any type.
    Floats(Concrete<K>),
    /// One of this shape, in a format that only the adapter knows.
    Quantized(Shape, Logits<K>),
}

/// What a block of logits leaves. Each is a column, with an entry for each row.
struct Summary<K: Kernels> {
    /// The highest logit. It cancels in the loss, so it is a constant.
    shift: Concrete<K>,
    /// The sum of the exponentials of the shifted logits.
    total: Concrete<K>,
    /// The shifted logit of the target, for the rows whose target is in this block.
    pick: Concrete<K>,
    /// For smoothing, the sum of the logits, each times the weight of its class.
    weighted: Option<Concrete<K>>,
}

impl CrossEntropy {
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

    /// Makes the logits of so many classes at a time.
    ///
    /// # Panics
    ///
    /// If it is zero.
    #[track_caller]
    pub fn with_block(self, classes: usize) -> Self {
        assert!(classes > 0, "linear_cross_entropy: a block has no class. Give it at least one");
        Self { block: Some(classes), ..self }
    }

    /// The mean loss, in at least single precision.
    ///
    /// # Panics
    ///
    /// If the shapes do not fit, or are empty.
    #[track_caller]
    pub fn loss<K: Kernels>(&self, operands: Operands<K>) -> Concrete<K> {
        let [rows, width, classes] = operands.check();
        let Operands { hidden, weight, targets, bias, class_weights } = operands;
        let block = self.block.unwrap_or((BLOCK_ENTRIES / rows.max(width)).max(FEWEST_CLASSES)).min(classes);
        let hidden = hidden.clone().cast(weight.product_dtype(hidden.dtype()));
        let dtype = if hidden.dtype() == DType::F64 { DType::F64 } else { DType::F32 };

        // Looking the targets up also has the backend check their range, without a trip to the host.
        let ones = || Full { meta: hidden.meta().reshaped([classes]).retyped(dtype), value: 1.0 }.of([hidden.clone()]);
        let class_weights = class_weights.map_or_else(ones, |weights| weights.cast(dtype));
        let target_weights = class_weights.clone().select(0, targets.clone()).reshape([rows, 1]);
        let targets = targets.reshape([rows, 1]);
        let whole = |number: usize| targets.full([1, 1], number as f64);
        let target_blocks = targets.clone() / whole(block);
        let places = targets.clone() - target_blocks.clone() * whole(block);

        let summarise = |start: usize| {
            let (own, count) = (start..classes.min(start + block), block.min(classes - start));
            let row = |all: &Concrete<K>| all.clone().narrow(0, start, count).cast(dtype).reshape([1, count]);
            // The last block may lack the places of targets in other blocks, for which any logit will do.
            let places = if count < block { Remainder.of([places.clone(), whole(count)]) } else { places.clone() };
            checkpoint(|| {
                let logits =
                    bias.iter().fold(weight.logits(&hidden, own).cast(dtype), |logits, bias| logits + row(bias));
                Summary::of(logits, places, (self.smoothing > 0.0).then(|| row(&class_weights)))
            })
        };
        let summaries: Vec<_> = (0..classes).step_by(block).map(summarise).collect();
        let joined = |part: fn(&Summary<K>) -> Option<&Concrete<K>>| {
            Val::cat(summaries.iter().filter_map(part).cloned().collect(), 1)
        };

        let shifts = joined(|block| Some(&block.shift));
        let highest = shifts.clone().max_dim(1);
        let shifts = shifts - highest.clone();
        let log_total = (joined(|block| Some(&block.total)) * shifts.clone().exp()).sum_dim(1).log();
        let picks = (joined(|block| Some(&block.pick)) + shifts).gather(1, target_blocks);
        let mut losses = (log_total.clone() - picks) * target_weights.clone();
        if self.smoothing > 0.0 {
            let weighted = joined(|block| block.weighted.as_ref()).sum_dim(1);
            let of_all_classes = (log_total + highest) * Sum.of([class_weights]).reshape([1, 1]) - weighted;
            losses = losses * (1.0 - self.smoothing) + of_all_classes * (self.smoothing / classes as f64);
        }
        for &pad in self.pad_tokens.iter().filter(|&&pad| pad < classes) {
            losses = losses.zero_where(Relate(Relation::Equal).of([targets.clone(), whole(pad)]));
        }
        Sum.of([losses]) / Sum.of([target_weights])
    }
}

impl<K: Kernels> Summary<K> {
    /// `places` are those of the targets within their own blocks.
    fn of(logits: Concrete<K>, places: Concrete<K>, class_weights: Option<Concrete<K>>) -> Self {
        let weighted = class_weights.map(|weights| (logits.clone() * weights).sum_dim(1));
        // The shift stays finite where the bias rules out the whole block.
        let shift = StopGradient.of([logits.clone()]).max_dim(1).clamp_min(f32::MIN.into());
        let shifted = logits - shift.clone();
        let pick = shifted.clone().gather(1, places);
        Self { shift, total: shifted.exp().sum_dim(1), pick, weighted }
    }
}

impl<K: Kernels> Weight<K> {
    /// The type that the product with hidden rows of the type `hidden` runs in.
    fn product_dtype(&self, hidden: DType) -> DType {
        match self {
            Self::Floats(weight) if weight.dtype() == DType::F64 || hidden == DType::F64 => DType::F64,
            Self::Floats(weight) if weight.dtype() != hidden => DType::F32,
            _ => hidden,
        }
    }

    fn logits(&self, hidden: &Concrete<K>, classes: Range<usize>) -> Concrete<K> {
        match self {
            Self::Floats(weight) => {
                let block = weight.clone().narrow(0, classes.start, classes.len());
                hidden.clone().matmul(block.cast(hidden.dtype()).transposed())
            }
            Self::Quantized(_, logits) => logits(hidden.clone(), classes),
        }
    }
}

impl<K: Kernels> Operands<K> {
    /// The numbers of rows, features and classes.
    #[track_caller]
    fn check(&self) -> [usize; 3] {
        let (hidden, targets) = (self.hidden.shape(), self.targets.shape());
        let weight = match &self.weight {
            Weight::Floats(weight) => weight.shape(),
            Weight::Quantized(shape, _) => shape.clone(),
        };
        let sizes @ [rows, width, classes] = [hidden[0], hidden[1], weight[0]];
        let rules = [
            (weight[1] == width, "Give the weight as [classes, width]: transpose that of a `Linear`"),
            (targets[0] == rows, "Give one target for each hidden row"),
            (!sizes.contains(&0), "Give at least one row, one feature and one class"),
        ];
        for (holds, remedy) in rules {
            assert!(
                holds,
                "linear_cross_entropy: the hidden rows are {hidden:?}, the weight is {weight:?} and the targets are \
                 {targets:?}. {remedy}"
            );
        }
        for (name, vector) in [("bias", &self.bias), ("class weights", &self.class_weights)] {
            let Some(shape) = vector.as_ref().map(Val::shape) else { continue };
            assert!(
                shape[0] == classes,
                "linear_cross_entropy: the shape of the {name} is {shape:?}, and the weight is {weight:?}. Give one \
                 entry for each of the {classes} classes"
            );
        }
        sizes
    }
}

/// Some rows of a matrix of this shape, whose `bytes` are its 8-bit integers and then an `f32` scale for each run of them.
pub fn cut_rows(bytes: &[u8], [classes, width]: [usize; 2], rows: Range<usize>) -> Vec<u8> {
    let (integers, scales) = bytes.split_at(classes * width);
    let (own, (scales, _)) = (rows.start * width..rows.end * width, scales.as_chunks::<4>());
    let run = integers.len() / scales.len();
    [&integers[own.clone()], scales[own.start / run..own.end.div_ceil(run)].as_flattened()].concat()
}
