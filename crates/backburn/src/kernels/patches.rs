//! The gradients of a convolution, from the kernels that a CPU has tuned: the convolution itself, and matrix products.

use alloc::sync::Arc;

use backburn_core::meta::Shape;
use backburn_core::rule::families::sum;

use super::prelude::*;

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
    let block_len = block_len(weight);
    let (sources, step) = (sources(sliding, &input, weight, &output), block_len.div_ceil(places).min(batch));

    // Row `pixel * images + image` of a stack holds that pixel's channels.
    let stack = |all: &Val<Eager<B>>, first: usize, images: usize| {
        let (part, pixels) = (all.clone().narrow(0, first, images), all.shape().split_counts(2).1);
        let depth = part.shape()[1];
        part.reshape([images * depth, pixels]).transposed().reshape([pixels * images, depth])
    };
    let numbering = |images: usize| {
        let padding = input.split_counts(2).1 * images;
        let block = |block: &[Option<usize>]| {
            let patches = block.chunks(taps).flat_map(|patch| (0..images).map(move |image| (patch, image)));
            x.indices(patches.flat_map(|(patch, image)| {
                patch.iter().map(move |pixel| pixel.map_or(padding, |pixel| pixel * images + image))
            }))
        };
        sources.chunks(block_len * taps).map(block).collect::<Vec<_>>()
    };

    let (usual, mut total) = (numbering(step), None);
    for first in (0..batch).step_by(step) {
        let images = step.min(batch - first);
        let pixels = Val::cat([stack(&x, first, images), x.zeros([1, channels])].into(), 0);
        let grads = stack(&grad, first, images);
        for (block, rows) in if images == step { usual.clone() } else { numbering(images) }.into_iter().enumerate() {
            let count = rows.shape()[0] / taps;
            let patches = Select { dim: 0 }.of([pixels.clone(), rows]).reshape([count, taps * channels]);
            let product = grads.clone().narrow(0, block * block_len * images, count).transposed().matmul(patches);
            total = sum([total, Some(product)]);
        }
    }

    let taps_innermost = x.indices((0..channels * taps).map(|entry| entry % taps * channels + entry / taps));
    let total = total.expect("the batch is not empty").reshape([filters, taps * channels]);
    Select { dim: 1 }.of([total, taps_innermost]).reshape(weight)
}

/// The pixel that each tap reads at each place, taps innermost. `None` stands for padding.
fn sources(sliding: &Sliding, input: &Shape, weight: &Shape, output: &Shape) -> Vec<Option<usize>> {
    let (mut sources, mut taps) = (Vec::from([Some(0)]), 1);
    for axis in 0..sliding.rank() {
        let [len, size, places] = [input, weight, output].map(|shape| shape[axis + 2]);
        let mut finer = Vec::with_capacity(sources.len() * places * size);
        for (patch, place) in sources.chunks(taps).flat_map(|patch| (0..places).map(move |place| (patch, place))) {
            let along = |tap: usize| {
                (place * sliding.stride[axis] + tap * sliding.dilation[axis]).checked_sub(sliding.padding[axis])
            };
            for &outer in patch {
                finer.extend((0..size).map(|tap| Some(outer? * len + along(tap).filter(|&at| at < len)?)));
            }
        }
        (sources, taps) = (finer, taps * size);
    }
    sources
}
