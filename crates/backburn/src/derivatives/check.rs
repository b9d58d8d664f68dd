//! Checking gradients against finite differences.

use alloc::vec::Vec;

use backburn_core::errors;
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, DType, TensorData, TensorMetadata, read_sync};

use crate::tensors::{flatten, rebuild};
use crate::{AutodiffTensor, Differentiable, Error, Gradients, Pass, Tensors};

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
#[derive(Clone, Copy, Debug)]
pub struct GradCheck {
    step: Option<f64>,
    tolerance: Option<f64>,
    elements: usize,
}

impl Default for GradCheck {
    fn default() -> Self {
        Self { step: None, tolerance: None, elements: 64 }
    }
}

impl GradCheck {
    /// How far each element is moved, either way.
    #[must_use]
    pub fn with_step(self, step: f64) -> Self {
        Self { step: Some(step), ..self }
    }

    /// The largest difference that passes, as a share of the gradient's largest element, plus that of the step.
    #[must_use]
    pub fn with_tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// How many elements of each input are checked at most, spread evenly. Each takes two calls of the function.
    #[must_use]
    pub fn with_elements(self, elements: usize) -> Self {
        Self { elements: elements.max(1), ..self }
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
        let leaf = |value| A::float_set_require_grad(AutodiffTensor::new(value), true);
        let leaves: Vec<_> = flatten(x).into_iter().map(|x| leaf(x.primitive)).collect();
        let call = |inputs: Vec<FloatTensor<A>>| backburn_core::scope::recording(|| flatten(&f(rebuild(x, inputs))));
        let seeded = call(leaves.clone()).into_iter().enumerate().map(|(index, y)| {
            let seed = written::<A>(weights(index, &y).collect(), &y);
            (y, Some(seed))
        });
        let gradients = match Pass::<A>::from_roots(seeded).targeting(leaves.clone()).run() {
            // Whether the function is rightly constant is for the differences to say.
            Err(Error::Untracked) => Gradients::default(),
            result => result?,
        };

        for (input, x) in leaves.iter().enumerate() {
            let values = read::<A>(x);
            let computed = gradients
                .get(x)
                .map_or_else(|| alloc::vec![0.0; values.len()], |grad| read::<A>(&AutodiffTensor::new(grad)));
            let (step, tolerance) = if x.dtype() == DType::F64 { (1e-6, 1e-5) } else { (1e-2, 1e-2) };
            let (step, tolerance) = (self.step.unwrap_or(step), self.tolerance.unwrap_or(tolerance));
            let allowed = tolerance * computed.iter().fold(0.0, |largest: f64, grad| largest.max(grad.abs()))
                + tolerance * step.max(1e-3);
            let loss_at = |element: usize, offset: f64| -> f64 {
                let (mut moved, mut inputs) = (values.clone(), leaves.clone());
                moved[element] += offset;
                inputs[input] = leaf(written::<A>(moved, x).primitive);
                let weighted = |(index, y): (usize, &FloatTensor<A>)| {
                    read::<A>(y).into_iter().zip(weights(index, y)).map(|(y, weight)| y * weight).sum::<f64>()
                };
                call(inputs).iter().enumerate().map(weighted).sum()
            };
            let count = values.len().min(self.elements);
            for element in (0..count).map(|pick| pick * values.len() / count) {
                let expected = (loss_at(element, step) - loss_at(element, -step)) / (2.0 * step);
                let agrees = (computed[element] - expected).abs() <= allowed && allowed.is_finite();
                if !agrees {
                    return Err(errors::wrong_gradient(input, element, computed[element], expected));
                }
            }
        }
        Ok(())
    }
}

/// Weights of both signs that repeat only after many elements, and that every float type holds exactly.
fn weights(output: usize, like: &impl TensorMetadata) -> impl Iterator<Item = f64> {
    (0..like.shape().num_elements())
        .map(move |element| (((element + 7 * output) * 37 + 55) % 61) as f64 / 32.0 - 0.890625)
}

fn read<B: Backend>(tensor: &FloatTensor<B>) -> Vec<f64> {
    read_sync(B::float_into_data(tensor.clone())).expect("gradcheck: a tensor could not be read").iter().collect()
}

fn written<B: Backend>(values: Vec<f64>, like: &FloatTensor<B>) -> FloatTensor<B> {
    B::float_from_data(TensorData::new(values, like.shape()).convert_dtype(like.dtype()), &B::float_device(like))
}
