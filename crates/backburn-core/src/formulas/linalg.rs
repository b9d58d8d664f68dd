//! Linear algebra as users call it: in any float type, with batches that broadcast, and with values as vectors.
//!
//! Each function panics if its operands do not fit.

use crate::meta::{DType, Metas, Shape, ShapeError};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::*;

/// The lower Cholesky factor.
#[track_caller]
pub fn cholesky<M: Machine>(a: Val<M>) -> Val<M> {
    let (dtype, [a]) = checked(Cholesky, [a]);
    Cholesky.of([a]).cast(dtype)
}

/// The solutions for the columns of `b`.
#[track_caller]
pub fn solve<M: Machine>(a: Val<M>, b: Val<M>) -> Val<M> {
    let (dtype, [a, b], batch) = system("solve", a, b);
    let factors = Lu.of([a.clone()]);
    Solve { transposed: false }.of([a, b, factors].map(|x| broadcast(x, &batch))).cast(dtype)
}

/// The same for one triangle of `a`.
#[track_caller]
pub fn solve_triangular<M: Machine>(a: Val<M>, b: Val<M>, upper: bool) -> Val<M> {
    let (dtype, operands, batch) = system("solve_triangular", a, b);
    SolveTriangular { upper, transposed: false }.of(operands.map(|x| broadcast(x, &batch))).cast(dtype)
}

/// The sign of the determinant and the logarithm of its size, each as a vector of one entry.
#[track_caller]
pub fn slogdet<M: Machine>(a: Val<M>) -> [Val<M>; 2] {
    let (dtype, [a]) = checked(Lu, [a]);
    let (factors, last) = (Lu.of([a.clone()]), a.rank() - 1);
    let sign = factors.clone().narrow(last, factors.shape()[last] - 2, 1);
    // An empty matrix is not factored, and its determinant is one. The sum is no view, so it frees the factors.
    let sign = sign + f64::from(a.shape()[last] == 0);
    [sign, LogDet.of([a, factors])].map(|row| vector(row).cast(dtype))
}

/// The eigenvalues and the eigenvectors.
#[track_caller]
pub fn eigh<M: Machine>(a: Val<M>) -> [Val<M>; 2] {
    let (dtype, [a]) = checked(Eigh, [a]);
    let [values, vectors] = Eigh.all_of([a]);
    [vector(values), vectors].map(|result| result.cast(dtype))
}

/// `U`, the singular values and `Vᵀ`.
#[track_caller]
pub fn svd<M: Machine>(a: Val<M>) -> [Val<M>; 3] {
    let (dtype, [a]) = checked(Svd, [a]);
    let [u, values, vt] = Svd.all_of([a]);
    [u, vector(values), vt].map(|result| result.cast(dtype))
}

/// The type of the results, and the operands in the type that is computed in.
fn promoted<M: Machine, const N: usize>(args: [Val<M>; N]) -> (DType, [Val<M>; N]) {
    let wide = if args.iter().any(|arg| arg.dtype() == DType::F64) { DType::F64 } else { DType::F32 };
    // Under `autocast`, a result stays in full precision.
    let keeps_type =
        crate::scope::autocast::current().is_none() && args.iter().all(|arg| arg.dtype() == args[0].dtype());
    (if keeps_type { args[0].dtype() } else { wide }, args.map(|arg| arg.cast(wide)))
}

#[track_caller]
fn checked<M: Machine>(op: impl Into<Op>, args: [Val<M>; 1]) -> (DType, [Val<M>; 1]) {
    let (dtype, [a]) = promoted(args);
    let op = op.into();
    if let Err(error) = op.check(&[a.meta()]) {
        refuse(if let Op::Lu(_) = op { "slogdet" } else { op.name() }, &[&a], error);
    }
    (dtype, [a])
}

/// Like [`promoted`], with the batch that the operands broadcast to.
#[track_caller]
fn system<M: Machine>(name: &str, a: Val<M>, b: Val<M>) -> (DType, [Val<M>; 2], Shape) {
    let (dtype, [a, b]) = promoted([a, b]);
    let (left, right) = (a.meta(), b.meta());
    let batch = matrices(&left).and(matrices(&right)).and_then(|sides| {
        let [own, other] = [&left, &right].map(|meta| Shape::from(&meta.shape[..meta.shape.len() - 2]));
        Op::from(SolveTriangular::default()).check(&[left.clone(), with_matrices(&left, sides)])?;
        own.broadcast(&other)
    });
    match batch {
        Ok(batch) => (dtype, [a, b], batch),
        Err(error) => refuse(name, &[&a, &b], error),
    }
}

#[track_caller]
fn refuse<M: Machine>(name: &str, args: &[&Val<M>], error: ShapeError) -> ! {
    let metas: Metas = args.iter().map(|arg| arg.meta()).collect();
    panic!("{name}: the shapes are {:?}, and {error}", crate::error::shapes(&metas))
}

fn broadcast<M: Machine>(x: Val<M>, batch: &Shape) -> Val<M> {
    let shape = Shape::join(batch, &x.shape()[batch.len()..]);
    x.expand(shape)
}

/// Rows of one as vectors.
fn vector<M: Machine>(row: Val<M>) -> Val<M> {
    let shape = row.shape();
    row.reshape(Shape::join(&shape[..shape.len() - 2], &shape[shape.last_dim()..]))
}
