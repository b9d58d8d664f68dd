//! Resizes and pools.

use crate::meta::Shape;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::*;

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
