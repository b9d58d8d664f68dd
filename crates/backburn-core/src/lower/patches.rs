//! The gradients of a convolution, from the kernels that a CPU has tuned: matrix products, and the convolution itself.

use alloc::sync::Arc;
use core::mem;
use core::ops::Range;

use super::prelude::*;
use crate::ops::rule::families::sum;

/// All images have their patches in the same rows, whose numbers are kept unless there are more than this.
const MOST_KEPT_ROWS: usize = 1 << 20;

/// The patches in one product: few enough to stay in a cache, unless adding up the products would then cost more.
fn block_len(weight: &Shape) -> usize {
    ((1 << 15) / weight.split_counts(1).1).max(4 * weight[0]).next_power_of_two()
}

/// Whether the ways here serve `tensors`. Half precision would lose digits in the sum over blocks.
pub fn suit<K: Kernels>(tensors: [&Concrete<K>; 2]) -> bool {
    let suits = |tensor: &&Concrete<K>| matches!(tensor.dtype(), DType::F32 | DType::F64) && !tensor.is_empty();
    K::is_slow_at(Slow::ConvGrads) && tensors.iter().all(suits)
}

/// The convolution that gives the gradient of the input from that of the result, if there is one.
pub fn reversed(geometry: &ConvGeometry, weight: &[usize]) -> Option<Conv> {
    let sliding = &geometry.sliding;
    let padding = |axis| {
        sliding.reach(axis, weight[axis + 2]).checked_sub(sliding.padding[axis]).filter(|_| sliding.stride[axis] == 1)
    };
    let sliding = Sliding { padding: (0..sliding.rank()).map(padding).collect::<Option<_>>()?, ..sliding.clone() };
    Some(Conv(Arc::new(ConvGeometry { sliding, ..geometry.clone() })))
}

/// The gradient of the input of a convolution whose [`reversed`] one is `conv`.
pub fn input_grad<K: Kernels>(conv: &Conv, weight: Concrete<K>, grad: Concrete<K>) -> Concrete<K> {
    let (groups, shape) = (conv.0.groups, weight.shape());
    let (outputs, inputs, (filters, taps)) = (shape[0] / groups, shape[1], shape.split_counts(2));
    let backward = weight.indices((0..taps).rev());
    let flipped = Select { dim: 1 }.of([weight.reshape([filters, taps]), backward]);
    let swapped = SwapDims(1, 2).of([flipped.reshape([groups, outputs, inputs, taps])]);
    conv.of([grad, swapped.reshape(shape.with(0, groups * inputs).with(1, outputs))].into())
}

/// The gradient of the weight of a convolution without groups: `grad` times the patches of `x`.
pub fn weight_grad<K: Kernels>(sliding: &Sliding, x: Concrete<K>, weight: &Shape, grad: Concrete<K>) -> Concrete<K> {
    let mut total = None;
    Patches { sliding, input: &x.shape(), weight, output: &grad.shape() }.visit(x, &mut |images, blocks| {
        let grads = stack(&grad, images);
        for (rows, patches) in blocks {
            total =
                sum([total.take(), Some(grads.clone().narrow(0, rows.start, rows.len()).transposed().matmul(patches))]);
        }
    });
    let (channels, taps) = (weight[1], weight.split_counts(2).1);
    let taps_innermost = grad.indices((0..channels * taps).map(|entry| entry % taps * channels + entry / taps));
    Select { dim: 1 }.of([total.expect("the batch is not empty"), taps_innermost]).reshape(weight)
}

/// Some of `all` images as a matrix, in which row `pixel * images.len() + image` holds the channels of a pixel.
fn stack<K: Kernels>(all: &Concrete<K>, images: Range<usize>) -> Concrete<K> {
    let (count, channels, pixels) = (images.len(), all.shape()[1], all.shape().split_counts(2).1);
    let planes = all.clone().narrow(0, images.start, count).reshape([count * channels, pixels]);
    planes.transposed().reshape([pixels * count, channels])
}

/// Matrices with one patch in each row, taps outermost, and the rows of the result's [`stack`] that they belong to.
type Blocks<'a, K> = &'a mut dyn Iterator<Item = (Range<usize>, Concrete<K>)>;

/// The shapes of a convolution, which say where its patches lie.
struct Patches<'a> {
    sliding: &'a Sliding,
    input: &'a Shape,
    weight: &'a Shape,
    output: &'a Shape,
}

impl Patches<'_> {
    /// Shows all patches of `x`, a few images at a time.
    ///
    /// With the channels innermost, a patch is a few rows of `x`, so `select` lays the patches out by plain copies.
    fn visit<K: Kernels>(&self, x: Concrete<K>, see: &mut dyn FnMut(Range<usize>, Blocks<K>)) {
        let (batch, channels, block_len) = (self.input[0], self.input[1], block_len(self.weight));
        let (places, taps) = (self.output.split_counts(2).1, self.weight.split_counts(2).1);
        let step = block_len.div_ceil(places).min(batch);
        let blocks = || (0..places).step_by(block_len).map(|start| start..places.min(start + block_len));
        let worth_keeping = step < batch && places * taps * step <= MOST_KEPT_ROWS;
        let kept: Vec<_> = blocks().filter(|_| worth_keeping).map(|block| x.indices(self.rows(block, step))).collect();

        for first in (0..batch).step_by(step) {
            let images = step.min(batch - first);
            let pixels = Val::cat([stack(&x, first..first + images), x.zeros([1, channels])].into(), 0);
            let lay_out = |(index, block): (usize, Range<usize>)| {
                let belong = block.start * images..block.end * images;
                let rows = kept.get(index).filter(|_| images == step).cloned();
                let rows = rows.unwrap_or_else(|| x.indices(self.rows(block, images)));
                let patches = Select { dim: 0 }.of([pixels.clone(), rows]).reshape([belong.len(), taps * channels]);
                (belong, patches)
            };
            see(first..first + images, &mut blocks().enumerate().map(lay_out));
        }
    }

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
