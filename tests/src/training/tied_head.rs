//! A large table that is both an embedding and, transposed, the head.

use crate::support::{OnFlex as A, ints, values, varied};
use backburn::prelude::*;
use backburn_testkit::alloc::measure;
use burn::tensor::Tensor;

const ROWS: usize = 4096;
const WIDTH: usize = 1024;

/// Three uses of the transpose, of which one looks up a column, and one of the table itself.
fn loss(table: &Tensor<A, 2>, transpose: impl Fn() -> Tensor<A, 2>) -> Tensor<A, 1> {
    let head = |scale: f64| (features() * scale).matmul(transpose()).mul(weights()).sum();
    let row = table.clone().select(0, ints([5])).sum();
    row + head(1.0) + transpose().select(1, ints([7, 7])).sum() + head(2.0)
}

fn features() -> Tensor<A, 2> {
    varied([1, WIDTH])
}

fn weights() -> Tensor<A, 2> {
    varied([1, ROWS])
}

/// Checks some rows, in which `lookups` adds a constant to three times the outer product.
#[track_caller]
fn assert_gradient(gradient: Tensor<A, 2>, lookups: [f64; 4]) {
    let (features, weights) = (values(features()), values(weights()));
    for (row, constant) in [0, 5, 7, ROWS - 1].into_iter().zip(lookups) {
        let got = values(gradient.clone().narrow(0, row, 1));
        let want = features.iter().map(|feature| 3.0 * weights[row] * feature + constant);
        assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-5), "row {row}");
    }
}

#[test]
fn its_gradient_takes_twice_its_size_at_most() {
    let table = Tensor::<A, 2>::zeros([ROWS, WIDTH], &Default::default()).require_grad();
    let loss = loss(&table, || table.clone().transpose());
    let (grads, usage) = measure(|| loss.backward());
    assert_gradient(Tensor::from_inner(table.grad(&grads).unwrap()), [0.0, 1.0, 2.0, 0.0]);
    assert!((usage.peak as f64) < 2.1 * (4 * ROWS * WIDTH) as f64, "{usage:?}");
}

#[test]
fn a_recorded_pass_and_one_that_asks_for_the_transpose_get_all_of_it() {
    let table = Tensor::<A, 2>::zeros([ROWS, WIDTH], &Default::default()).require_grad();
    let view = table.clone().transpose();
    let loss = loss(&table, || view.clone());
    assert_gradient(loss.pass().create_graph().unwrap().of(&table), [0.0, 1.0, 2.0, 0.0]);

    let of_view = |grads| Tensor::from_inner(view.grad(&grads).unwrap()).transpose();
    assert_gradient(of_view(loss.pass().retain().wrt(&view).run().unwrap()), [0.0, 0.0, 2.0, 0.0]);
    view.clone().retain_grad();
    assert_gradient(of_view(loss.backward()), [0.0, 0.0, 2.0, 0.0]);
}
