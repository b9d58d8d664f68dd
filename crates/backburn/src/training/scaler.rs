//! Dynamic loss scaling, which keeps small gradients from vanishing in `f16`.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::marker::PhantomData;

use backburn_core::machine::{Severity, Signature, Val};
use backburn_core::ops::Sum;
use burn_backend::DType;
use burn_tensor::Tensor;

use crate::differentiable::Machine;
use crate::{Differentiable, Gradients};

/// Multiplies a loss by a power of two, divides its gradients by the same, and finds the largest that does not
/// overflow: the factor halves at each overflow, and doubles after an interval without one.
#[derive(Clone, Debug)]
pub struct LossScaler<A: Differentiable> {
    factor: f64,
    interval: usize,
    steps_without_overflow: usize,
    skipped: usize,
    backend: PhantomData<A>,
}

impl<A: Differentiable> Default for LossScaler<A> {
    fn default() -> Self {
        Self { factor: 65_536.0, interval: 2_000, steps_without_overflow: 0, skipped: 0, backend: PhantomData }
    }
}

impl<A: Differentiable> LossScaler<A> {
    /// Far inside the range of `f32`, so that a long run of good or of bad steps leaves a factor that can recover.
    const LIMIT: f64 = (1_u64 << 48) as f64;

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
        let fits = (1.0 / Self::LIMIT..=Self::LIMIT).contains(&factor);
        assert!(fits, "LossScaler: the factor is {factor}. Give a power of two from 2^-48 to 2^48, such as 65536");
        Self { factor, ..self }
    }

    /// Doubles the factor after so many steps without overflow.
    pub fn with_interval(self, steps: usize) -> Self {
        Self { interval: steps, ..self }
    }

    /// What the next loss is multiplied by.
    pub fn factor(&self) -> f64 {
        self.factor
    }

    /// How many steps have overflowed.
    pub fn skipped(&self) -> usize {
        self.skipped
    }

    /// The tensor to run backward from, in at least single precision.
    pub fn scale<const D: usize>(&self, loss: Tensor<A, D>) -> Tensor<A, D> {
        let wide = if matches!(loss.dtype(), DType::F16 | DType::BF16) { loss.cast(DType::F32) } else { loss };
        wide.mul_scalar(self.factor)
    }

    /// The gradients of the loss itself, from those of the [scaled](Self::scale) one, or `None` if any overflowed:
    /// then skip the optimizer's step. Call it once for each step, after any accumulating or averaging.
    ///
    /// It waits for each device once.
    pub fn unscale(&mut self, mut gradients: Gradients) -> Option<Gradients> {
        let by_id = gradients.0.of_mut::<Machine<A>>();
        // In order of id, so that kernels run in a repeatable order.
        let mut scaled = Vec::from_iter(by_id.drain());
        scaled.sort_unstable_by_key(|(id, _)| *id);
        if !are_finite::<Machine<A>>(scaled.iter().map(|(_, gradient)| gradient)) {
            (self.factor, self.steps_without_overflow) = ((self.factor / 2.0).max(1.0 / Self::LIMIT), 0);
            self.skipped += 1;
            return None;
        }
        by_id.extend(scaled.into_iter().map(|(id, gradient)| {
            let dtype = gradient.dtype();
            (id, (gradient.widened() / self.factor).cast(dtype))
        }));
        self.steps_without_overflow += 1;
        if self.steps_without_overflow >= self.interval {
            (self.factor, self.steps_without_overflow) = ((self.factor * 2.0).min(Self::LIMIT), 0);
        }
        Some(gradients)
    }
}

/// A sum with an infinity or a NaN among its terms is not finite.
fn are_finite<'a, M: backburn_core::machine::Machine>(values: impl Iterator<Item = &'a Val<M>>) -> bool {
    let mut totals = BTreeMap::new();
    for value in values.filter(|value| value.shape().count() > 0) {
        let sum = Sum.of([value.clone().widened()]);
        let place = (M::device(&sum.0), sum.dtype() as u8);
        let total = match totals.remove(&place) {
            Some(total) => sum + total,
            None => sum,
        };
        totals.insert(place, total);
    }
    totals.values().all(|total: &Val<M>| M::severity(&total.0) == Severity::Finite)
}
