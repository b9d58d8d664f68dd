//! Dynamic loss scaling, which keeps small gradients from vanishing in `f16`.

use core::marker::PhantomData;

use backburn_core::training::{LossScale, Unscaling};
use burn_tensor::Tensor;

use crate::differentiable::Inner;
use crate::runtime::Burn;
use crate::tensors::{primitive, tensor};
use crate::{Differentiable, Gradients};

/// Multiplies a loss by a power of two, divides its gradients by the same, and finds the largest that does not
/// overflow: the factor halves at each overflow, and doubles after an interval without one.
///
/// NaNs from bad data look like overflow, and would sink the factor until every gradient is rounded to zero. So a
/// factor below one must prove that it is needed, by gradients that are still large.
///
/// # Example
///
/// ```
/// # type Vector = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 1>;
/// let x = Vector::from([3.0]).require_grad();
/// let mut scaler = backburn::LossScaler::new();
/// let scaled = scaler.scale(x.clone().square()).backward();
/// let grads = scaler.unscale(scaled).expect("nothing overflowed");
/// assert_eq!(x.grad(&grads).unwrap().into_scalar(), 6.0);
/// ```
#[derive(Clone, Debug, Default)]
pub struct LossScaler<A: Differentiable>(LossScale, PhantomData<A>);

impl<A: Differentiable> LossScaler<A> {
    /// Starts from 65,536, and doubles after 2,000 steps without overflow.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts from `factor`, as when training resumes.
    ///
    /// # Panics
    ///
    /// Unless it lies between 2⁻⁴⁸ and 2⁴⁸.
    pub fn with_factor(self, factor: f64) -> Self {
        Self(self.0.with_factor(factor), PhantomData)
    }

    /// Doubles the factor after so many steps without overflow.
    pub fn with_interval(self, steps: usize) -> Self {
        Self(self.0.with_interval(steps), PhantomData)
    }

    /// What the next loss is multiplied by.
    pub fn factor(&self) -> f64 {
        self.0.factor()
    }

    /// How many steps [`unscale`](Self::unscale) has refused.
    pub fn skipped(&self) -> usize {
        self.0.skipped()
    }

    /// The tensor to run backward from, in at least single precision.
    pub fn scale<const D: usize>(&self, loss: Tensor<A, D>) -> Tensor<A, D> {
        tensor(self.0.scale::<Burn<A>>(primitive(loss)))
    }

    /// The gradients of the loss itself, from those of the [scaled](Self::scale) one, or `None` if any overflowed or
    /// the factor was far too low: then skip the optimizer's step. Call it once for each step, after any accumulating
    /// or averaging.
    ///
    /// It waits for each device once.
    pub fn unscale(&mut self, gradients: Gradients) -> Option<Gradients> {
        Some(self.unscale_beside(gradients, None)?.0)
    }

    /// [`unscale`](Self::unscale), where gradients that are held elsewhere decide, if their absolute values add up to
    /// `elsewhere`. It also gives what to divide those by.
    #[doc(hidden)]
    pub fn unscale_beside(&mut self, gradients: Gradients, elsewhere: Option<f64>) -> Option<(Gradients, f64)> {
        let (maps, factor) = self.0.unscale(gradients.0, &[Unscaling::on::<Burn<Inner<A>>>()], elsewhere)?;
        Some((Gradients(maps), factor))
    }
}
