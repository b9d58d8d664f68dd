//! Broadcasts, permutations and reductions.

use super::{A, check};
use crate::support::{OnNdArray, constant, filled, ints, values, varied};
use backburn_testkit::alloc::measure;
use burn::tensor::activation::{gelu, relu};
use burn::tensor::module::linear;
use burn::tensor::{DType, Tensor, TensorData};

const FULL: [usize; 4] = [3, 5, 12, 16];
const COUNT: usize = 3 * 5 * 12 * 16;

/// Every shape that broadcasts to [`FULL`].
fn broadcasts() -> impl Iterator<Item = [usize; 4]> {
    (0..16).map(|kept: usize| std::array::from_fn(|dim| if kept >> dim & 1 == 1 { FULL[dim] } else { 1 }))
}

#[test]
fn arithmetic_is_right_for_every_broadcast_on_either_side() {
    for small in broadcasts() {
        check([COUNT, small.iter().product()], |[x, y]| {
            let (x, y) = (x.reshape(FULL) + 3.0, y.reshape(small) + 3.0);
            (y.clone() * x.clone() - y.clone()) / y.clone() + (y.clone() - x.clone()) * (y / x)
        });
    }
}

#[test]
fn operands_may_both_be_broadcast() {
    check([3 * 12, 5 * 16], |[x, y]| x.reshape([3, 1, 12, 1]) / (y.reshape([1, 5, 1, 16]) + 2.0));
}

#[test]
fn masks_are_right_for_every_broadcast() {
    for small in broadcasts() {
        let mask = || varied::<A, 4>(small).greater_elem(0.0);
        check([COUNT; 2], |[x, y]| {
            x.reshape(FULL).mask_fill(mask(), 2.0).sin().mask_where(mask().bool_not(), y.reshape(FULL))
        });
    }
}

#[test]
fn permutations_are_right() {
    for axes in [[1, 0, 2, 3], [0, 2, 1, 3], [2, 0, 1, 3], [2, 1, 0, 3], [0, 3, 1, 2]] {
        check([COUNT], |[x]| x.reshape(FULL).permute(axes).sin().swap_dims(0, 1));
    }
}

#[test]
fn the_gradient_of_a_reduction_is_right_through_whatever_it_meets_first() {
    for dim in 0..4 {
        check([COUNT], |[x]| x.reshape(FULL).square().mean_dim(dim));
        check([COUNT], |[x]| relu(x.reshape(FULL)).sum_dim(dim));
        check([COUNT], |[x]| (-x.sin().reshape([5, 3, 16, 12]).swap_dims(0, 1).reshape(FULL) / 3.0).sum_dim(dim));
        check([COUNT], |[x]| x.sin().reshape([15, 192]).reshape(FULL).sum_dim(dim));
        check([COUNT; 2], |[x, y]| Tensor::cat(vec![x.reshape(FULL).sin(), y.reshape(FULL)], 1).mean_dim(dim));
    }
}

#[test]
fn batch_statistics_are_right() {
    check([COUNT, 5], |[x, gamma]| {
        let per_channel = |x: Tensor<A, 4>| x.swap_dims(0, 1).reshape([5, -1]).mean_dim(1).reshape([1, 5, 1, 1]);
        let centred = x.clone().reshape(FULL) - per_channel(x.reshape(FULL));
        centred.clone() / (per_channel(centred.square()) + 1e-5).sqrt() * gamma.reshape([1, 5, 1, 1])
    });
}

#[test]
fn a_product_is_right_when_its_result_outweighs_its_operands() {
    check([256 * 3, 3 * 256, 256], |[x, w, b]| linear(x.reshape([4, 64, 3]), w.reshape([3, 256]), Some(b)));
    check([256 * 3, 3 * 256], |[x, w]| x.reshape([4, 3, 64]).transpose().matmul(w.reshape([1, 256, 3]).transpose()));
}

#[test]
fn one_number_may_be_the_bias_of_all_columns() {
    for rows in [2, 32] {
        check([2 * rows * 3, 3 * 8, 1], |[x, w, b]| linear(x.reshape([2, rows, 3]), w.reshape([3, 8]), Some(b)).sin());
    }
}

#[test]
fn the_gradient_of_a_shared_divisor_does_not_overflow_in_half_precision() {
    let half = |shape| filled::<A, 2>(shape, 1000.0).cast(DType::F16);
    let divisor = half([1, 1]).require_grad();
    let grads = (half([8, 16]) / divisor.clone() * 1024.0).backward();
    assert!((values(divisor.grad(&grads).unwrap())[0] + 131.072).abs() < 2.0);
}

#[test]
fn the_gradient_of_a_sum_is_not_written_out_for_each_part_of_a_cat() {
    let parts = (0..100).map(|_| varied::<OnNdArray, 2>([1, 256]).require_grad()).collect();
    let loss = Tensor::cat(parts, 0).sum();
    let (_, usage) = measure(|| loss.backward());
    assert!(usage.peak < 100 * 256 * 4 * 2, "{usage:?}");
}

#[test]
fn a_few_rows_of_a_large_table_get_the_sums_of_their_lookups() {
    check([40 * 3], |[table]| {
        let rows = |indices: [i32; 4]| table.clone().reshape([40, 3]).select(0, ints(indices));
        rows([39, 7, 7, 0]) * rows([7, 1, 39, 39])
    });
}

#[test]
fn the_slope_of_gelu_in_single_precision_is_right_to_its_rounding() {
    let points: Vec<f32> = (-20_000..=20_000).map(|i| i as f32 / 2000.0).chain([-1e15, 1e15, 1e-30]).collect();
    let slopes = |dtype| {
        let x = constant::<A, 1>(TensorData::new(points.clone(), [points.len()])).cast(dtype).require_grad();
        values(x.grad(&gelu(x.clone()).sum().backward()).unwrap())
    };
    let errors = slopes(DType::F32).into_iter().zip(slopes(DType::F64)).map(|(single, double)| (single - double).abs());
    assert_eq!(errors.filter(|error| error.is_nan() || *error > 5e-7).count(), 0);
}
