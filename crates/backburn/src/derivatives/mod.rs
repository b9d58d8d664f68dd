//! Derivatives as values, which can be differentiated again.

mod check;
mod implicit;
mod settings;

use backburn_core::transform::{self, List, Sparsity};
use burn_tensor::Tensor;
pub use check::gradcheck;
pub use implicit::{fixed_point, implicit};
pub use settings::GradCheck;

use crate::differentiable::Machine;
use crate::tensors::{tensor, tracked_list, with_derivatives, with_list};
use crate::{AutodiffTensor, Differentiable, Error, Pass, Tensors};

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
    let mut like = None;
    let [y, tangents] =
        transform::jvp::<_, A::Strategy>(on_lists(f, &x, &mut like), tracked_list(&x), tracked_list(&v))?;
    let like = like.expect("the function has run");
    Ok((with_list(&like, y), with_derivatives(&like, tangents)))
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
    let mut like = None;
    let [y, gradients] =
        transform::vjp::<_, A::Strategy>(on_lists(f, &x, &mut like), tracked_list(&x), tracked_list(&u))?;
    Ok((with_list(&like.expect("the function has run"), y), with_derivatives(&x, gradients)))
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
    let product = transform::hvp::<_, A::Strategy>(on_lists(f, &x, &mut None), tracked_list(&x), tracked_list(&v))?;
    Ok(with_derivatives(&v, product))
}

/// The derivative of each element of `f(x)` in each element of `x`: `[elements of y, elements of x]`.
///
/// Elements are in row-major order, tensor after tensor. A tall matrix takes a forward sweep for each column. Any other
/// takes a backward pass for each row, and those run in batches, unless `f` has a custom op, a hook or a second device.
///
/// # Errors
///
/// As [`Pass::create_graph`].
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// let jacobian = backburn::jacobian(Vector::square, Vector::from([1.0, 2.0]))?;
/// assert_eq!(jacobian.into_data(), [[2.0f32, 0.0], [0.0, 4.0]].into());
/// # Ok::<(), backburn::Error>(())
/// ```
pub fn jacobian<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    f: impl FnOnce(X) -> Y,
    x: X,
) -> Result<Tensor<A, 2>, Error> {
    let matrix = transform::jacobian::<_, A::Strategy>(on_lists(f, &x, &mut None), tracked_list(&x), None)?;
    Ok(tensor(AutodiffTensor::for_users(matrix)))
}

/// The second derivatives of `f` in each pair of elements of `x`, ordered as by [`jacobian`].
///
/// # Errors
///
/// If `f` does not give one element, or as [`Pass::create_graph`].
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// let hessian = backburn::hessian(|x: Vector| x.sum().square(), Vector::from([1.0, 2.0]))?;
/// assert_eq!(hessian.into_data(), [[2.0f32, 2.0], [2.0, 2.0]].into());
/// # Ok::<(), backburn::Error>(())
/// ```
pub fn hessian<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    f: impl FnOnce(X) -> Y,
    x: X,
) -> Result<Tensor<A, 2>, Error> {
    let matrix = transform::hessian::<_, A::Strategy>(on_lists(f, &x, &mut None), tracked_list(&x), None)?;
    Ok(tensor(AutodiffTensor::for_users(matrix)))
}

/// The entries of the [`jacobian`] that `sparsity` names, in its order, from one pass for each of its colours.
///
/// The pattern must name every entry that may be other than zero. One that it lacks may be added to another.
///
/// # Errors
///
/// If the pattern has another shape, or as [`jacobian`].
pub fn sparse_jacobian<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    f: impl FnOnce(X) -> Y,
    x: X,
    sparsity: &Sparsity,
) -> Result<Tensor<A, 1>, Error> {
    let entries = transform::jacobian::<_, A::Strategy>(on_lists(f, &x, &mut None), tracked_list(&x), Some(sparsity))?;
    Ok(tensor(AutodiffTensor::for_users(entries)))
}

/// The same for the [`hessian`].
///
/// # Errors
///
/// If the pattern has another shape, or as [`hessian`].
pub fn sparse_hessian<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    f: impl FnOnce(X) -> Y,
    x: X,
    sparsity: &Sparsity,
) -> Result<Tensor<A, 1>, Error> {
    let entries = transform::hessian::<_, A::Strategy>(on_lists(f, &x, &mut None), tracked_list(&x), Some(sparsity))?;
    Ok(tensor(AutodiffTensor::for_users(entries)))
}

/// `f` as the core calls it, on the tensors of a group like `x`. Its result is left in `y`, for its structure.
fn on_lists<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    f: impl FnOnce(X) -> Y,
    x: &X,
    y: &mut Option<Y>,
) -> impl FnOnce(List<Machine<A>>) -> List<Machine<A>> {
    |inputs| tracked_list(y.insert(f(with_list(x, inputs))))
}
