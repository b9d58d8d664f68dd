//! Batch normalisation. The channels are axis 1.

use crate::ops::machine::{Machine, Val};

/// With statistics that are given.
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
