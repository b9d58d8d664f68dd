//! Says which of a check's many passes was running when something panicked, here or in the engine.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

/// Prints its text if it is dropped by a panic. Nested ones print a trail, from the innermost outwards.
pub(crate) struct Context(pub String);

impl Drop for Context {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("  {}", self.0);
        }
    }
}

/// The result of `work`, or `None` if it panics, which is how Burn's backends refuse an op.
pub(crate) fn attempt<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
