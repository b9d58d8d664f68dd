//! Checking gradients against finite differences.

use super::GradCheck;
use crate::tensors::{tracked_list, with_list};
use crate::{Differentiable, Error, Tensors};

/// Checks the gradient of `f` at `x` against central differences, with the default [`GradCheck`].
///
/// # Errors
///
/// [`Error::WrongGradient`] for the first element that disagrees, or the error of the backward pass.
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// let x = Vector::from([1.0, 2.0]);
/// assert!(backburn::gradcheck(Vector::tanh, &x).is_ok());
/// // `detach` drops half of this derivative.
/// assert!(backburn::gradcheck(|x: Vector| x.clone().exp().detach() + x.exp(), &x).is_err());
/// ```
pub fn gradcheck<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
    f: impl Fn(X) -> Y,
    x: &X,
) -> Result<(), Error> {
    GradCheck::default().run(f, x)
}

impl GradCheck {
    /// Runs the check. `x` need not be tracked.
    ///
    /// # Errors
    ///
    /// As [`gradcheck`].
    pub fn run<A: Differentiable, X: Tensors<Backend = A>, Y: Tensors<Backend = A>>(
        &self,
        f: impl Fn(X) -> Y,
        x: &X,
    ) -> Result<(), Error> {
        self.0.run(&|inputs| tracked_list(&f(with_list(x, inputs))), tracked_list(x))
    }
}
