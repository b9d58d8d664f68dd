//! Jacobians by the cheaper mode, and sparse ones by colours.

use super::Vector;
use crate::support::{OnFlex as A, assert_close, assert_grad, assert_says, constant, leaf, values, varied};
use backburn::prelude::*;
use backburn::{Sparsity, custom_vjp, hvp, jacobian, jvp, sparse_hessian, sparse_jacobian};
use backburn_testkit::alloc::measure;
use burn::tensor::Tensor;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// `x`, with a count of the backward passes through it.
fn counted(x: Vector, passes: &Arc<AtomicUsize>) -> Vector {
    let passes = passes.clone();
    custom_vjp(
        x,
        |x| x,
        move |_, _, grad| {
            passes.fetch_add(1, Relaxed);
            grad
        },
    )
}

fn curve(p: Vector, t: &Vector) -> Vector {
    p.clone().narrow(0, 0, 1) * (t.clone() * p.clone().narrow(0, 1, 1)).exp() + p.narrow(0, 2, 1)
}

#[test]
fn a_tall_jacobian_takes_a_sweep_for_each_column_and_can_be_differentiated() {
    let (t, p) = (varied::<A, 1>([4000]), leaf::<A, 1>([2.0, 0.5, 1.0]));
    let (matrix, whole) = measure(|| jacobian(|p| curve(p, &t), p.clone()).unwrap());
    let (_, column) = measure(|| jvp(|p| curve(p, &t), p.clone(), p.ones_like()).unwrap());
    assert!(whole.allocations < 6 * column.allocations && whole.peak < 6 * column.peak, "{whole:?}, {column:?}");
    let row = |t: f64| [(0.5 * t).exp(), 2.0 * t * (0.5 * t).exp(), 1.0];
    assert_close(matrix.clone(), &Vec::from_iter(values(t.clone()).into_iter().flat_map(row)));
    let [first, slope] = [values(t.clone())[0], values(matrix.clone())[1]];
    assert_grad(&p, &matrix.slice([0..1, 1..2]).sum().backward(), &[slope / 2.0, slope * first, 0.0]);
}

#[test]
fn a_function_without_a_forward_derivative_goes_by_rows() {
    let hooked = |x: Vector| x.hook(|grad| grad * 2.0) * constant([1.0, 2.0, 3.0, 4.0, 5.0]);
    assert_close(jacobian(hooked, constant([1.0])).unwrap(), &[2.0, 4.0, 6.0, 8.0, 10.0]);
    let column = Sparsity::new([5, 1], (0..5).rev().map(|row| [row, 0])).unwrap();
    assert_close(sparse_jacobian(hooked, constant([1.0]), &column).unwrap(), &[10.0, 8.0, 6.0, 4.0, 2.0]);
}

/// `x[i - 1] x[i]² + 3 x[i + 1]`, with zeros beyond the ends.
fn stencil(x: Vector) -> Vector {
    let (n, zero) = (x.dims()[0], constant::<A, 1>([0.0]));
    let padded = Tensor::cat(vec![zero.clone(), x.clone(), zero], 0);
    padded.clone().narrow(0, 0, n) * x.square() + padded.narrow(0, 2, n) * 3.0
}

#[test]
fn a_tridiagonal_jacobian_of_ten_thousand_rows_takes_three_passes() {
    let (x, band, passes) = (varied::<A, 1>([10_000]), Sparsity::banded(10_000, 1, 1), Arc::default());
    let entries = sparse_jacobian(|x| stencil(counted(x, &passes)), x.clone(), &band).unwrap();
    let at = values(x.clone());
    let entry = |&[row, column]: &[usize; 2]| match column + 1 - row {
        0 => at[row] * at[row],
        1 => 2.0 * at[row] * row.checked_sub(1).map_or(0.0, |before| at[before]),
        _ => 3.0,
    };
    let want = Vec::from_iter(band.entries().iter().map(entry));
    assert_close(entries, &want);
    assert_close(sparse_jacobian(stencil, x, &band).unwrap(), &want);
    assert_eq!((band.passes(), passes.load(Relaxed)), (3, 3));
}

#[test]
fn random_patterns_give_the_entries_of_their_matrices() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (rows, columns, density) = (random.usize(1..12), random.usize(1..12), random.f64() * 0.5);
        let all =
            Vec::from_iter((0..rows * columns).map(|_| if random.f64() < density { random.f64() + 1.0 } else { 0.0 }));
        let mut places = Vec::from_iter((0..all.len()).filter(|&place| all[place] != 0.0));
        random.shuffle(&mut places);
        let pattern =
            Sparsity::new([rows, columns], places.iter().map(|place| [place / columns, place % columns])).unwrap();
        let linear = |x: Vector| constant::<A, 1>(&all[..]).reshape([rows, columns]).matmul(x.reshape([columns, 1]));
        let got = sparse_jacobian(linear, varied([columns]), &pattern).unwrap();
        assert_close(got, &Vec::from_iter(places.iter().map(|&place| all[place])));
    }
}

#[test]
fn a_full_row_is_coloured_by_rows_and_a_full_column_by_columns() {
    let arrow =
        |place: fn(usize) -> [usize; 2]| Sparsity::new([50_000; 2], (0..50_000).flat_map(|at| [[at, at], place(at)]));
    assert_eq!([arrow(|at| [0, at]), arrow(|at| [at, 0])].map(|pattern| pattern.unwrap().passes()), [2, 2]);
}

#[test]
fn a_sparse_hessian_has_the_entries_of_the_whole() {
    let chain = |x: Vector| (x.clone().narrow(0, 0, 2) * x.narrow(0, 1, 2).square()).sum();
    let entries = sparse_hessian(chain, constant([1.0, 2.0, 3.0]), &Sparsity::banded(3, 1, 1)).unwrap();
    assert_close(entries, &[0.0, 4.0, 4.0, 2.0, 6.0, 6.0, 4.0]);
}

#[test]
fn a_pattern_that_does_not_fit_is_refused() {
    assert_says(Sparsity::new([2, 2], [[0, 2]]).unwrap_err(), &["[0, 2]", "[2, 2]"]);
    assert_says(sparse_jacobian(stencil, varied([3]), &Sparsity::banded(4, 1, 1)).unwrap_err(), &["[4, 4]", "[3, 3]"]);
}

#[test]
fn a_tracked_direction_keeps_none_of_the_graph_of_an_untracked_point() {
    const BYTES: isize = 4 * 10_000;
    let (x, v) = (varied::<A, 1>([10_000]), varied::<A, 1>([10_000]).require_grad());
    let deep = |x: Vector| (0..8).fold(x, |x, _| x.sin());
    let (y, usage) = measure(|| jvp(deep, x.clone(), v.clone()).unwrap().0);
    assert!(y.op().is_none() && usage.live < 2 * BYTES, "{usage:?}");

    let product = hvp(|x: Vector| x.powi_scalar(3).sum(), x.clone(), v.clone()).unwrap();
    assert_grad(&v, &product.sum().backward(), &values(x * 6.0));
}
