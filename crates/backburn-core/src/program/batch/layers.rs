//! Batching rules for products, convolutions, pools and the other layers.
//!
//! These have a batch axis of their own, into which the samples are folded. Where each sample has its own weight, a
//! convolution takes each as further groups of channels.

use alloc::sync::Arc;

use super::layout::reshaped;
use super::{Batch, Lane, Results, Stacked, only};
use crate::meta::Shape;
use crate::ops::*;
use crate::program::Symbol;

impl Batch {
    pub(super) fn layer(self, op: &Op, args: &[Lane]) -> Option<Results> {
        let shares_weights = args[1..].iter().all(Lane::is_shared);
        let folded_shape = |input: &Shape| input.with(0, self.0 * input[0]);
        Some(match op {
            Op::LayerNorm(_) if shares_weights => Symbol::all_from(op.clone(), args.iter().map(Lane::symbol), None),
            Op::Linear(_) | Op::LinearInputGrad(_) if shares_weights => self.folding(op.clone(), args, 1),
            Op::Matmul(_) => only(self.matmul(&args[0], &args[1])),
            Op::Linear(_) => {
                let rank = args[0].shape().len();
                let padded = |lane: &Lane| reshaped(lane, lane.shape().padded_to(rank));
                let product = self.stack(&self.product(&args[0], &padded(&args[1])));
                only(args[2..].iter().fold(product, |product, bias| product + padded(bias).raised()))
            }
            Op::LinearInputGrad(_) => only(self.matmul(&args[0], &Stacked(args[1].symbol().transposed()))),

            Op::Conv(_) if shares_weights => self.folding(op.clone(), args, 1),
            Op::Conv(op) => {
                let weights = args[1..].iter().map(|weight| self.folded(weight));
                let output = Symbol::from_op(self.grouped(op), [self.as_channels(&args[0])].into_iter().chain(weights));
                only(self.out_of_channels(output))
            }
            Op::ConvInputGrad(op) if shares_weights => {
                self.folding(ConvInputGrad { input: Arc::new(folded_shape(&op.input)), ..op.clone() }, args, 1)
            }
            Op::ConvInputGrad(ConvInputGrad { conv, input }) => {
                let input = input.with(1, self.0 * input[1]);
                only(self.out_of_channels(self.grouped(conv).input_grad(
                    &input,
                    self.folded(&args[1]),
                    self.as_channels(&args[0]),
                )))
            }
            Op::ConvWeightGrad(op) => only(self.weight_grad(op, &args[0], &args[1])),

            Op::MaxPool(_)
            | Op::AvgPool(_)
            | Op::AdaptiveAvgPool(_)
            | Op::Interpolate(_)
            | Op::Unfold4d(_)
            | Op::GridSample(_) => self.folding(op.clone(), args, args.len()),
            Op::MaxPoolGrad(op) => {
                self.folding(MaxPoolGrad { input: Arc::new(folded_shape(&op.input)), ..op.clone() }, args, 2)
            }
            Op::AvgPoolGrad(op) => {
                self.folding(AvgPoolGrad { input: Arc::new(folded_shape(&op.input)), ..op.clone() }, args, 1)
            }
            Op::AdaptiveAvgPoolGrad(op) => {
                self.folding(AdaptiveAvgPoolGrad { input: folded_shape(&op.input) }, args, 1)
            }
            Op::InterpolateGrad(op) => {
                self.folding(InterpolateGrad { input: Arc::new(folded_shape(&op.input)), ..op.clone() }, args, 1)
            }
            Op::Attention(_) if args.iter().all(|arg| arg.shape()[0] == args[0].shape()[0]) => {
                self.folding(op.clone(), args, args.len())
            }
            _ => return None,
        })
    }

    fn matmul(self, left: &Lane, right: &Lane) -> Symbol {
        self.stack(&self.product(left, right))
    }

    fn product(self, left: &Lane, right: &Lane) -> Lane {
        let shape = right.shape();
        let (matrices, _) = shape.split_counts(shape.len() - 2);
        match (left.is_shared(), right.is_shared()) {
            (true, true) => Lane::Shared(left.symbol().matmul(right.symbol())),
            (false, true) if matrices == 1 => {
                let result = left.shape().with(shape.last_dim(), shape[shape.last_dim()]);
                Stacked(left.symbol().rows().matmul(right.symbol().rows()).reshape(self.shape(&result)))
            }
            // The gradient of a weight for one row. A product kernel would be called for each sample.
            _ if shape[shape.len() - 2] == 1 => Stacked(right.raised() * left.raised()),
            _ => Stacked(left.raised().matmul(right.raised())),
        }
    }

    /// A plain convolution's is one product with the patches of the input. Backends loop over groups.
    fn weight_grad(self, ConvWeightGrad { conv, weight }: &ConvWeightGrad, x: &Lane, grad: &Lane) -> Symbol {
        if let (ConvGeometry { sliding, groups: 1, padding_out: None }, &[filters, _, height, width]) =
            (&*conv.0, &weight[..])
        {
            let unfold = Unfold4d { kernel: [height, width], sliding: Arc::new(sliding.clone()) };
            let patches = Symbol::from_op(unfold, [self.folded(x)]);
            let [images, entries, places] = patches.shape().dims();
            let each = self.folded(grad).reshape([images, filters, places]).matmul(patches.transposed());
            let each = each.reshape([self.0, images / self.0, filters * entries]);
            return if images == self.0 { each } else { each.sum_dim(1) }.reshape(self.shape(weight));
        }
        let all = weight.with(0, self.0 * weight[0]);
        self.grouped(conv).weight_grad(self.as_channels(x), &all, self.as_channels(grad)).reshape(self.shape(weight))
    }

    /// `op`, with the samples of its first `count` operands folded into their first axis.
    fn folding(self, op: impl Into<Op>, args: &[Lane], count: usize) -> Results {
        let operands = args[..count].iter().map(|arg| self.folded(arg)).chain(args[count..].iter().map(Lane::symbol));
        let unfolded = |result: Symbol| {
            let shape = result.shape();
            result.reshape(self.shape(&shape.with(0, shape[0] / self.0)))
        };
        Symbol::all_from(op.into(), operands, None).into_iter().map(unfolded).collect()
    }

    fn folded(self, lane: &Lane) -> Symbol {
        let shape = lane.shape();
        self.stack(lane).reshape(shape.with(0, self.0 * shape[0]))
    }

    fn grouped(self, Conv(geometry): &Conv) -> Conv {
        Conv(Arc::new(ConvGeometry { groups: self.0 * geometry.groups, ..(**geometry).clone() }))
    }

    /// Images `[batch, channels, ..]` with the channels of all samples side by side.
    fn as_channels(self, lane: &Lane) -> Symbol {
        let shape = lane.shape();
        let (items, rest) = shape.split_counts(1);
        let stack = self.stack(lane).reshape([self.0, items, rest]);
        Symbol::from_op(SwapDims(0, 1), [stack]).reshape(shape.with(1, self.0 * shape[1]))
    }

    fn out_of_channels(self, images: Symbol) -> Symbol {
        let shape = images.shape().with(1, images.shape()[1] / self.0);
        let (items, rest) = shape.split_counts(1);
        Symbol::from_op(SwapDims(0, 1), [images.reshape([items, self.0, rest])]).reshape(self.shape(&shape))
    }
}
