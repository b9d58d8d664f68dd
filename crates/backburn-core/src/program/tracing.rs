//! What this thread is tracing. Most ops learn all they need from their operands; a draw has none.
//!
//! A function that reads a length may compute anything with it, so the feeds behind that tensor get a fixed shape.
//! Burn reads shapes too, only to check an op's operands. An adapter knows how often, and has those reads excused.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::mem;
use core::panic::AssertUnwindSafe;
use std::panic;

use hashbrown::HashSet;

use super::symbol::history;
use super::{Builder, FixedDims, ProgramError, Symbol};
use crate::NodeId;
use crate::ops::{Lengths, Op};
use crate::scope::Finally;

/// What a traced function did beside its ops.
#[derive(Default)]
pub struct TraceLog {
    /// Whether a draw is a parameter's first value, and not a step of the program.
    is_initialising: bool,
    backward_after: Option<NodeId>,
    on_first_pass: Option<Box<dyn FnOnce()>>,
    hooked: HashSet<NodeId>,
    reads: Vec<Readback>,
    /// How many of the reads came before the latest op, and so belong to the check of no later one.
    settled: usize,
}

/// A read of a tensor's shape by the host.
struct Readback {
    of: Symbol,
    moment: NodeId,
    /// Whether it came just before a convolution or a pool of the tensor.
    is_by_layer: bool,
}

std::thread_local! {
    static LOG: RefCell<Option<TraceLog>> = const { RefCell::new(None) };
}

fn with<T>(work: impl FnOnce(&mut TraceLog) -> T) -> Option<T> {
    LOG.with_borrow_mut(|log| log.as_mut().map(work))
}

/// Runs a function that is being traced.
pub fn tracing(work: impl FnOnce()) -> Result<TraceLog, ProgramError> {
    let outer = LOG.replace(Some(TraceLog::default()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    let log = LOG.replace(outer).unwrap_or_default();
    outcome.map(|()| log).map_err(|payload| *payload.downcast().unwrap_or_else(|other| panic::resume_unwind(other)))
}

impl TraceLog {
    /// Notes in `builder`, whose outputs are complete, what the function did.
    pub fn annotate(self, builder: &mut Builder) {
        self.backward_after.into_iter().for_each(|moment| builder.begin_backward_after(moment));
        builder.hooked = self.hooked;

        // Burn's convolution and pooling layers read the shape of their input, to pad its spatial axes. That cannot be
        // told from a user's read, so the first axis stays free only if no number follows that could depend on it.
        let terms = history(builder.outputs.iter().map(|(_, output)| output));
        let last_number = terms.iter().find(|term| term.op.as_ref().is_some_and(has_number));
        let fixes = |read: &Readback| match read.is_by_layer && last_number.is_none_or(|term| term.id < read.moment) {
            true => FixedDims::AllButFirst,
            false => FixedDims::All,
        };
        for fixed in [FixedDims::AllButFirst, FixedDims::All] {
            let read: Vec<_> = self.reads.iter().filter(|read| fixes(read) == fixed).map(|read| &read.of).collect();
            let feeds = history(read).into_iter().filter(|term| term.op.is_none());
            builder.fixed.extend(feeds.map(|feed| (feed.id, fixed)));
        }
    }
}

/// Whether an attribute, other than an axis or the geometry of a window, is a number that the host has given.
fn has_number(op: &Op) -> bool {
    op.facts().lengths != Lengths::None || op.attributes().has_real()
}

/// Ends the traced function with `error`. Burn's methods cannot return it, and going on with made-up data could take
/// any turn, so this unwinds.
pub fn refuse(error: ProgramError) -> ! {
    if with(|_| ()).is_some() && cfg!(panic = "unwind") {
        panic::resume_unwind(Box::new(error))
    } else {
        panic!("{error}")
    }
}

/// Runs `work`, which makes a parameter.
pub fn initialising<T>(work: impl FnOnce() -> T) -> T {
    let outer = with(|log| mem::replace(&mut log.is_initialising, true));
    let _restore = Finally(|| with(|log| log.is_initialising = outer == Some(true)).unwrap_or(()));
    work()
}

/// Whether a replay is to repeat a draw that is made now.
pub fn draws_again() -> bool {
    with(|log| !log.is_initialising).unwrap_or(false)
}

/// Notes that a hook replaces the gradient of `value`.
pub fn note_hook(value: &Symbol) {
    with(|log| log.hooked.insert(value.id()));
}

/// Notes that the host has read the shape of `value`.
pub fn note_read(value: &Symbol) {
    with(|log| log.reads.push(Readback { of: value.clone(), moment: NodeId::reserve(1), is_by_layer: false }));
}

/// Notes that an op comes now, for whose check Burn reads the shapes of `checked`, in this order. If those were the
/// latest reads, they are taken back. `windowed` is the input of a convolution or a pool.
pub fn note_op(checked: &[&Symbol], windowed: Option<&Symbol>) {
    with(|TraceLog { reads, settled, .. }| {
        let start = reads.len().saturating_sub(checked.len()).max(*settled);
        if reads[start..].iter().map(|read| read.of.id()).eq(checked.iter().map(|operand| operand.id())) {
            reads.truncate(start);
        }
        if let Some(read) = reads[*settled..].last_mut() {
            read.is_by_layer = windowed.is_some_and(|input| input.id() == read.of.id());
        }
        *settled = reads.len();
    });
}

/// Calls `announce` when the first backward pass begins, for an adapter that makes its symbols only afterwards.
pub fn on_first_pass(announce: impl FnOnce() + 'static) {
    with(|log| log.on_first_pass = Some(Box::new(announce)));
}

/// Notes that derivative rules are about to run.
pub fn note_pass() {
    with(|log| {
        log.backward_after.get_or_insert_with(|| NodeId::reserve(1));
        log.on_first_pass.take().into_iter().for_each(|announce| announce());
    });
}
