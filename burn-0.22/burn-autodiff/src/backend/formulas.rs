//! The ops that Burn 0.22 has added, composed of those that the core has. So they need no rules, and have all orders.

use backburn_core::meta::Shape;
use backburn_core::ops::machine::{Machine, Signature, Val};
use backburn_core::ops::*;
use burn_backend::ops::{PadMode, validate_padding};

use crate::kernels::convert;

/// Exactly `length`, which the kernel found, with the derivatives of `√(a² + b²)`. At the origin they are zero.
pub fn hypot<M: Machine>(a: Val<M>, b: Val<M>, length: Val<M>) -> Val<M> {
    // In units of the length, no square overflows.
    let unit = length.clone().zeros_as(1.0);
    let squares = (a / unit.clone()).square() + (b / unit.clone()).square();
    StraightThrough.of([length, squares.zeros_as(1.0).sqrt() * unit])
}

/// `x` with so many entries before and after it along each axis.
pub fn pad<M: Machine>(x: Val<M>, padding: &[(usize, usize)], mode: PadMode) -> Val<M> {
    let shape = x.shape();
    validate_padding(&convert::shape(&shape), padding, mode);
    let padded = Shape::from_fn(shape.len(), |dim| padding[dim].0 + shape[dim] + padding[dim].1);
    if let PadMode::Constant(value) = mode {
        let middle = shape.iter().zip(padding).map(|(&len, &(start, _))| Span { start, len, step: 1 });
        return SliceAssign(middle.collect()).of([x.full(padded, value.into()), x]);
    }
    (0..shape.len()).filter(|&dim| padded[dim] != shape[dim]).fold(x, |x, dim| {
        let (before, last) = (padding[dim].0, shape[dim] - 1);
        let sources = x.indices((0..padded[dim]).map(|place| match mode {
            PadMode::Reflect => last - last.abs_diff(place.abs_diff(before)),
            _ => place.saturating_sub(before).min(last),
        }));
        Select { dim }.of([x, sources])
    })
}

/// A resize that repeats or skips rows, and then columns.
pub fn nearest_exact<M: Machine>(x: Val<M>, size: [usize; 2]) -> Val<M> {
    [2, 3].into_iter().zip(size).fold(x, |x, (dim, len)| {
        let sources = x.indices(middles(x.shape()[dim], len));
        Select { dim }.of([x, sources])
    })
}

/// The transpose of [`nearest_exact`].
pub fn nearest_exact_grad<M: Machine>(input: &Shape, grad: Val<M>) -> Val<M> {
    [3, 2].into_iter().fold(grad, |grad, dim| {
        let sources = grad.indices(middles(input[dim], grad.shape()[dim]));
        SelectAdd { dim }.of([grad.zeros(grad.shape().with(dim, input[dim])), sources, grad])
    })
}

/// The entry of a line of `len` in which the middle of each of its equal `parts` lies.
fn middles(len: usize, parts: usize) -> impl Iterator<Item = usize> {
    (0..parts).map(move |part| (2 * part + 1) * len / (2 * parts))
}

/// A mean over a box is a mean, along the depth, of means over its planes.
pub fn adaptive_avg_pool3d<M: Machine>(x: Val<M>, [depth, height, width]: [usize; 3]) -> Val<M> {
    let [batch, channels, planes, rows, columns] = x.shape().dims();
    let x = AdaptiveAvgPool([height, width].into()).of([x.reshape([batch, channels * planes, rows, columns])]);
    let x = AdaptiveAvgPool([depth, height * width].into()).of([x.reshape([batch, channels, planes, height * width])]);
    x.reshape([batch, channels, depth, height, width])
}

/// The transpose of [`adaptive_avg_pool3d`].
pub fn adaptive_avg_pool3d_grad<M: Machine>(input: &Shape, grad: Val<M>) -> Val<M> {
    let ([batch, channels, planes, rows, columns], [_, _, depth, height, width]) = (input.dims(), grad.shape().dims());
    let unpool = |grad: Val<M>, pooled: [usize; 4], input: [usize; 4]| {
        AdaptiveAvgPoolGrad { input: input.into() }.of([grad.reshape(pooled)])
    };
    let grad = unpool(grad, [batch, channels, depth, height * width], [batch, channels, planes, height * width]);
    unpool(grad, [batch, channels * planes, height, width], [batch, channels * planes, rows, columns]).reshape(input)
}

pub fn batch_norm<M: Machine>(
    x: Val<M>,
    gamma: Val<M>,
    beta: Val<M>,
    mean: Val<M>,
    variance: Val<M>,
    epsilon: f64,
) -> Val<M> {
    let per_channel = x.shape().only(1);
    rescale(x - mean.reshape(per_channel), gamma, beta, variance, epsilon)
}

/// The result, and the mean and the biased variance of each channel. Of the full size, only the centred input is saved.
pub fn batch_norm_train<M: Machine>(x: Val<M>, gamma: Val<M>, beta: Val<M>, epsilon: f64) -> [Val<M>; 3] {
    let shape = x.shape();
    let x = x.reshape([shape[0], shape[1], shape.split_counts(2).1]);
    let channel_mean = |x: Val<M>| x.mean_dim(2).mean_dim(0);
    let mean = channel_mean(x.clone());
    let centred = x - mean.clone();
    let variance = channel_mean(centred.clone().square()).reshape([shape[1]]);
    [rescale(centred, gamma, beta, variance.clone(), epsilon).reshape(&shape), mean.reshape([shape[1]]), variance]
}

fn rescale<M: Machine>(centred: Val<M>, gamma: Val<M>, beta: Val<M>, variance: Val<M>, epsilon: f64) -> Val<M> {
    let per_channel = centred.shape().only(1);
    centred * (gamma / (variance + epsilon).sqrt()).reshape(&per_channel) + beta.reshape(per_channel)
}
