//! Derivatives as values, which can be differentiated again.

#[path = "../../../crates/backburn/src/derivatives/settings.rs"]
mod settings;

use backburn_backend::engine::Eager;
use backburn_core::transform::{self, Convergence, List, Sparsity};
use burn_core::tensor::Tensor;
pub use settings::GradCheck;

use crate::backends::{On, Place, Variant, or_panic};
use crate::tensors::{flatten, tensor};
use crate::{Error, Pass, Tensors};

const ARGUMENT: &str = "a derivative: an argument";
const RESULT: &str = "a derivative: the function's result";

/// What the core's `$matrix` gives for a function at a point, on the backend of that.
macro_rules! matrix {
    ($matrix:ident, $f:ident, $x:ident, $sparsity:expr) => {
        on_backend!(place(&$x), |on, S| {
            let point = on.list(ARGUMENT, &$x)?;
            Ok(tensor(on.give(transform::$matrix::<_, S>(on_lists(on, $f, &$x, &mut None), point, $sparsity)?)))
        })
    };
}

/// The gradient of the sum of `y` with respect to `x`, from which `y` was computed. The graph is retained.
///
/// An `x` that `y` does not depend on gets zeros.
///
/// # Errors
///
/// If `x` is not tracked, or as [`Pass::create_graph`].
pub fn grad<Y: Tensors, X: Tensors>(y: &Y, x: &X) -> Result<X, Error> {
    Ok(Pass::new(y).wrt(x).create_graph()?.of(x))
}

/// `f(x)`, and its derivative when `x` moves along `v`.
///
/// Like the transforms below, it gives autodiff to an `x` that has none. Dropout in `f` is then on, unless its module
/// is from `valid()`.
///
/// # Errors
///
/// If `v` is not like `x`, or `f` has a hook that replaces or a custom op without a forward rule.
pub fn jvp<X: Tensors, Y: Tensors>(f: impl FnOnce(X) -> Y, x: X, v: X) -> Result<(Y, Y), Error> {
    let mut like = None;
    on_backend!(place(&x), |on, S| {
        let lists =
            transform::jvp::<_, S>(on_lists(on, f, &x, &mut like), on.list(ARGUMENT, &x)?, on.list(ARGUMENT, &v)?)?;
        Ok(lists.map(|list| on.group(like.as_ref().expect("the function has run"), list)).into())
    })
}

/// `f(x)`, and the gradient in `x` of its product with `u`.
///
/// # Errors
///
/// If `u` is not like `f(x)`, or as [`Pass::create_graph`].
pub fn vjp<X: Tensors, Y: Tensors>(f: impl FnOnce(X) -> Y, x: X, u: Y) -> Result<(Y, X), Error> {
    let mut like = None;
    on_backend!(place(&x), |on, S| {
        let (point, seeds) = (on.list(ARGUMENT, &x)?, on.list(ARGUMENT, &u)?);
        let [y, gradients] = transform::vjp::<_, S>(on_lists(on, f, &x, &mut like), point, seeds)?;
        Ok((on.group(&like.expect("the function has run"), y), on.group(&x, gradients)))
    })
}

/// The Hessian of `f` at `x`, times `v`. It takes about three gradient steps.
///
/// # Errors
///
/// If `f` does not give one element, `v` is not like `x`, or as [`Pass::create_graph`].
pub fn hvp<X: Tensors, Y: Tensors>(f: impl FnOnce(X) -> Y, x: X, v: X) -> Result<X, Error> {
    on_backend!(place(&x), |on, S| {
        let (point, direction) = (on.list(ARGUMENT, &x)?, on.list(ARGUMENT, &v)?);
        Ok(on.group(&v, transform::hvp::<_, S>(on_lists(on, f, &x, &mut None), point, direction)?))
    })
}

/// The derivative of each element of `f(x)` in each element of `x`: `[elements of y, elements of x]`.
///
/// Elements are in row-major order, tensor after tensor. A tall matrix takes a forward sweep for each column. Any other
/// takes a backward pass for each row. Those run in batches, unless `f` has a custom op, an FFT, a hook or a second device.
///
/// # Errors
///
/// As [`Pass::create_graph`].
pub fn jacobian<X: Tensors, Y: Tensors>(f: impl FnOnce(X) -> Y, x: X) -> Result<Tensor<2>, Error> {
    matrix!(jacobian, f, x, None)
}

