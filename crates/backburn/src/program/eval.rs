//! What a program does on a backend.

use alloc::sync::Arc;
use alloc::vec::Vec;

use backburn_core::program as untyped;
use burn_backend::Backend;

use super::{Feeds, Outputs, Program, literals};
use crate::Error;
use crate::runtime::{Burn, Value};

impl Program {
    /// Computes the outputs `targets`, and only what they need. On an autodiff backend they are differentiable.
    ///
    /// A feed may have a new shape where [`infer`](Self::infer) allows it.
    ///
    /// # Errors
    ///
    /// If a name is unknown, or a feed that is needed is missing or does not fit. On an autodiff backend also if a
    /// custom op or a hook was traced, whose derivative would be lost. No kernel has run then.
    pub fn eval<B: Backend>(&self, feeds: Feeds<B>, targets: &[&str]) -> Result<Outputs<B>, Error> {
        self.eval_at(feeds, self.0.outputs().select(targets)?)
    }

    /// Computes all outputs.
    ///
    /// # Errors
    ///
    /// As [`eval`](Self::eval).
    pub fn eval_all<B: Backend>(&self, feeds: Feeds<B>) -> Result<Outputs<B>, Error> {
        self.eval_at(feeds, self.0.all_outputs())
    }

    fn eval_at<B: Backend>(&self, feeds: Feeds<B>, targets: Vec<usize>) -> Result<Outputs<B>, Error> {
        let (device, untyped::Feeds { names, values, .. }) = (feeds.0.device(), feeds.0);
        let results = self.0.eval::<Burn<B>>(names.iter().zip(values), &targets, device)?;
        Ok(Outputs(untyped::Outputs::new(self.0.clone(), targets.into_iter().zip(results))))
    }

    /// The program with what depends on no feed and no draw computed now, on `device`. A large tensor that a small
    /// one expands to is left to be made at run time.
    pub fn folded<B: Backend>(&self, device: &B::Device) -> Self {
        Self(Arc::new(
            self.0.folded(&Value::<B>::on(device.clone()), |value| literals::source_of(&literals::data_of(value))),
        ))
    }
}
