//! A residual tower with dropout, for any backend.

use crate::support::{OnFlex, OnNdArray, constant, values, varied};
use backburn::{Differentiable, checkpoint, hvp, with_budget};
use burn::tensor::backend::AutodiffBackend;
use burn::tensor::{Distribution, Tensor, TensorData};

const SIDE: usize = 32;

/// A block, given its input and its mask.
type Block<'a, A> = &'a dyn Fn(Tensor<A, 2>, Tensor<A, 2>) -> Tensor<A, 2>;

/// Checks that regions and a quarter of the memory give the gradient of keeping everything, within `tolerance`.
pub fn assert_recomputation_keeps_gradients<A: AutodiffBackend>(tolerance: f64) {
    let weight = (varied::<A, 2>([SIDE, SIDE]) * 0.1).require_grad();
    let block = |x: Tensor<A, 2>, mask: Tensor<A, 2>| x.clone() + x.matmul(weight.clone()).tanh() * mask;
    let gradient = |block: Block<A>, mask: &mut dyn FnMut(usize) -> Tensor<A, 2>| {
        values(weight.grad(&(0..24).map(mask).fold(varied([SIDE, SIDE]), block).mean().backward()).unwrap())
    };

    // Only masks that are drawn in the step can be packed. Copies of them serve the steps that it is compared with.
    let mut drawn = Vec::new();
    let mut draw = |_| {
        let mask = Tensor::<A, 2>::random([SIDE, SIDE], Distribution::Bernoulli(0.9), &Default::default());
        drawn.push(TensorData::new(values(mask.clone()), [SIDE, SIDE]));
        mask
    };
    let everything = with_budget(usize::MAX, || gradient(&block, &mut draw)).1.peak_bytes();
    let (got, report) = with_budget(everything / 4, || gradient(&block, &mut draw));
    assert!(report.overshoot_bytes() == 0 && report.packed_masks() > 0 && report.recomputed_ops() > 24, "{report}");

    let same_masks = |layer: usize| constant(drawn[24 + layer].clone());
    let want = gradient(&block, &mut { same_masks });
    let assert_same = |got: Vec<f64>| assert!(got.iter().zip(&want).all(|(a, b)| (a - b).abs() <= tolerance));
    assert!(want.iter().any(|entry| entry.abs() > 1e-3));
    assert_same(got);

    let in_regions = || gradient(&|x, mask| checkpoint(|| block(x, mask)), &mut { same_masks });
    assert_same(in_regions());
    let (got, report) = with_budget(usize::MAX, in_regions);
    assert_same(got);
    assert!(report.peak_bytes() < everything * 4 / 5, "{report}");
}

/// Checks the same of a Hessian-vector product, in half of the memory.
pub fn assert_recomputation_keeps_second_derivatives<A: Differentiable>(tolerance: f64) {
    let product = |in_regions: bool| {
        let loss = |weight: Tensor<A, 2>| {
            let block = |x: Tensor<A, 2>| x.clone() + x.matmul(weight.clone()).tanh();
            let layer = |x, _| if in_regions { checkpoint(|| block(x)) } else { block(x) };
            (0..12).fold(varied([SIDE, SIDE]), layer).square().mean()
        };
        values(hvp(loss, varied([SIDE, SIDE]) * 0.1, varied([SIDE, SIDE])).unwrap())
    };
    let (want, everything) = with_budget(usize::MAX, || product(false));
    let scale = want.iter().fold(0.0, |largest: f64, entry| largest.max(entry.abs()));
    assert!(scale > 1e-3);

    let (within_budget, report) = with_budget(everything.peak_bytes() / 2, || product(false));
    assert!(report.overshoot_bytes() == 0 && report.recomputed_ops() > 0, "{report}");
    for got in [within_budget, product(true)] {
        assert!(got.iter().zip(&want).all(|(a, b)| (a - b).abs() <= tolerance * scale));
    }
}

#[test]
fn recomputation_changes_no_bit_of_a_towers_second_derivative() {
    assert_recomputation_keeps_second_derivatives::<OnFlex>(0.0);
    assert_recomputation_keeps_second_derivatives::<OnNdArray>(0.0);
}

#[test]
fn recomputation_changes_no_bit_of_a_tower() {
    assert_recomputation_keeps_gradients::<OnFlex>(0.0);
    assert_recomputation_keeps_gradients::<OnNdArray>(0.0);
}
