//! Derivatives of what an iteration has found, without the iteration.

use backburn_core::transform::{self, Convergence};

use crate::tensors::{tracked_list, with_derivatives, with_list};
use crate::{Differentiable, Error, Tensors};

/// The `z` for which `f(z)` is `z`, by iteration from `start`. It is differentiable in all that `f` captures, in memory
/// that does not grow with the iterations.
///
/// # Errors
///
/// If the iteration does not converge, or `f` changes the shapes. A pass through the result fails if its own does not.
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// let a = Vector::from([4.0]).require_grad();
/// let root = backburn::fixed_point(|z: Vector| (z.clone() + a.clone() / z) / 2.0, Vector::from([1.0]), Default::default())?;
/// assert!((a.grad(&root.backward()).unwrap().into_scalar() - 0.25).abs() < 1e-6);
/// # Ok::<(), backburn::Error>(())
/// ```
pub fn fixed_point<A: Differentiable, Z: Tensors<Backend = A>>(
    mut f: impl FnMut(Z) -> Z,
    start: Z,
    options: Convergence,
) -> Result<Z, Error> {
    let f = &mut |z| tracked_list(&f(with_list(&start, z)));
    Ok(with_derivatives(&start, transform::fixed_point::<_, A::Strategy>(f, tracked_list(&start), options)?))
}

/// The `root` that any solver has found, with the derivative that keeps `equation` at zero there. It is differentiable in
/// all that `equation` captures. Any history that `root` had is dropped.
///
/// # Errors
///
/// If `equation` changes the shapes. A pass through the result fails if the equation's Jacobian is singular.
pub fn implicit<A: Differentiable, Z: Tensors<Backend = A>>(
    mut equation: impl FnMut(Z) -> Z,
    root: Z,
    options: Convergence,
) -> Result<Z, Error> {
    let equation = &mut |z| tracked_list(&equation(with_list(&root, z)));
    Ok(with_derivatives(&root, transform::implicit::<_, A::Strategy>(equation, tracked_list(&root), options)?))
}
