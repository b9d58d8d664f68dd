//! The gradients of a convolution, from the kernels that a CPU has tuned: the convolution itself, and matrix products.

use alloc::sync::Arc;
use core::mem;
use core::ops::Range;

use backburn_core::meta::Shape;
use backburn_core::rule::families::sum;

use super::prelude::*;

/// All images have their patches in the same rows, whose numbers are kept unless there are more than this.
const MOST_KEPT_ROWS: usize = 1 << 20;

/// The patches in one product: few enough to stay in a cache, unless adding up the products would then cost more.
fn block_len(weight: &Shape) -> usize {
    ((1 << 17) / weight.split_counts(1).1).max(4 * weight[0]).next_power_of_two()
}

/// The convolution that gives the gradient of the input from that of the result, if there is one.
pub fn reversed(geometry: &ConvGeometry, weight: &Shape) -> Option<Conv> {
    let sliding = &geometry.sliding;
    let padding = |axis| {
        sliding.reach(axis, weight[axis + 2]).checked_sub(sliding.padding[axis]).filter(|_| sliding.stride[axis] == 1)
    };
    let sliding = Sliding { padding: (0..sliding.rank()).map(padding).collect::<Option<_>>()?, ..sliding.clone() };
    Some(Conv(Arc::new(ConvGeometry { sliding, ..geometry.clone() })))
}

/// The weight of the [`reversed`] convolution: each filter is flipped, and inputs and outputs change places.
pub fn reversed_weight<B: Backend>(weight: Val<Eager<B>>, groups: usize) -> Val<Eager<B>> {
    let shape = weight.shape();
    let (outputs, inputs, (filters, taps)) = (shape[0] / groups, shape[1], shape.split_counts(2));
    let backward = weight.indices((0..taps).rev());
    let flipped = Select { dim: 1 }.of([weight.reshape([filters, taps]), backward]);
    let swapped = SwapDims(1, 2).of([flipped.reshape([groups, outputs, inputs, taps])]);
    swapped.reshape(shape.with(0, groups * inputs).with(1, outputs))
}

/// The gradient of the weight of a convolution without groups: `grad` times the patches of `x`.
///
/// With the channels innermost, a patch is a few rows of `x`, so `select` lays the patches out by plain copies.
pub fn weight_grad<B: Backend>(
    sliding: &Sliding,
    x: Val<Eager<B>>,
    weight: &Shape,
    grad: Val<Eager<B>>,
) -> Val<Eager<B>> {
    let (input, output, [filters, channels]) = (x.shape(), grad.shape(), [weight[0], weight[1]]);
    let (batch, places, taps) = (input[0], output.split_counts(2).1, weight.split_counts(2).1);
    let (patches, block_len) = (Patches { sliding, input: &input, weight, output: &output }, block_len(weight));
    let step = block_len.div_ceil(places).min(batch);
    let blocks = || (0..places).step_by(block_len).map(|start| start..places.min(start + block_len));
    let worth_keeping = step < batch && places * taps * step <= MOST_KEPT_ROWS;
    let kept: Vec<_> = blocks().filter(|_| worth_keeping).map(|block| x.indices(patches.rows(block, step))).collect();

    let mut total = None;
    for first in (0..batch).step_by(step) {
        let images = step.min(batch - first);
        let pixels = Val::cat([stack(&x, first, images), x.zeros([1, channels])].into(), 0);
        let grads = stack(&grad, first, images);
        for (index, block) in blocks().enumerate() {
            let (start, count) = (block.start * images, block.len() * images);
            let rows = kept.get(index).filter(|_| images == step).cloned();
            let rows = rows.unwrap_or_else(|| x.indices(patches.rows(block, images)));
            let laid_out = Select { dim: 0 }.of([pixels.clone(), rows]).reshape([count, taps * channels]);
            total = sum([total, Some(grads.clone().narrow(0, start, count).transposed().matmul(laid_out))]);
        }
    }

    let taps_innermost = x.indices((0..channels * taps).map(|entry| entry % taps * channels + entry / taps));
    let total = total.expect("the batch is not empty").reshape([filters, taps * channels]);
    Select { dim: 1 }.of([total, taps_innermost]).reshape(weight)
}

/// Some of `all` images as a matrix, in which row `pixel * images + image` holds the channels of a pixel.
fn stack<B: Backend>(all: &Val<Eager<B>>, first: usize, images: usize) -> Val<Eager<B>> {
    let (channels, pixels) = (all.shape()[1], all.shape().split_counts(2).1);
    let planes = all.clone().narrow(0, first, images).reshape([images * channels, pixels]);
    planes.transposed().reshape([pixels * images, channels])
}

/// The shapes of a convolution, which say where its patches lie.
struct Patches<'a> {
    sliding: &'a Sliding,
    input: &'a Shape,
    weight: &'a Shape,
    output: &'a Shape,
}

impl Patches<'_> {
    /// The rows of a [`stack`] that make up the patches at `places`, by place, image and tap. Padding is the row after
    /// the last.
    fn rows(&self, places: Range<usize>, images: usize) -> Vec<usize> {
        let padding = self.input.split_counts(2).1 * images;
        let (mut rows, mut pixels, mut spare) = (Vec::new(), Vec::new(), Vec::new());
        for place in places {
            self.find_pixels(place, &mut pixels, &mut spare);
            for image in 0..images {
                rows.extend(pixels.iter().map(|pixel| pixel.map_or(padding, |pixel| pixel * images + image)));
            }
        }
        rows
    }

    /// Sets `pixels` to those that the taps read at `place`, axis by axis. `None` stands for padding.
    fn find_pixels(&self, place: usize, pixels: &mut Vec<Option<usize>>, spare: &mut Vec<Option<usize>>) {
        pixels.clear();
        pixels.push(Some(0));
        for (axis, dim) in (2..self.input.len()).enumerate() {
            let [stride, padding, dilation] =
                [&self.sliding.stride, &self.sliding.padding, &self.sliding.dilation].map(|all| all[axis]);
            let (corner, len) =
                (place / self.output.split_counts(dim + 1).1 % self.output[dim] * stride, self.input[dim]);
            let along = |tap: usize| (corner + tap * dilation).checked_sub(padding).filter(|&at| at < len);
            mem::swap(pixels, spare);
            pixels.clear();
            for &outer in spare.iter() {
                pixels.extend((0..self.weight[dim]).map(|tap| Some(outer? * len + along(tap)?)));
            }
        }
    }
}