/// The second derivatives of `f` in each pair of elements of `x`, ordered as by [`jacobian`].
///
/// # Errors
///
/// If `f` does not give one element, or as [`Pass::create_graph`].
pub fn hessian<X: Tensors, Y: Tensors>(f: impl FnOnce(X) -> Y, x: X) -> Result<Tensor<2>, Error> {
    matrix!(hessian, f, x, None)
}

/// The entries of the [`jacobian`] that `sparsity` names, in its order, from one pass for each of its colours.
///
/// The pattern must name every entry that may be other than zero. One that it lacks may be added to another.
///
/// # Errors
///
/// If the pattern has another shape, or as [`jacobian`].
pub fn sparse_jacobian<X: Tensors, Y: Tensors>(
    f: impl FnOnce(X) -> Y,
    x: X,
    sparsity: &Sparsity,
) -> Result<Tensor<1>, Error> {
    matrix!(jacobian, f, x, Some(sparsity))
}

/// The same for the [`hessian`].
///
/// # Errors
///
/// If the pattern has another shape, or as [`hessian`].
pub fn sparse_hessian<X: Tensors, Y: Tensors>(
    f: impl FnOnce(X) -> Y,
    x: X,
    sparsity: &Sparsity,
) -> Result<Tensor<1>, Error> {
    matrix!(hessian, f, x, Some(sparsity))
}

/// The `z` for which `f(z)` is `z`, by iteration from `start`. It is differentiable in all that `f` captures, in memory
/// that does not grow with the iterations.
///
/// # Errors
///
/// If the iteration does not converge, or `f` changes the shapes. A pass through the result fails if its own does not.
pub fn fixed_point<Z: Tensors>(mut f: impl FnMut(Z) -> Z, start: Z, options: Convergence) -> Result<Z, Error> {
    on_backend!(place(&start), |on, S| {
        let f = &mut |z| on_lists(on, &mut f, &start, &mut None)(z);
        Ok(on.group(&start, transform::fixed_point::<_, S>(f, on.list(ARGUMENT, &start)?, options)?))
    })
}

/// The `root` that any solver has found, with the derivative that keeps `equation` at zero there. It is differentiable in
/// all that `equation` captures. Any history that `root` had is dropped.
///
/// # Errors
///
/// If `equation` changes the shapes. A pass through the result fails if the equation's Jacobian is singular.
pub fn implicit<Z: Tensors>(mut equation: impl FnMut(Z) -> Z, root: Z, options: Convergence) -> Result<Z, Error> {
    on_backend!(place(&root), |on, S| {
        let equation = &mut |z| on_lists(on, &mut equation, &root, &mut None)(z);
        Ok(on.group(&root, transform::implicit::<_, S>(equation, on.list(ARGUMENT, &root)?, options)?))
    })
}

/// Checks the gradient of `f` at `x` against central differences, with the default [`GradCheck`].
///
/// # Errors
///
/// [`Error::WrongGradient`] for the first element that disagrees, or the error of the backward pass.
pub fn gradcheck<X: Tensors, Y: Tensors>(f: impl Fn(X) -> Y, x: &X) -> Result<(), Error> {
    GradCheck::default().run(f, x)
}

impl GradCheck {
    /// Runs the check. `x` need not be tracked.
    ///
    /// # Errors
    ///
    /// As [`gradcheck`].
    pub fn run<X: Tensors, Y: Tensors>(&self, f: impl Fn(X) -> Y, x: &X) -> Result<(), Error> {
        on_backend!(place(x), |on| self.0.run(&|inputs| on_lists(on, &f, x, &mut None)(inputs), on.list(ARGUMENT, x)?))
    }
}

fn place(x: &impl Tensors) -> Place {
    Place::of(&flatten(x)).lifted()
}

/// `f` as the core calls it, on the tensors of a group like `x`. Its result is left in `y`, for its structure.
fn on_lists<B: Variant, X: Tensors, Y: Tensors>(
    on: On<B>,
    f: impl FnOnce(X) -> Y,
    x: &X,
    y: &mut Option<Y>,
) -> impl FnOnce(List<Eager<B>>) -> List<Eager<B>> {
    move |inputs| or_panic(on.list(RESULT, y.insert(f(on.group(x, inputs)))))
}
