//! The cures for CubeCL that only large or particular inputs reach.

use super::Unfused;
use crate::support::{assert_close, assert_grad, filled, ints, varied};
use backburn::with_budget;
use backburn_testkit::strategy::Switched;
use burn::tensor::ops::ConvOptions;
use burn::tensor::{IndexingUpdateOp, Tensor, TensorData, module};

type A = backburn::Autodiff<Unfused, Switched>;

/// Enough to be split into groups, of which the last is not full.
const LOOKUPS: usize = 3 * 2731;

/// The corners of a 2 by 2 matrix but for the last, in turn.
fn corners() -> Tensor<A, 2, burn::tensor::Int> {
    let tuples = (0..LOOKUPS as i32).flat_map(|turn| [turn % 3 / 2, turn % 3 % 2]);
    ints(TensorData::new(tuples.collect(), [LOOKUPS, 2]))
}

#[test]
fn many_full_index_tuples_all_add_to_the_gradient() {
    let x = filled::<A, 2>([2, 2], 1.0).require_grad();
    assert_grad(&x, &x.clone().gather_nd::<2, 1>(corners()).backward(), &[2731.0, 2731.0, 2731.0, 0.0]);
}

#[test]
fn no_value_is_lost_where_scattered_tuples_repeat() {
    let sums = filled::<A, 2>([2, 2], 0.0).scatter_nd(corners(), filled::<A, 1>([LOOKUPS], 1.0), IndexingUpdateOp::Add);
    assert_close(sums, &[2731.0, 2731.0, 2731.0, 0.0]);
}

/// The result of a convolution has its channels last, so flattening copies it.
#[test]
fn a_budget_is_charged_for_flattening_the_result_of_a_convolution() {
    let (x, weight) = (varied::<A, 4>([2, 1, 8, 8]), varied::<A, 4>([16, 1, 1, 1]).require_grad());
    let step = || {
        let y = module::conv2d(x.clone(), weight.clone(), None, ConvOptions::new([1; 2], [0; 2], [1; 2], 1));
        (y.clone().flatten::<2>(1, 3), y)
    };
    assert!(with_budget(usize::MAX, step).1.peak_bytes() >= 2 * (2 * 16 * 8 * 8 * 4));
}
