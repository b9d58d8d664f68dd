//! `vmap`, per-sample gradients and batched Jacobians. The corpus checks the rule of each op.

use super::*;
use crate::support::{
    Counted, OnFlex, assert_close, assert_grad, assert_says, constant, count, filled, ints, kernels, leaf, values,
    varied,
};
use backburn::program::Shared;
use backburn::{Autodiff, Parameters, jacobian, per_sample_grad, vmap};
use backburn_testkit::counting::Counting;
use burn::module::Module;
use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::loss::CrossEntropyLossConfig;
use burn::nn::pool::MaxPool2dConfig;
use burn::nn::{BatchNormConfig, Embedding, EmbeddingConfig};
use burn::tensor::{Distribution, Int};

#[test]
fn each_sample_is_a_batch_of_one_and_sees_what_is_shared_whole() {
    let (x, w) = (constant::<Flex, 2>([[1.0, 3.0], [2.0, 6.0], [0.0, 5.0]]), constant::<Flex, 2>([[1.0], [10.0]]));
    let f = |(x, w): (Tensor<T, 2>, Tensor<T, 2>)| ((x.clone() / x.sum().unsqueeze()).matmul(w.clone()), w.sum());
    let (mixed, total) = vmap(f, (x, Shared(w))).unwrap();
    assert_eq!(mixed.dims(), [3, 1]);
    assert_close(mixed, &[7.75, 7.75, 10.0]);
    assert_close(total, &[11.0; 3]);
}

#[test]
#[cfg(not(burn_0_22))]
fn the_kernels_of_a_batch_do_not_grow_with_it() {
    type B = Counting<Flex>;
    let ran = |size: usize| {
        let f = |(x, w): (Tensor<Trace<B>, 4>, _)| {
            burn::tensor::module::conv2d(x, w, None, burn::tensor::ops::ConvOptions::new([1; 2], [0; 2], [1; 2], 1))
                .tanh()
                .mean()
        };
        let inputs = (varied::<B, 4>([size, 1, 4, 4]), Shared(varied::<B, 4>([2, 1, 3, 3])));
        kernels(|| vmap(f, inputs).unwrap()).1
    };
    assert_eq!(ran(2), ran(9));
    assert_eq!(count(&ran(9), "conv2d"), 1);
}

#[test]
fn each_sample_draws_for_itself() {
    let draws = values(vmap(|x: Vector| x.random_like(Distribution::Default), filled::<Flex, 1>([8], 0.0)).unwrap());
    assert!(draws.len() == 8 && draws.iter().any(|&draw| draw != draws[0]));
}

#[test]
fn a_batch_is_differentiable() {
    let x = leaf::<OnFlex, 2>([[1.0, 2.0], [3.0, 4.0]]);
    let products = vmap(|x: Tensor<Trace<OnFlex>, 2>| x.prod(), x.clone()).unwrap();
    assert_grad(&x, &products.sum().backward(), &[2.0, 1.0, 4.0, 3.0]);
}

#[test]
fn uneven_batches_are_refused_and_an_empty_one_gives_an_empty_result() {
    let of = |len| filled::<Flex, 1>([len], 0.0);
    assert_says(
        vmap(|(a, b): (Vector, Vector)| a + b, (of(2), of(3))).unwrap_err(),
        &["\"input.1\" is F32 [3]", "2 samples"],
    );
    assert_eq!(vmap(|x: Vector| x.sum(), of(0)).unwrap().dims(), [0]);
    assert_says(vmap(|x: Vector| x, Shared(of(2))).unwrap_err(), &["outside `Shared`"]);
}

#[derive(Debug, Module)]
struct Net<B: Backend> {
    conv: Conv2d<B>,
    embedding: Embedding<B>,
    head: Linear<B>,
}

type Labelled<B> = (Tensor<B, 4>, Tensor<B, 1, Int>);

