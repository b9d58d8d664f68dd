//! Linear algebra beyond the corpus: large, singular and empty matrices, repeated values, and memory.

use crate::support::{
    OnFlex as A, assert_close, assert_grad, assert_says, constant, filled, leaf, panic_of, values, varied,
};
use backburn::linalg::{cholesky, eigh, slogdet, solve, solve_triangular, svd};
use backburn::program::Feeds;
use backburn::{Program, autocast};
use backburn_testkit::alloc::measure;
use burn::tensor::{DType, FloatDType, Tensor};
use burn_flex::Flex;

type Matrix = Tensor<A, 2>;

fn eye(n: usize) -> Matrix {
    Tensor::eye(n, &Default::default())
}

fn largest<const D: usize>(x: Tensor<A, D>) -> f64 {
    values(x.abs().max())[0]
}

#[test]
fn the_factors_of_a_large_matrix_multiply_back_to_it() {
    let a = (varied::<A, 2>([100, 100]) * 977.0).sin();
    let (spd, b) = (a.clone().matmul(a.clone().transpose()) / 100.0 + eye(100), a.clone().narrow(1, 0, 70));
    let factor = cholesky(spd.clone());
    assert!(largest(factor.clone().matmul(factor.clone().transpose()) - spd.clone()) < 1e-4);
    assert!(largest(factor.clone().matmul(solve_triangular(factor, b.clone(), false)) - b.clone()) < 1e-4);
    assert!(largest(spd.clone().matmul(solve(spd.clone(), b.clone())) - b.clone()) < 1e-3);
    let (w, v) = eigh::<A, 2, 1>(spd.clone());
    assert!(largest((v.clone() * w.unsqueeze()).matmul(v.transpose()) - spd) < 1e-3);
    let (u, s, vt) = svd::<A, 2, 1>(b.clone());
    assert!(largest((u * s.unsqueeze()).matmul(vt) - b) < 1e-3);
}

#[test]
fn a_determinant_far_below_the_range_of_its_type_has_its_logarithm() {
    let a = (eye(128).flip([0]) * 0.01).require_grad();
    let (sign, log) = slogdet::<A, 2, 1>(a.clone());
    assert_close(Tensor::cat(vec![sign, log.clone()], 0), &[1.0, 128.0 * 0.01_f64.ln()]);
    assert_grad(&a, &log.backward(), &values(a.clone() * 1e4));
}

#[test]
fn a_matrix_without_a_result_is_named_by_its_place_in_the_batch() {
    let batch =
        |last: [[f64; 2]; 2]| constant::<A, 4>([[[[2.0, 0.0], [0.0, 2.0]], [[1.0, 0.0], [0.0, 1.0]]], [last, last]]);
    let (singular, sides) = (|| batch([[1.0, 2.0], [2.0, 4.0]]), || filled::<A, 4>([1, 1, 2, 1], 1.0));
    assert_says(
        panic_of(|| cholesky(batch([[1.0, 2.0], [2.0, 1.0]]))),
        &["cholesky", "item [1, 0]", "positive definite", "Add"],
    );
    assert_says(panic_of(|| solve(singular(), sides())), &["solve", "item [1, 0]", "singular"]);
    assert_says(panic_of(|| slogdet::<A, 4, 3>(singular())), &["slogdet", "item [1, 0]", "singular"]);
    assert_says(
        panic_of(|| solve_triangular(batch([[1.0, 2.0], [2.0, 0.0]]), sides(), true)),
        &["item [1, 0]", "row 1"],
    );
    assert_says(panic_of(|| eigh::<A, 4, 3>(batch([[f64::NAN; 2]; 2]))), &["eigh", "item [1, 0]", "NaN"]);
    // Its last pivot is only rounding, while that of a badly scaled matrix is not.
    let rounded = constant::<A, 2>([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]);
    assert_says(panic_of(|| solve(rounded, eye(3))), &["singular"]);
    assert_close(solve(constant::<A, 2>([[1e10, 0.0], [0.0, 1e-10]]), constant([[1e10], [2e-10]])), &[1.0, 2.0]);
}

#[test]
fn shapes_that_do_not_fit_are_refused_with_the_op_and_the_shapes() {
    assert_says(panic_of(|| cholesky(varied::<A, 2>([2, 3]))), &["cholesky", "[2, 3]", "one length"]);
    assert_says(panic_of(|| cholesky(varied::<A, 1>([2]))), &["cholesky", "[2]", "at least two"]);
    assert_says(panic_of(|| solve(eye(3), varied([2, 3]))), &["solve", "[3, 3], [2, 3]", "a row for each"]);
    assert_says(panic_of(|| solve(varied::<A, 3>([2, 1, 1]), varied([3, 1, 1]))), &["solve", "[2, 1, 1], [3, 1, 1]"]);
}

