//! Checking gradients against finite differences.

use alloc::vec;

use super::List;
use crate::engine::backward::{GradientMaps, Request, Root, backward};
use crate::engine::graph::Tracked;
use crate::lower::{Concrete, Eager, Kernels};
use crate::meta::DType;
use crate::{Error, scope};

/// The settings of a gradient check. What is not given suits the type of each input.
#[derive(Clone, Copy, Debug)]
pub struct GradCheck {
    /// How far each element is moved, either way.
    pub step: Option<f64>,
    /// The largest difference that passes, as a share of the gradient's largest element, plus that of the step.
    pub tolerance: Option<f64>,
    /// How many elements of each input are checked at most.
    pub elements: usize,
}

impl Default for GradCheck {
    fn default() -> Self {
        Self { step: None, tolerance: None, elements: 64 }
    }
}

impl GradCheck {
    /// Checks the gradient of `f` at `x`.
    pub fn run<K: Kernels>(
        &self,
        f: &dyn Fn(List<Eager<K>>) -> List<Eager<K>>,
        x: List<Eager<K>>,
    ) -> Result<(), Error> {
        let leaf = |value| Tracked::constant(value).into_leaf();
        let leaves: List<_> = x.into_iter().map(|x| leaf(x.value)).collect();
        let call = |inputs| scope::recording(|| f(inputs));

        let seeded = call(leaves.clone()).into_iter().enumerate().map(|(index, y)| Root {
            seed: Some(Tracked::constant(y.value.constant(y.value.shape(), weights(index, &y.value)))),
            tensor: y,
        });
        let mut request = Request::new(seeded.collect());
        request.target(&leaves);
        let gradients = match backward(request) {
            // Whether the function is rightly constant is for the differences to say.
            Err(Error::Untracked) => GradientMaps::default(),
            result => result?,
        };

        for (input, Tracked { value: x, node, .. }) in leaves.iter().enumerate() {
            let values = x.clone().read();
            let computed = gradients.get(node).map_or_else(|| vec![0.0; values.len()], Concrete::<K>::read);
            let (step, tolerance) = if x.dtype() == DType::F64 { (1e-6, 1e-5) } else { (1e-2, 1e-2) };
            let (step, tolerance) = (self.step.unwrap_or(step), self.tolerance.unwrap_or(tolerance));
            let largest = computed.iter().fold(0.0, |largest: f64, grad| largest.max(grad.abs()));
            let allowed = tolerance * (largest + step.max(1e-3));

            let loss_at = |element: usize, offset: f64| -> f64 {
                let (mut moved, mut inputs) = (values.clone(), leaves.clone());
                moved[element] += offset;
                inputs[input] = leaf(x.constant(x.shape(), moved));
                let weighted = |(index, y): (usize, Tracked<Eager<K>>)| {
                    weights(index, &y.value).zip(y.value.read()).map(|(weight, y)| y * weight).sum::<f64>()
                };
                call(inputs).into_iter().enumerate().map(weighted).sum()
            };
            let count = values.len().min(self.elements);
            for element in (0..count).map(|pick| pick * values.len() / count) {
                let (computed, expected) =
                    (computed[element], (loss_at(element, step) - loss_at(element, -step)) / (2.0 * step));
                let agrees = (computed - expected).abs() <= allowed && allowed.is_finite();
                if !agrees {
                    return Err(Error::WrongGradient { input, element, computed, expected });
                }
            }
        }
        Ok(())
    }
}

/// Weights of both signs that repeat only after many elements, and that every float type holds exactly.
fn weights<K: Kernels>(output: usize, like: &Concrete<K>) -> impl Iterator<Item = f64> + use<K> {
    (0..like.shape().count()).map(move |element| (((element + 7 * output) * 37 + 55) % 61) as f64 / 32.0 - 0.890625)
}
