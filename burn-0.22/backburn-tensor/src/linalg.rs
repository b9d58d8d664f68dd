//! Linear algebra with derivatives. The last two axes of a tensor are a matrix, and the others a batch.
//!
//! It runs on the host, in `f32` or `f64`. Each function panics if the shapes do not fit, or a matrix has no such result;
//! the message then names its place in the batch.

use backburn_core::engine::graph::Recording;
use backburn_core::formulas::linalg;
use backburn_core::ops::machine::Val;
use burn_core::tensor::Tensor;

use crate::backends::{Place, or_panic};
use crate::program::evaluating;
use crate::tensors::tensor;

/// The array of tensors that `$results` makes of these operands, on their backend.
macro_rules! run {
    ($($operand:ident),+ => $results:expr) => {{
        $(let $operand = $operand.into_dispatch();)+
        let place = Place::of([$(&$operand),+]);
        or_panic(on_backend!(place, |on, S| evaluating(place, || {
            $(let $operand = Val::<Recording<_, S>>(on.float("linalg: an operand", $operand)?);)+
            Ok($results.map(|result| on.give(result.0)))
        })))
    }};
}

/// The lower triangular `l` for which `l · lᵀ` is the symmetric part of `a`, which must be positive definite.
pub fn cholesky<const D: usize>(a: Tensor<D>) -> Tensor<D> {
    let [factor] = run!(a => [linalg::cholesky(a)]);
    tensor(factor)
}

/// The `x` for which `a · x` is `b [.., n, columns]`. The batches broadcast.
pub fn solve<const D: usize>(a: Tensor<D>, b: Tensor<D>) -> Tensor<D> {
    let [x] = run!(a, b => [linalg::solve(a, b)]);
    tensor(x)
}

/// Like [`solve`], and reads only the `upper` triangle of `a`, or else the lower one.
pub fn solve_triangular<const D: usize>(a: Tensor<D>, b: Tensor<D>, upper: bool) -> Tensor<D> {
    let [x] = run!(a, b => [linalg::solve_triangular(a, b, upper)]);
    tensor(x)
}

/// The sign of the determinant and the logarithm of its size, each `[.., 1]`. `E` is `D - 1`.
pub fn slogdet<const D: usize, const E: usize>(a: Tensor<D>) -> (Tensor<E>, Tensor<E>) {
    run!(a => linalg::slogdet(a)).map(tensor).into()
}

/// The eigenvalues `[.., n]` of the symmetric part of `a`, rising, and the eigenvectors as columns. `E` is `D - 1`.
pub fn eigh<const D: usize, const E: usize>(a: Tensor<D>) -> (Tensor<E>, Tensor<D>) {
    let [values, vectors] = run!(a => linalg::eigh(a));
    (tensor(values), tensor(vectors))
}

/// For `a [.., m, n]`, with `k` the less of those: `u [.., m, k]`, the singular values `[.., k]`, falling, and
/// `vᵀ [.., k, n]`. `E` is `D - 1`.
pub fn svd<const D: usize, const E: usize>(a: Tensor<D>) -> (Tensor<D>, Tensor<E>, Tensor<D>) {
    let [u, values, vt] = run!(a => linalg::svd(a));
    (tensor(u), tensor(values), tensor(vt))
}
