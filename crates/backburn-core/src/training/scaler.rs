//! Dynamic loss scaling, which keeps small gradients from vanishing in `f16`.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use crate::NodeId;
use crate::engine::backward::GradientMaps;
use crate::lower::{Concrete, Eager, Kernels, Value};
use crate::ops::Sum;
use crate::ops::machine::{Signature, Values};

/// The factor by which a loss is multiplied. It halves at each overflow, and doubles after an interval without one.
///
/// NaNs from bad data look like overflow, and would sink the factor until every gradient is rounded to zero. So a
/// factor below one must prove that it is needed, by gradients that are still large.
#[derive(Clone, Debug)]
pub struct LossScale {
    factor: f64,
    /// The lowest factor that needs no proof: one, or less if the user has asked for less.
    trusted: f64,
    /// How many more overflows leave the factor at that, because going below did not help.
    patience: usize,
    interval: usize,
    steps_without_overflow: usize,
    skipped: usize,
}

impl Default for LossScale {
    fn default() -> Self {
        Self { factor: 65_536.0, trusted: 1.0, patience: 0, interval: 2_000, steps_without_overflow: 0, skipped: 0 }
    }
}

impl LossScale {
    /// Far inside the range of `f32`, so that a long run of good or of bad steps leaves a factor that can recover.
    const LIMIT: f64 = (1_u64 << 48) as f64;

    /// How far below the trusted factor a way out of overflow is sought.
    const DEPTH: f64 = 65_536.0;

    /// Starts from `factor`, as when training resumes.
    ///
    /// # Panics
    ///
    /// Unless it lies between 2⁻⁴⁸ and 2⁴⁸.
    pub fn with_factor(self, factor: f64) -> Self {
        let fits = (1.0 / Self::LIMIT..=Self::LIMIT).contains(&factor);
        assert!(fits, "LossScaler: the factor is {factor}. Give a power of two from 2^-48 to 2^48, such as 65536");
        Self { factor, trusted: factor.min(1.0), ..self }
    }

    /// Doubles the factor after so many steps without overflow.
    pub fn with_interval(self, steps: usize) -> Self {
        Self { interval: steps, ..self }
    }

    /// What the next loss is multiplied by.
    pub fn factor(&self) -> f64 {
        self.factor
    }

    /// How many steps [`unscale`](Self::unscale) has refused.
    pub fn skipped(&self) -> usize {
        self.skipped
    }

    /// The `loss` to run backward from, in at least single precision.
    pub fn scale<K: Kernels>(&self, loss: K::Float) -> K::Float {
        (Value::<K>::float(loss).widened() * self.factor).float()
    }

    /// Divides the gradients on these `backends` by the factor, and gives that too, unless any overflowed or it was far too
    /// low. The absolute values of those that are held elsewhere add up to `elsewhere`, and then they alone decide.
    pub fn unscale(
        &mut self,
        mut gradients: GradientMaps,
        backends: &[Unscaling],
        elsewhere: Option<f64>,
    ) -> Option<(GradientMaps, f64)> {
        let size = elsewhere.unwrap_or_else(|| backends.iter().map(|backend| (backend.size)(&mut gradients)).sum());
        let factor = self.factor;
        if !size.is_finite() || factor < self.trusted && size < 1.0 {
            self.skip(size.is_finite());
            return None;
        }
        (self.steps_without_overflow, self.patience) = (self.steps_without_overflow + 1, 0);
        if self.steps_without_overflow >= self.interval {
            (self.factor, self.steps_without_overflow) = ((factor * 2.0).min(Self::LIMIT), 0);
        }
        backends.iter().for_each(|backend| (backend.divide)(&mut gradients, factor));
        Some((gradients, factor))
    }

    fn skip(&mut self, was_too_low: bool) {
        (self.skipped, self.steps_without_overflow) = (self.skipped + 1, 0);
        if was_too_low {
            self.factor = self.trusted;
        } else if self.patience > 0 {
            self.patience -= 1;
        } else if self.factor / 2.0 < (self.trusted / Self::DEPTH).max(1.0 / Self::LIMIT) {
            (self.factor, self.patience) = (self.trusted, self.interval);
        } else {
            self.factor /= 2.0;
        }
    }
}

/// The work of [`LossScale::unscale`] on one backend.
pub struct Unscaling {
    size: fn(&mut GradientMaps) -> f64,
    divide: fn(&mut GradientMaps, f64),
}

impl Unscaling {
    /// That on `K`.
    pub fn on<K: Kernels>() -> Self {
        Self { size: size_of_all::<K>, divide: divide::<K> }
    }
}

/// In order of id, so that kernels run in a repeatable order.
fn in_order<K: Kernels>(gradients: &mut GradientMaps) -> Vec<NodeId> {
    let mut ids = Vec::from_iter(gradients.of_mut::<Eager<K>>().keys().copied());
    ids.sort_unstable();
    ids
}

fn divide<K: Kernels>(gradients: &mut GradientMaps, factor: f64) {
    for id in in_order::<K>(gradients) {
        let gradient = gradients.consume::<Eager<K>>(id);
        let dtype = gradient.dtype();
        gradients.register(id, (gradient.widened() / factor).cast(dtype));
    }
}

/// The sum of the absolute values, which is not finite if one of them is not. Each device is read once.
fn size_of_all<K: Kernels>(gradients: &mut GradientMaps) -> f64 {
    let (ids, by_id) = (in_order::<K>(gradients), gradients.of_mut::<Eager<K>>());
    let mut totals = BTreeMap::new();
    for value in ids.iter().map(|id| &by_id[id]).filter(|value| value.shape().count() > 0) {
        let sum = Sum.of([value.clone().widened().abs()]);
        let place = (Eager::<K>::device(&sum.0), sum.dtype() as u8);
        let total = match totals.remove(&place) {
            Some(total) => sum + total,
            None => sum,
        };
        totals.insert(place, total);
    }
    totals.into_values().flat_map(Concrete::read).sum()
}
