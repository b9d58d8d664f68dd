//! Linear algebra with derivatives, on any backend. The last two axes of a tensor are a matrix, and the others a batch.
//!
//! It runs on the host, in `f32` or `f64`. Each function panics if the shapes do not fit, or a matrix has no such result;
//! the message then names its place in the batch.

use backburn_core::formulas::linalg;
use burn_backend::Backend;
use burn_tensor::Tensor;

use crate::runtime::{Concrete, Value};
use crate::tensors::{primitive, tensor};

/// The lower triangular `l` for which `l · lᵀ` is the symmetric part of `a`, which must be positive definite.
#[track_caller]
pub fn cholesky<B: Backend, const D: usize>(a: Tensor<B, D>) -> Tensor<B, D> {
    result(linalg::cholesky(operand(a)))
}

/// The `x` for which `a · x` is `b [.., n, columns]`. The batches broadcast.
#[track_caller]
pub fn solve<B: Backend, const D: usize>(a: Tensor<B, D>, b: Tensor<B, D>) -> Tensor<B, D> {
    result(linalg::solve(operand(a), operand(b)))
}

/// Like [`solve`], and reads only the `upper` triangle of `a`, or else the lower one.
#[track_caller]
pub fn solve_triangular<B: Backend, const D: usize>(a: Tensor<B, D>, b: Tensor<B, D>, upper: bool) -> Tensor<B, D> {
    result(linalg::solve_triangular(operand(a), operand(b), upper))
}

/// The sign of the determinant and the logarithm of its size, each `[.., 1]`. `E` is `D - 1`.
#[track_caller]
pub fn slogdet<B: Backend, const D: usize, const E: usize>(a: Tensor<B, D>) -> (Tensor<B, E>, Tensor<B, E>) {
    linalg::slogdet(operand(a)).map(result).into()
}

/// The eigenvalues `[.., n]` of the symmetric part of `a`, rising, and the eigenvectors as columns. `E` is `D - 1`.
#[track_caller]
pub fn eigh<B: Backend, const D: usize, const E: usize>(a: Tensor<B, D>) -> (Tensor<B, E>, Tensor<B, D>) {
    let [values, vectors] = linalg::eigh(operand(a));
    (result(values), result(vectors))
}

/// For `a [.., m, n]`, with `k` the less of those: `u [.., m, k]`, the singular values `[.., k]`, falling, and
/// `vᵀ [.., k, n]`. `E` is `D - 1`.
#[track_caller]
pub fn svd<B: Backend, const D: usize, const E: usize>(a: Tensor<B, D>) -> (Tensor<B, D>, Tensor<B, E>, Tensor<B, D>) {
    let [u, values, vt] = linalg::svd(operand(a));
    (result(u), result(values), result(vt))
}

fn operand<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Concrete<B> {
    Value::float(primitive(tensor))
}

#[track_caller]
fn result<B: Backend, const D: usize>(value: Concrete<B>) -> Tensor<B, D> {
    tensor(value.for_users())
}
