//! The settings of a gradient check. The adapter for Burn 0.22 compiles this file too.

use backburn_core::transform;

/// The settings of a gradient check.
///
/// The results are weighted unevenly, since a plain sum hides many mistakes. By default the step and the tolerance
/// suit each input's type: 1e-6 and 1e-5 for `f64`, and 1e-2 for both otherwise. Check in `f64` where you can.
#[derive(Clone, Copy, Debug, Default)]
pub struct GradCheck(pub(super) transform::GradCheck);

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
}