impl<B: Backend> Net<B> {
    fn new() -> Self {
        let device = &Default::default();
        let (conv, embedding) =
            (Conv2dConfig::new([2, 3], [3, 3]).init(device), EmbeddingConfig::new(3, 12).init(device));
        Self { conv, embedding, head: LinearConfig::new(12, 3).init(device) }
    }

    fn loss(&self, (images, labels): Labelled<B>) -> Vector<B> {
        let features = MaxPool2dConfig::new([2, 2]).init().forward(self.conv.forward(images)).flatten::<2>(1, 3);
        let hint = self.embedding.forward(labels.clone().unsqueeze_dim(1)).flatten(1, 2);
        CrossEntropyLossConfig::new().init(&labels.device()).forward(self.head.forward(features * hint), labels)
    }
}

#[test]
fn per_sample_gradients_are_those_of_one_backward_pass_for_each_sample() {
    let model = Net::<OnFlex>::new();
    let model =
        Net { head: Linear { bias: model.head.bias.map(|bias| bias.set_require_grad(false)), ..model.head }, ..model };
    let (images, labels) = (varied::<Flex, 4>([4, 2, 6, 6]), ints::<Flex, 1>([0, 2, 1, 2]));
    let first = |size| (images.clone().narrow(0, 0, size), labels.clone().narrow(0, 0, size));
    let mut per_sample = per_sample_grad(Net::<T>::new(), Net::loss, &first(1)).unwrap();

    for size in [4, 3] {
        let all = per_sample.of(&model, &first(size)).unwrap();
        let weighted = all.weighted_sum(Tensor::arange(0..size as i64, &Default::default()).float());
        let mut want_weighted = Parameters::of(&model).map(|parameter| parameter.zeros_like());
        for sample in 0..size {
            let own = (
                Tensor::from_inner(images.clone().narrow(0, sample, 1)),
                Tensor::from_inner(labels.clone().narrow(0, sample, 1)),
            );
            let loss = model.loss(own);
            let want = backburn::grad(&loss, &Parameters::of(&model)).unwrap();
            want.iter().for_each(|(id, want)| assert_close(all.get(id).unwrap().narrow(0, sample, 1), &values(want)));
            let norm = want.iter().flat_map(|(_, part)| values(part)).map(|entry| entry * entry).sum::<f64>().sqrt();
            assert_close(all.norms().narrow(0, sample, 1), &[norm]);
            assert_close(all.losses().narrow(0, sample, 1), &values(loss));
            want_weighted = want_weighted.zip_map(&want, |sum, term| sum + term * sample as f32);
        }
        weighted.iter().zip(want_weighted.iter()).for_each(|((_, got), (_, want))| assert_close(got, &values(want)));
        assert!(all.get(model.head.bias.as_ref().unwrap().id).is_none());
    }
    let smaller = (varied::<Flex, 4>([4, 2, 5, 5]), labels);
    assert_says(per_sample.of(&model, &smaller).unwrap_err(), &["\"input.0\""]);
}

#[test]
fn batch_statistics_per_sample_are_refused() {
    let twin = BatchNormConfig::new(2).init::<Autodiff<T>>(&Default::default());
    let error = per_sample_grad(twin, |norm, x| norm.forward(x).sum(), &varied::<Flex, 3>([4, 2, 3])).unwrap_err();
    assert_says(error, &["running statistic", "GroupNorm"]);
}

#[test]
#[cfg(not(burn_0_22))]
fn the_rows_of_a_jacobian_go_in_one_batch() {
    let ran = |len: usize| {
        let (matrix, ran) = kernels(|| jacobian(|x: Vector<Counted>| x.sin().cumsum(0), filled([len], 0.0)).unwrap());
        let lower_triangle = (0..len * len).map(|place| f64::from(u8::from(place % len <= place / len)));
        assert_close(matrix, &lower_triangle.collect::<Vec<_>>());
        ran
    };
    assert_eq!(ran(3), ran(40));
}
