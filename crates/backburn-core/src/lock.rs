//! A lock that sleeps where there is an operating system, and spins where there is none.

use core::ops::DerefMut;

/// A panic elsewhere does not poison it: what it guards is whole whenever other code can run.
#[derive(Default)]
pub(crate) struct Lock<T>(
    #[cfg(feature = "std")] std::sync::Mutex<T>,
    #[cfg(not(feature = "std"))] spin::mutex::SpinMutex<T>,
);

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self(value.into())
    }

    pub fn lock(&self) -> impl DerefMut<Target = T> {
        #[cfg(feature = "std")]
        return self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        #[cfg(not(feature = "std"))]
        return self.0.lock();
    }
}
