//! Tensors so large that `kernels/` takes other ways on flex. They were chosen for its previous release.

use burn::tensor::activation::{gelu, log_softmax, softmax};
use burn::tensor::ops::ConvOptions;
use burn::tensor::{Bool, Device, Int, Tensor, module};

use crate::support::{assert_near, device, doubles, scattered, values};

/// Holds the output of `f` to plain flex, and each gradient to a finite difference along one direction.
#[track_caller]
fn check<const N: usize, const D: usize>(counts: [usize; N], f: impl Fn([Tensor<1>; N]) -> Tensor<D>) {
    const STEP: f64 = 1e-6;
    let draw = |input: usize, seed, device: &Device| doubles(scattered(counts[input], seed), [counts[input]], device);
    let leaves: [_; N] = std::array::from_fn(|input| draw(input, input, &device()).require_grad());
    let y = f(leaves.clone());
    let weights = doubles(scattered(y.shape().num_elements(), N), y.dims(), &Device::flex());
    assert_near(&values(y.clone()), &values(f(leaves.clone().map(Tensor::inner))));

    let gradients = (y * weights.clone()).sum().backward();
    for (input, leaf) in leaves.iter().enumerate() {
        let direction = draw(input, N + 1, &Device::flex());
        let loss = |step: f64| {
            let mut moved = leaves.clone().map(Tensor::inner);
            moved[input] = moved[input].clone() + direction.clone() * step;
            values((f(moved) * weights.clone()).sum())[0]
        };
        let slope = (leaf.grad(&gradients).expect("a gradient") * direction.clone()).sum();
        assert_near(&values(slope), &[(loss(STEP) - loss(-STEP)) / (2.0 * STEP)]);
    }
}

#[test]
fn attention_permutes_broadcasts_and_masks() {
    check([2 * 32 * 64, 4 * 32], |[x, bias]| {
        let mask = Tensor::<2, Bool>::tril_mask([32, 32], 0, &x.device()).reshape([1, 1, 32, 32]);
        let heads = x.reshape([2, 32, 4, 16]).swap_dims(1, 2);
        let scores = heads.clone().matmul(heads.clone().transpose()) + bias.reshape([1, 4, 1, 32]);
        let mixed = softmax(scores.mask_fill(mask, -1e4), 3).matmul(heads).swap_dims(1, 2);
        mixed.clone() - mixed.mean_dim(1)
    });
}

#[test]
fn a_language_model_looks_up_and_projects() {
    check([1024 * 16, 16 * 600, 600], |[table, weight, bias]| {
        let tokens = (Tensor::<1, Int>::arange(0..128, &table.device()) * 7 % 100).reshape([4, 32]);
        let x = module::embedding(table.reshape([1024, 16]), tokens.clone());
        log_softmax(module::linear(x, weight.reshape([16, 600]), Some(bias)), 2).gather(2, tokens.reshape([4, 32, 1]))
    });
}

#[test]
fn convolutions_have_many_patches() {
    for stride in [1, 2] {
        check([5 * 4 * 24 * 24, 6 * 4 * 9], |[x, weight]| {
            let options = ConvOptions::new([stride; 2], [1; 2], [1; 2], 1);
            module::conv2d(x.reshape([5, 4, 24, 24]), weight.reshape([6, 4, 3, 3]), None, options)
        });
    }
}

#[test]
fn gelu_has_its_own_formula_in_single_precision() {
    let points = scattered(1 << 15, 0);
    let x = Tensor::<1>::from_data(points.as_slice(), &device()).require_grad();
    let at = |step: f64| gelu((doubles(points.clone(), [points.len()], &Device::flex()) + step) * 3.0);

    let gradient = x.grad(&gelu(x.clone() * 3.0).backward()).unwrap();
    assert_near(&values(gradient), &values((at(1e-6) - at(-1e-6)) / 2e-6));
}
