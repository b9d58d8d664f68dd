//! Derivatives as values, which can be differentiated again.

mod check;
mod evaluation;
mod matrix;

use alloc::vec::Vec;

use backburn_core::engine::backward::Graph;
use backburn_core::errors;
use burn_backend::TensorMetadata;
use burn_backend::tensor::FloatTensor;
pub use check::{GradCheck, gradcheck};
use evaluation::Evaluation;
pub use matrix::{hessian, jacobian};

use crate::runtime::convert::meta;
use crate::tensors::{flatten, rebuild};
use crate::{Differentiable, Error, Pass, Tensors};

/// The gradient of the sum of `y` with respect to `x`, from which `y` was computed. The graph is retained.
///
/// An `x` that `y` does not depend on gets zeros.
///
/// # Errors
///
/// If `x` is not tracked, or as [`Pass::create_graph`].
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// let x = Vector::from([3.0]).require_grad();
/// let slope = backburn::grad(&x.clone().powi_scalar(3), &x)?;
/// assert_eq!(backburn::grad(&slope, &x)?.into_scalar(), 18.0);
/// # Ok::<(), backburn::Error>(())
/// ```
pub fn grad<A: Differentiable, Y: Tensors<Backend = A>, X: Tensors<Backend = A>>(y: &Y, x: &X) -> Result<X, Error> {
    Ok(Pass::new(y).wrt(x).create_graph()?.of(x))
}

/// `f(x)`, and its derivative when `x` moves along `v`.
///
/// # Errors
///
/// If `v` is not like `x`, or `f` has a hook that replaces or a custom op without a forward rule.
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// let (y, tangent) = backburn::jvp(Vector::square, Vector::from([3.0]), Vector::from([0.5]))?;
/// assert_eq!((y.into_scalar(), tangent.into_scalar()), (9.0, 3.0));
/// # Ok::<(), backburn::Error>(())
/// ```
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
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// let (y, gradient) = backburn::vjp(Vector::square, Vector::from([3.0]), Vector::from([10.0]))?;
/// assert_eq!((y.into_scalar(), gradient.into_scalar()), (9.0, 60.0));
/// # Ok::<(), backburn::Error>(())
/// ```
pub fn vjp<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    f: impl FnOnce(X) -> Y,
    x: X,
    u: Y,
) -> Result<(Y, X), Error> {
    let (u, shape) = (flatten(&u), rebuild(&x, flatten(&x)));
    let (y, at) = Evaluation::of(f, x, &u);
    let u = like("vjp: the cotangent", &flatten(&y), u)?;
    Ok((rebuild(&y, at.outputs()), rebuild(&shape, at.pull_back(u, Graph::Consume)?)))
}

/// The Hessian of `f` at `x`, times `v`. It takes about three gradient steps.
///
/// # Errors
///
/// If `f` does not give one element, `v` is not like `x`, or as [`Pass::create_graph`].
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// let product = backburn::hvp(|x: Vector| x.powi_scalar(3), Vector::from([2.0]), Vector::from([10.0]))?;
/// assert_eq!(product.into_scalar(), 120.0);
/// # Ok::<(), backburn::Error>(())
/// ```
pub fn hvp<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    f: impl FnOnce(X) -> Y,
    x: X,
    v: X,
) -> Result<X, Error> {
    let direction = like("hvp: the direction", &flatten(&x), flatten(&v))?;
    let slope = slope_of("hvp: the function's result", f, x, &direction)?;
    Ok(rebuild(&v, slope.pull_back(direction, Graph::Consume)?))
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
