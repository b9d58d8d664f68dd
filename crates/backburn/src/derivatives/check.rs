//! Checking gradients against finite differences.

use backburn_core::transform;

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

/// The settings of a gradient check.
///
/// The results are weighted unevenly, since a plain sum hides many mistakes. By default the step and the tolerance
/// suit each input's type: 1e-6 and 1e-5 for `f64`, and 1e-2 for both otherwise. Check in `f64` where you can.
#[derive(Clone, Copy, Debug, Default)]
pub struct GradCheck(transform::GradCheck);

impl GradCheck {
    /// How far each element is moved, either way.
    #[must_use]
    pub fn with_step(self, step: f64) -> Self {
        Self(transform::GradCheck { step: Some(step), ..self.0 })
    }

    /// The largest difference that passes, as a share of the gradient's largest element, plus that of the step.
    #[must_use]
    pub fn with_tolerance(self, tolerance: f64) -> Self {
        Self(transform::GradCheck { tolerance: Some(tolerance), ..self.0 })
    }

    /// How many elements of each input are checked at most, spread evenly. Each takes two calls of the function.
    #[must_use]
    pub fn with_elements(self, elements: usize) -> Self {
        Self(transform::GradCheck { elements: elements.max(1), ..self.0 })
    }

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
