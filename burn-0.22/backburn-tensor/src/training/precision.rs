//! Mixed precision, and the dynamic loss scaling that keeps small gradients from vanishing in `f16`.

use alloc::sync::Arc;
use alloc::vec::Vec;

use backburn_backend::engine::Burn;
use backburn_core::training::{LossScale, Unscaling};
use burn_core::backend::Dispatch;
use burn_core::tensor::{Device, Gradients, Tensor};

use crate::backends::or_panic;
use crate::gradients::{expect_known, taken, wrapped};
use crate::tensors::tensor;

/// Runs `forward` in mixed precision: products and convolutions in `dtype`, and reductions, softmax, norms and what
/// losses are made of in `f32`. It acts on autodiff devices only.
///
/// Parameters and their gradients keep their own type, and `f64` is left as it is. Results may be of either type, so
/// compute the loss inside too. The scope holds for this thread, and backward passes ignore it.
///
/// # Panics
///
/// If `dtype` is `F64`; and at the first product on a device that cannot compute in `dtype`.
#[cfg(feature = "std")]
pub fn autocast<T>(dtype: burn_core::tensor::FloatDType, forward: impl FnOnce() -> T) -> T {
    let _scope = backburn_core::scope::autocast::enter(backburn_backend::engine::our_dtype(dtype.into()));
    forward()
}

/// Multiplies a loss by a power of two, divides its gradients by the same, and finds the largest that does not
/// overflow: the factor halves at each overflow, and doubles after an interval without one.
#[derive(Clone, Debug, Default)]
pub struct LossScaler {
    scale: LossScale,
    /// That of the first loss.
    device: Arc<spin::Once<Device>>,
}

impl LossScaler {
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
        Self { scale: self.scale.with_factor(factor), ..self }
    }

    /// Doubles the factor after so many steps without overflow.
    pub fn with_interval(self, steps: usize) -> Self {
        Self { scale: self.scale.with_interval(steps), ..self }
    }

    /// What the next loss is multiplied by.
    pub fn factor(&self) -> f64 {
        self.scale.factor()
    }

    /// How many steps [`unscale`](Self::unscale) has refused.
    pub fn skipped(&self) -> usize {
        self.scale.skipped()
    }

    /// The tensor to run backward from, in at least single precision.
    pub fn scale<const D: usize>(&self, loss: Tensor<D>) -> Tensor<D> {
        self.device.call_once(|| loss.device());
        tensor(self.scale.scale::<Burn<Dispatch>>(loss.into_dispatch()))
    }

    /// The gradients of the loss itself, from those of the [scaled](Self::scale) one, or `None` if any overflowed or
    /// the factor was far too low: then skip the optimizer's step. Call it once for each step, after any accumulating
    /// or averaging.
    ///
    /// It waits for each device once.
    ///
    /// # Panics
    ///
    /// If a gradient is on a backend whose feature of this crate is off.
    #[inline]
    pub fn unscale(&mut self, gradients: Gradients) -> Option<Gradients> {
        Some(self.unscale_beside(gradients, None)?.0)
    }

    /// [`unscale`](Self::unscale), where gradients that are held elsewhere decide, if their absolute values add up to
    /// `elsewhere`. It also gives what to divide those by.
    #[doc(hidden)]
    #[inline]
    #[allow(clippy::vec_init_then_push, reason = "which backends there are depends on the features")]
    pub fn unscale_beside(&mut self, mut gradients: Gradients, elsewhere: Option<f64>) -> Option<(Gradients, f64)> {
        let (near, mut backends) = (self.device.get(), Vec::new());
        each_backend!(|B| backends.push(Unscaling::on::<Burn<B>>()));
        let maps = taken(&mut gradients, near);
        or_panic(expect_known(&maps));
        self.scale.unscale(maps, &backends, elsewhere).map(|(maps, factor)| (wrapped(maps, near), factor))
    }
}
