//! Per-sample gradients that stay in their factors: those of tables, and of layers that a few rows pass.

use super::*;
use crate::support::{OnFlex, OnNdArray, assert_close, ints, values, varied};
use backburn::prelude::*;
use backburn::{Autodiff, per_sample_grad};
use backburn_testkit::alloc::measure;
use burn::module::Param;
use burn::tensor::activation::log_softmax;
use burn::tensor::module::embedding;
use burn::tensor::{Int, TensorData};

/// One table in two places.
type Tied<B> = Vec<Param<Tensor<B, 2>>>;

#[derive(Clone, Copy, Debug)]
enum Use {
    Lookup,
    /// A lookup in each place, with other tokens.
    TwoLookups,
    /// A lookup, and the head in the place with this number.
    Head(usize),
    /// A lookup, and one among the columns of the transpose.
    Transpose,
    /// A lookup, and one of columns.
    Columns,
    /// A lookup, and a penalty on all entries, whose gradient has no factors.
    Penalty(usize),
}

fn tied<B: Backend>(size: [usize; 2]) -> Tied<B> {
    vec![Param::from_tensor(varied(size) * 0.5); 2]
}

fn loss<B: Backend>(tables: &Tied<B>, tokens: Tensor<B, 2, Int>, usage: Use) -> Tensor<B, 1> {
    let rows = embedding(tables[0].val(), tokens.clone());
    let (others, second) = (tokens.clone().flip([1]).div_scalar(2), tables[1].val());
    let rest = match usage {
        Use::Lookup => second.select(0, tokens.flatten(0, 1)).sum() * 0.5,
        Use::TwoLookups => (embedding(second, others) * rows.clone()).sum(),
        Use::Head(place) => {
            let logits = rows.clone().matmul(tables[place].val().transpose().unsqueeze());
            let again = embedding(second, others.clone()).sum();
            again - log_softmax(logits, 2).gather(2, others.unsqueeze_dim(2)).sum()
        }
        Use::Transpose => second.transpose().select(1, others.flatten(0, 1)).sin().sum(),
        Use::Columns => second.select(1, others.flatten(0, 1)).sin().mean(),
        Use::Penalty(place) => tables[place].val().square().mean() + embedding(second, others).sum(),
    };
    rows.sin().sum() + rest
}

#[test]
fn norms_and_sums_are_those_of_one_backward_pass_for_each_sample() {
    fn check<A: Differentiable>(usage: Use) {
        let (size, weights) = ([60, 32], [0.5, -2.0, 3.0]);
        let (model, tokens) = (tied::<A>(size), ints::<A::InnerBackend, 2>([[3, 7, 3], [0, 0, 0], [59, 2, 4]]));
        let twin = tied::<Autodiff<Trace<A::InnerBackend>>>(size);
        let mut per_sample = per_sample_grad(twin, |twin, tokens| loss(twin, tokens, usage), &tokens).unwrap();
        let all = per_sample.of(&model, &tokens).unwrap();

        let mut sum = Tensor::zeros(size, &Default::default());
        for (sample, own) in tokens.split(1, 0).into_iter().enumerate() {
            let want = model[0].grad(&loss(&model, Tensor::from_inner(own), usage).backward()).unwrap();
            assert_close(all.get(model[0].id).unwrap().narrow(0, sample, 1), &values(want.clone()));
            assert_close(all.norms().narrow(0, sample, 1), &values(want.clone().square().sum().sqrt()));
            sum = sum + want * weights[sample];
        }
        assert_close(all.weighted_sum(weights.into()).get::<2>(model[0].id).unwrap(), &values(sum));
    }
    use Use::*;
    for usage in [Lookup, TwoLookups, Head(0), Head(1), Transpose, Columns, Penalty(0), Penalty(1)] {
        println!("{usage:?}");
        check::<OnFlex>(usage);
        check::<OnNdArray>(usage);
    }
}

#[test]
fn a_clipped_sum_takes_a_few_tables_and_not_one_for_each_sample() {
    let (size, samples, length) = ([4096, 128], 64, 2);
    let tokens = (0..samples * length).map(|place| (place * place % 7) as i64).collect();
    let (model, tokens) = (tied::<OnFlex>(size), ints::<Flex, 2>(TensorData::new(tokens, [samples, length])));
    // The logits of the batch are as large as the table.
    for (usage, most) in [(Use::Lookup, 2.5), (Use::TwoLookups, 2.5), (Use::Head(0), 6.0), (Use::Head(1), 6.0)] {
        let twin = tied::<Autodiff<T>>(size);
        let mut per_sample = per_sample_grad(twin, |twin, tokens| loss(twin, tokens, usage), &tokens).unwrap();
        let (_, heap) = measure(|| {
            let all = per_sample.of(&model, &tokens).unwrap();
            all.weighted_sum(all.norms().clamp_min(1.0).recip())
        });
        let tables = heap.peak as f64 / (4 * size[0] * size[1]) as f64;
        assert!(tables < most, "{tables} tables for {usage:?}");
    }
}

#[test]
fn lookups_that_cancel_have_a_norm_of_about_zero_and_no_nan() {
    let (model, tokens) = (Param::from_tensor(varied::<OnFlex, 2>([60, 32])), ints::<Flex, 2>([[5, 5, 5]]));
    let twin = Param::from_tensor(varied::<Autodiff<T>, 2>([60, 32]));
    let cancelling = |twin: &Param<Tensor<Autodiff<T>, 2>>, tokens| {
        let slopes = Tensor::<_, 1>::from([0.1, 0.7, -0.8]).reshape([1, 3, 1]) * varied([1, 1, 32]);
        (embedding(twin.val(), tokens) * slopes).sum()
    };
    let norms = per_sample_grad(twin, cancelling, &tokens).unwrap().of(&model, &tokens).unwrap().norms();
    assert!(norms.into_scalar() < 1e-2);
}
