//! What this thread is tracing. Most ops learn all they need from their operands; a draw has none.

use alloc::boxed::Box;
use core::cell::Cell;
use core::panic::AssertUnwindSafe;
use std::panic;

use super::ProgramError;
use crate::graph::NodeId;

#[derive(Clone, Copy, Default)]
struct Session {
    is_open: bool,
    /// Whether a draw is a step of the program, and not a parameter's first value.
    draws: bool,
    backward_after: Option<NodeId>,
}

std::thread_local! {
    static SESSION: Cell<Session> = const { Cell::new(Session { is_open: false, draws: false, backward_after: None }) };
}

struct Restore(Session);

impl Drop for Restore {
    fn drop(&mut self) {
        SESSION.set(self.0);
    }
}

/// Runs a function that is being traced. Gives its result, and the moment at which it began a backward pass.
pub fn tracing<T>(work: impl FnOnce() -> T) -> Result<(T, Option<NodeId>), ProgramError> {
    let _outer = Restore(SESSION.replace(Session { is_open: true, draws: true, backward_after: None }));
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => Ok((result, SESSION.get().backward_after)),
        Err(payload) => Err(*payload.downcast().unwrap_or_else(|other| panic::resume_unwind(other))),
    }
}

/// Ends the traced function with `error`. Burn's methods cannot return it, and going on with made-up data could take
/// any turn, so this unwinds.
pub fn refuse(error: ProgramError) -> ! {
    if SESSION.get().is_open && cfg!(panic = "unwind") {
        panic::resume_unwind(Box::new(error))
    } else {
        panic!("{error}")
    }
}

/// Runs `work`, which makes a parameter.
pub fn initialising<T>(work: impl FnOnce() -> T) -> T {
    let _outer = Restore(SESSION.replace(Session { draws: false, ..SESSION.get() }));
    work()
}

/// Whether a replay is to repeat a draw that is made now.
pub fn draws_again() -> bool {
    SESSION.get().draws
}

/// Notes that derivative rules are about to run.
pub(crate) fn note_pass() {
    let session = SESSION.get();
    if session.is_open && session.backward_after.is_none() {
        SESSION.set(Session { backward_after: Some(NodeId::reserve(1)), ..session });
    }
}
