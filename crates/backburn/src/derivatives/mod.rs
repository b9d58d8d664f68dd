//! Derivatives as values, which can be differentiated again.

mod check;
mod evaluation;

use alloc::vec::Vec;

use backburn_core::errors;
use burn_backend::TensorMetadata;
use burn_backend::tensor::FloatTensor;
use burn_tensor::Tensor;
pub use check::{GradCheck, gradcheck};
use evaluation::{Evaluation, Group};

use crate::tensors::{flat, flatten, full_like, meta, primitive, rebuild, tensor};
use crate::{Differentiable, Error, Pass, Tensors};

/// The gradient of the sum of `y` with respect to `x`, from which `y` was computed. The graph is retained.
///
/// An `x` that `y` does not depend on gets zeros.
///
/// # Errors
///
/// If `x` is not tracked, or as [`Pass::create_graph`].
pub fn grad<A: Differentiable, Y: Tensors<Backend = A>, X: Tensors<Backend = A>>(y: &Y, x: &X) -> Result<X, Error> {
    Ok(Pass::new(y).wrt(x).create_graph()?.of(x))
}

/// `f(x)`, and its derivative when `x` moves along `v`.
///
/// # Errors
///
/// If `v` is not like `x`, or `f` has a hook that replaces or a custom op without a forward rule.
pub fn jvp<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    f: impl FnOnce(X) -> Y,
    x: X,
    v: X,
) -> Result<(Y, Y), Error> {
    let v = like("jvp: the direction", &flatten(&x), flatten(&v))?;
    let (y, at) = Evaluation::of(f, x, &v);
    Ok((rebuild(&y, at.outputs()), rebuild(&y, at.push_forward(v)?)))
}

/// `f(x)`, and the gradient in `x` of its product with `u`.
///
/// # Errors
///
/// If `u` is not like `f(x)`, or as [`Pass::create_graph`].
pub fn vjp<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    f: impl FnOnce(X) -> Y,
    x: X,
    u: Y,
) -> Result<(Y, X), Error> {
    let (u, shape) = (flatten(&u), rebuild(&x, flatten(&x)));
    let (y, at) = Evaluation::of(f, x, &u);
    let u = like("vjp: the cotangent", &flatten(&y), u)?;
    Ok((rebuild(&y, at.outputs()), rebuild(&shape, at.pull_back(u, false)?)))
}

/// The Hessian of `f` at `x`, times `v`. It takes about three gradient steps.
///
/// # Errors
///
/// If `f` does not give one element, `v` is not like `x`, or as [`Pass::create_graph`].
pub fn hvp<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    f: impl FnOnce(X) -> Y,
    x: X,
    v: X,
) -> Result<X, Error> {
    let direction = like("hvp: the direction", &flatten(&x), flatten(&v))?;
    let slope = slope_of("hvp: the function's result", f, x, &direction)?;
    Ok(rebuild(&v, slope.pull_back(direction, false)?))
}

/// The derivative of each element of `f(x)` in each element of `x`: `[elements of y, elements of x]`.
///
/// Elements are in row-major order, tensor after tensor. It takes one backward pass for each row.
///
/// # Errors
///
/// As [`Pass::create_graph`].
pub fn jacobian<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    f: impl FnOnce(X) -> Y,
    x: X,
) -> Result<Tensor<A, 2>, Error> {
    matrix(Evaluation::of(f, x, &[]).1)
}

/// The second derivatives of `f` in each pair of elements of `x`, ordered as by [`jacobian`].
///
/// # Errors
///
/// If `f` does not give one element, or as [`Pass::create_graph`].
pub fn hessian<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    f: impl FnOnce(X) -> Y,
    x: X,
) -> Result<Tensor<A, 2>, Error> {
    matrix(slope_of("hessian: the function's result", f, x, &[])?)
}

/// The gradient of `f` at `x`, as a function's evaluation.
fn slope_of<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    what: &'static str,
    f: impl FnOnce(X) -> Y,
    x: X,
    others: &[FloatTensor<A>],
) -> Result<Evaluation<A>, Error> {
    let (y, at) = Evaluation::of(f, x, others);
    match elements::<A>(&flatten(&y)) {
        1 => at.into_gradient(),
        count => Err(errors::mismatch(what, "one element", format_args!("{count} elements"))),
    }
}

fn matrix<A: Differentiable>(at: Evaluation<A>) -> Result<Tensor<A, 2>, Error> {
    let (outputs, columns) = (at.outputs(), elements::<A>(at.inputs()));
    let Some(first) = at.inputs().first() else {
        return Err(errors::mismatch("jacobian: the input", "a tensor", "empty"));
    };
    let (device, dtype) = (A::float_device(first), first.dtype().into());
    let mut rows = Vec::new();
    for (index, output) in outputs.iter().enumerate().filter(|_| columns > 0) {
        for element in 0..output.shape().num_elements() {
            let mut seeds: Group<A> = outputs.iter().map(|output| full_like::<A>(output, 0.0)).collect();
            let one_hot = tensor::<A, 1>(flat::<A>(seeds[index].clone())).slice_fill(element..element + 1, 1.0);
            seeds[index] = A::float_reshape(primitive(one_hot), output.shape());
            let parts = at.pull_back(seeds, true)?.into_iter().filter(|part| part.shape().num_elements() > 0);
            rows.extend(parts.map(|part| A::float_cast(flat::<A>(part), dtype)));
        }
    }
    let shape = [elements::<A>(&outputs), columns].into();
    Ok(tensor(if rows.is_empty() {
        A::float_zeros(shape, &device, dtype)
    } else {
        A::float_reshape(A::float_cat(rows, 0), shape)
    }))
}

fn elements<A: Differentiable>(group: &[FloatTensor<A>]) -> usize {
    group.iter().map(|tensor| tensor.shape().num_elements()).sum()
}

/// Gives back `given` if each of its tensors is like the one in its place in `expected`.
fn like<T: TensorMetadata>(what: &'static str, expected: &[T], given: Vec<T>) -> Result<Vec<T>, Error> {
    if given.len() != expected.len() {
        return Err(errors::mismatch(
            what,
            format_args!("{} tensors", expected.len()),
            format_args!("{} tensors", given.len()),
        ));
    }
    expected
        .iter()
        .zip(&given)
        .try_for_each(|(expected, given)| errors::expect_like(what, &meta(expected), &meta(given)))?;
    Ok(given)
}
