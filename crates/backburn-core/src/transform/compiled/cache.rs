//! Compiled steps that are lent to one thread at a time.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;
use std::sync::{Mutex, PoisonError};

use crate::Error;

/// Compiled steps for code that has only `&self`, as a `TrainStep` of burn-train has.
///
/// It names no backend, so a module can hold one in a field that is skipped. Clones share the steps.
#[derive(Clone, Default)]
pub struct StepCache(Arc<Mutex<Vec<Box<dyn Any + Send>>>>);

impl StepCache {
    /// Lends `work` a step of the type that `compile` makes. That is called only if none is idle, so threads that train
    /// at once each get their own.
    ///
    /// # Errors
    ///
    /// Those of the two functions.
    pub fn with<Step: Any + Send, T>(
        &self,
        compile: impl FnOnce() -> Result<Step, Error>,
        work: impl FnOnce(&mut Step) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let idle = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = idle().extract_if(.., |step| step.is::<Step>()).next();
        let mut step = found.and_then(|step| step.downcast().ok()).map_or_else(|| compile().map(Box::new), Ok)?;
        let result = work(&mut step);
        idle().push(step);
        result
    }
}

impl fmt::Debug for StepCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StepCache").finish_non_exhaustive()
    }
}
