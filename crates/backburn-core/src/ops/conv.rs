//! Convolutions, plain and transposed, in one to three dimensions.
//!
//! `sum(conv(x, weight) * grad)` is linear in each of its three tensors. The three ops here are its three partial
//! derivatives, so the gradients of each are the other two.

use alloc::sync::Arc;

use super::batch::{shares_weights, stacked};
use super::structure::{WRONG_RANK, WRONG_SHAPE, alike, gives};
use super::{Batch, Lane, Stacks, Structure, SwapDims, Unfold4d};
use crate::meta::{Inferred, Meta, Shape, ShapeError, product, require};
use crate::ops::Sliding;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::Gradient;
use crate::ops::rule::families::Bilinear;

/// Everything about a convolution but its tensors.
#[derive(Clone, Debug)]
pub struct ConvGeometry {
    pub sliding: Sliding,
    pub groups: usize,
    /// Set for a transposed convolution: the entries added at the end of each spatial axis.
    pub padding_out: Option<Shape>,
}

attributes!(ConvGeometry { sliding, groups, padding_out });

/// Of `(x, weight, bias?)`: the convolution.
#[derive(Clone, Debug)]
pub struct Conv(pub Arc<ConvGeometry>);

op!(Conv(geometry) "conv": [Float, Same] + more -> 1, AsBilinear, precision: Reduced, on_empty: Kernel);

impl Conv {
    /// The gradient of an input of shape `input`.
    pub fn input_grad<M: Machine>(&self, input: &Shape, weight: Val<M>, grad: Val<M>) -> Val<M> {
        ConvInputGrad { conv: self.clone(), input: Arc::new(input.clone()) }.of([grad, weight])
    }

    /// The gradient of a weight of shape `weight`.
    pub fn weight_grad<M: Machine>(&self, x: Val<M>, weight: &Shape, grad: Val<M>) -> Val<M> {
        ConvWeightGrad { conv: self.clone(), weight: Arc::new(weight.clone()) }.of([x, grad])
    }

    /// The gradient of the input of a transposed convolution, whose shape is worked out from that of `grad`.
    pub fn transposed_input_grad<M: Machine>(&self, weight: Val<M>, grad: Val<M>) -> Val<M> {
        let (ConvGeometry { sliding, padding_out, .. }, kernel) = (&*self.0, weight.shape());
        let mut input = grad.shape().with(1, kernel[0]);
        for (axis, len) in input[2..].iter_mut().enumerate() {
            let covered = *len + 2 * sliding.padding[axis] - padding_out.as_ref().map_or(0, |padding| padding[axis]);
            *len = (covered - sliding.reach(axis, kernel[axis + 2]) - 1) / sliding.stride[axis] + 1;
        }
        self.input_grad(&input, weight, grad)
    }

    /// Each element of the result, or of a transposed convolution's input, meets one filter.
    fn products_of(&self, input: &Shape, weight: &Shape, output: &Shape) -> u64 {
        let filtered = if self.0.padding_out.is_some() { input } else { output };
        filtered.count() as u64 * weight.split_counts(1).1 as u64
    }

    /// Where each sample has its own weight, each is taken as further groups of channels.
    fn grouped(&self, batch: Batch) -> Self {
        Self(Arc::new(ConvGeometry { groups: batch.0 * self.0.groups, ..(*self.0).clone() }))
    }

    fn unbiased<M: Machine>(&self, x: Val<M>, weight: Val<M>) -> Val<M> {
        self.of([x, weight].into())
    }
}

impl Bilinear for Conv {
    fn bias_dim(&self, _: usize) -> usize {
        1
    }

    fn infer(&self, args: &[Meta]) -> Inferred {
        let ConvGeometry { sliding, groups, padding_out } = &*self.0;
        let (x, weight) = (&args[0].shape, &args[1].shape);
        require([x.len(), weight.len()] == [sliding.rank() + 2; 2], WRONG_RANK)?;
        let Some(padding_out) = padding_out else {
            return Ok(args[0].reshaped(sliding.places(x, &weight[2..])?.with(1, weight[0])));
        };
        let mut output = x.with(1, weight[1] * groups);
        for (axis, len) in output[2..].iter_mut().enumerate() {
            let covered = len.saturating_sub(1) * sliding.stride[axis] + sliding.reach(axis, weight[axis + 2]) + 1;
            let cropped = (covered + padding_out[axis]).checked_sub(2 * sliding.padding[axis]);
            *len = cropped.ok_or(ShapeError("the padding must leave something of the result"))?;
        }
        Ok(args[0].reshaped(output))
    }

    fn products(&self, args: &[Meta], output: &Meta) -> u64 {
        self.products_of(&args[0].shape, &args[1].shape, &output.shape)
    }

    /// Every backend rearranges an image or its gradient on the way.
    fn scratch(&self, args: &[Meta]) -> usize {
        args[0].bytes()
    }

    fn transpose_left<M: Machine>(&self, x: &Meta, weight: Val<M>, grad: Val<M>) -> Val<M> {
        self.input_grad(&x.shape, weight, grad)
    }

    fn transpose_right<M: Machine>(&self, x: Val<M>, weight: &Meta, grad: Val<M>) -> Gradient<M> {
        self.weight_grad(x, &weight.shape, grad).into()
    }
}