#[test]
fn empty_matrices_and_batches_have_empty_factors() {
    assert_eq!(cholesky(filled::<A, 3>([0, 2, 2], 1.0)).dims(), [0, 2, 2]);
    assert_eq!(solve(eye(2), filled([2, 0], 1.0)).dims(), [2, 0]);
    assert_eq!(svd::<A, 2, 1>(filled([3, 0], 1.0)).0.dims(), [3, 0]);
    let (sign, log) = slogdet::<A, 2, 1>(filled([0, 0], 1.0));
    assert_eq!([values(sign), values(log)], [[1.0], [0.0]]);
}

#[test]
fn repeated_values_leave_finite_what_does_not_read_their_vectors() {
    let a = leaf::<A, 2>([[2.0, 0.0, 0.0], [0.0, 2.0, 0.0], [0.0, 0.0, 3.0]]);
    let (w, v) = eigh::<A, 2, 1>(a.clone());
    let grads = w.square().sum().backward();
    assert_grad(&a, &grads, &values(a.clone() * 2.0));
    assert_grad(&a, &svd::<A, 2, 1>(a.clone()).1.sum().backward(), &values(eye(3)));
    drop(v);

    // The top vector turns by what couples it to another axis, over the gap.
    let top = eigh::<A, 2, 1>(a.clone()).1.slice([0..1, 2..3]);
    assert_grad(&a, &top.sum().backward(), &[0.0, 0.0, 0.5, 0.0, 0.0, 0.0, 0.5, 0.0, 0.0]);
    let tied = eigh::<A, 2, 1>(a.clone()).1.narrow(1, 0, 1).sum().backward();
    assert!(values(a.grad(&tied).unwrap()).iter().any(|entry| !entry.is_finite()));
}

#[test]
fn half_precision_is_factored_in_single() {
    let a = constant::<A, 2>([[4.0, 2.0], [2.0, 10.0]]);
    let (half, cast) =
        (cholesky(a.clone().cast(FloatDType::F16)), autocast(FloatDType::BF16, || cholesky(a.clone().matmul(eye(2)))));
    assert_eq!([half.dtype(), cast.dtype()], [DType::F16, DType::F32]);
    assert_eq!([values(half), values(cast)], [[2.0, 0.0, 1.0, 3.0]; 2]);
}

#[test]
fn a_marginal_likelihood_and_its_gradient_take_at_most_eight_matrices() {
    const N: usize = 250;
    let (x, scale) = (varied::<A, 2>([N, 1]) * 9.0, leaf::<A, 2>([[0.5]]));
    // The first product of a thread takes room for packing, of about the size of its cache.
    cholesky(eye(N));
    let (grads, usage) = measure(|| {
        let kernel = ((x.clone() - x.clone().transpose()).square() * -scale.clone()).exp() + eye(N) * 0.1;
        let factor = cholesky(kernel);
        let logs = (factor.clone() * eye(N)).sum_dim(1).log();
        (solve_triangular(factor, x.clone().sin(), false).square() * 0.5 + logs).sum().backward()
    });
    assert!(values(scale.grad(&grads).unwrap())[0].is_finite());
    assert!(usage.peak as usize <= 8 * 4 * N * N, "{} matrices", usage.peak as f64 / (4 * N * N) as f64);
}

/// `log |det a|`, plus the sums of the Cholesky factor, of `a⁻¹ a`, and of the eigenvalues and the singular values.
const STORED: &str = include_str!("../../fixtures/linalg-program.json");

#[test]
fn a_stored_program_with_each_op_still_runs() {
    let feeds = Feeds::new().with("input.0", constant::<Flex, 2>([[4.0, 0.0], [0.0, 1.0]]));
    let outputs = Program::from_json(STORED).unwrap().eval_all(feeds).unwrap();
    assert_close(outputs.float::<1>("output.0").unwrap(), &[4.0_f64.ln() + 3.0 + 2.0 + 5.0 + 5.0]);
    assert_close(outputs.float::<2>("grad.input.0").unwrap(), &[0.25 + 0.25 + 2.0, 0.25, 0.25, 1.0 + 0.5 + 2.0]);
}