impl Structure for Conv {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        alike(args, 3)?;
        let (ConvGeometry { sliding, groups, padding_out }, x, weight) = (&*self.0, &args[0].shape, &args[1].shape);
        sliding.check(x, weight.get(2..).unwrap_or_default())?;
        require(padding_out.as_ref().is_none_or(|padding| padding.len() == sliding.rank()), WRONG_RANK)?;
        let (grouped, whole) = (product([weight[1], *groups])?, weight[0]);
        let (inputs, outputs) = if padding_out.is_some() { (whole, grouped) } else { (grouped, whole) };
        require(
            *groups > 0 && whole % groups == 0 && x[1] == inputs,
            "the channels must fit the weight and the groups",
        )?;
        require(args[2..].iter().all(|bias| *bias.shape == [outputs]), WRONG_SHAPE)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        if shares_weights(args) {
            return batch.folding(self, args, 1);
        }
        let weights = args[1..].iter().map(|weight| batch.folded(weight));
        let operands = [as_channels(batch, &args[0])].into_iter().chain(weights);
        stacked(out_of_channels(batch, self.grouped(batch).of(operands.collect())))
    }
}

/// Images `[batch, channels, ..]` with the channels of all samples side by side.
fn as_channels<M: Machine>(batch: Batch, images: &Lane<M>) -> Val<M> {
    let shape = images.shape();
    let (items, rest) = shape.split_counts(1);
    SwapDims(0, 1).of([batch.stack(images).reshape([batch.0, items, rest])]).reshape(shape.with(1, batch.0 * shape[1]))
}

fn out_of_channels<M: Machine>(batch: Batch, images: Val<M>) -> Val<M> {
    let shape = images.shape().with(1, images.shape()[1] / batch.0);
    let (items, rest) = shape.split_counts(1);
    SwapDims(0, 1).of([images.reshape([items, batch.0, rest])]).reshape(batch.shape(&shape))
}

/// Of `(grad, weight)`: the gradient of a convolution's input.
#[derive(Clone, Debug)]
pub struct ConvInputGrad {
    pub conv: Conv,
    pub input: Arc<Shape>,
}

op!(ConvInputGrad { conv, input } "conv_x_backward": [Float, Same] -> 1, AsBilinear);

impl Bilinear for ConvInputGrad {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(&*self.input))
    }

    fn products(&self, args: &[Meta], output: &Meta) -> u64 {
        self.conv.products_of(&output.shape, &args[1].shape, &args[0].shape)
    }

    fn transpose_left<M: Machine>(&self, _: &Meta, weight: Val<M>, x: Val<M>) -> Val<M> {
        self.conv.unbiased(x, weight)
    }

    fn transpose_right<M: Machine>(&self, grad: Val<M>, weight: &Meta, x: Val<M>) -> Gradient<M> {
        self.conv.weight_grad(x, &weight.shape, grad).into()
    }
}

impl Structure for ConvInputGrad {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        gives(&self.conv, &[args[0].reshaped(&*self.input), args[1].clone()], &args[0])
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        if shares_weights(args) {
            return batch.folding(&Self { input: Arc::new(batch.folded_shape(&self.input)), ..self.clone() }, args, 1);
        }
        let (input, weight) = (self.input.with(1, batch.0 * self.input[1]), batch.folded(&args[1]));
        stacked(out_of_channels(
            batch,
            self.conv.grouped(batch).input_grad(&input, weight, as_channels(batch, &args[0])),
        ))
    }
}

/// Of `(x, grad)`: the gradient of a convolution's weight.
#[derive(Clone, Debug)]
pub struct ConvWeightGrad {
    pub conv: Conv,
    pub weight: Arc<Shape>,
}

op!(ConvWeightGrad { conv, weight } "conv_weight_backward": [Float, Same] -> 1, AsBilinear);

impl Bilinear for ConvWeightGrad {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(&*self.weight))
    }

    fn products(&self, args: &[Meta], output: &Meta) -> u64 {
        self.conv.products_of(&args[0].shape, &output.shape, &args[1].shape)
    }

    fn transpose_left<M: Machine>(&self, x: &Meta, grad: Val<M>, weight: Val<M>) -> Val<M> {
        self.conv.input_grad(&x.shape, weight, grad)
    }

    fn transpose_right<M: Machine>(&self, x: Val<M>, _: &Meta, weight: Val<M>) -> Gradient<M> {
        self.conv.unbiased(x, weight).into()
    }
}

impl Structure for ConvWeightGrad {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        gives(&self.conv, &[args[0].clone(), args[0].reshaped(&*self.weight)], &args[1])
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        let (Self { conv, weight }, x, grad) = (self, &args[0], &args[1]);
        // Backends loop over groups, so a plain convolution's is one product with the patches of the input.
        if let (ConvGeometry { sliding, groups: 1, padding_out: None }, &[filters, _, height, width]) =
            (&*conv.0, &weight[..])
        {
            let patches =
                Unfold4d { kernel: [height, width], sliding: Arc::new(sliding.clone()) }.of([batch.folded(x)]);
            let [images, entries, places] = patches.shape().dims();
            let each = batch.folded(grad).reshape([images, filters, places]).matmul(patches.transposed());
            let each = each.reshape([batch.0, images / batch.0, filters * entries]);
            return stacked(if images == batch.0 { each } else { each.sum_dim(1) }.reshape(batch.shape(weight)));
        }
        let all = conv.grouped(batch).weight_grad(
            as_channels(batch, x),
            &batch.folded_shape(weight),
            as_channels(batch, grad),
        );
        stacked(all.reshape(batch.shape(weight)))
    }
}
