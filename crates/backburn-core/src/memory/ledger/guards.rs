//! The guards by which tensors, nodes and backward passes use a ledger. Each use ends when its guard is dropped.

use alloc::sync::Arc;

use super::{AnyLedger, Event, Id, Ledger};
use crate::memory::Region;
use crate::ops::OpKind;
use crate::ops::machine::{Val, Values};

/// A tensor's lock on its entry, shared by its clones. Evicting a value that the user holds would free nothing.
pub(crate) struct EntryLock<M: Values> {
    pub ledger: Arc<Ledger<M>>,
    pub id: Id,
    pub facts: ValueFacts,
}

/// What the ops that take a value need to know of it.
#[derive(Clone, Copy)]
pub(crate) struct ValueFacts {
    /// The size of the buffer that it keeps alive.
    pub buffer_bytes: usize,
    /// Whether the elements lie in row-major order, so that reshaping copies nothing.
    pub is_dense: bool,
    /// Whether a tracked op made it.
    pub is_activation: bool,
}

impl<M: Values> EntryLock<M> {
    pub(super) fn new(ledger: Arc<Ledger<M>>, id: Id, buffer_bytes: usize) -> Self {
        Self { ledger, id, facts: ValueFacts { buffer_bytes, is_dense: true, is_activation: false } }
    }

    /// Promises the value to the backward step of `op`, which is being recorded in `region`.
    pub fn reader(&self, op: OpKind, region: Option<Region>) -> Reader<M> {
        self.ledger.note_reader(self.id, op, region.clone());
        Reader { ledger: self.ledger.clone(), id: self.id, region, facts: self.facts, fetched: false }
    }
}

impl<M: Values> Drop for EntryLock<M> {
    fn drop(&mut self) {
        self.ledger.post(Event::Unlock(self.id));
    }
}

/// A backward step's right to read an entry.
pub(crate) struct Reader<M: Values> {
    ledger: Arc<Ledger<M>>,
    id: Id,
    region: Option<Region>,
    facts: ValueFacts,
    fetched: bool,
}

impl<M: Values> Reader<M> {
    /// The value, recomputed if need be. It then stays in memory until the reader is dropped.
    pub fn fetch(&mut self) -> Val<M> {
        let value = self.ledger.fetch(self.id);
        self.fetched = true;
        value
    }

    /// A tensor's lock on the entry, which has been fetched.
    pub fn lock(&self) -> EntryLock<M> {
        self.ledger.post(Event::Lock(self.id));
        EntryLock { ledger: self.ledger.clone(), id: self.id, facts: self.facts }
    }
}

/// One more right, for a pass that retains the graph.
impl<M: Values> Clone for Reader<M> {
    fn clone(&self) -> Self {
        self.ledger.post(Event::Read(self.id, self.region.clone()));
        Self { ledger: self.ledger.clone(), region: self.region.clone(), fetched: false, ..*self }
    }
}

impl<M: Values> Drop for Reader<M> {
    fn drop(&mut self) {
        self.ledger.transact(|state| {
            state.tracker.post(Event::Unread(self.id));
            if self.fetched {
                state.tracker.post(Event::Unlock(self.id));
            }
        });
    }
}

/// The ledger that is charged for a node, and for its backward step.
pub(crate) struct Account {
    pub ledger: Arc<dyn AnyLedger>,
    /// The entry of its first result.
    pub(super) id: Option<Id>,
    pub(super) region: Option<Region>,
    /// The modelled cost of the step.
    pub(super) cost: u64,
    /// The bytes of the nodes that it stands for.
    pub(super) bytes: usize,
}

impl Account {
    /// About what it adds to its node.
    pub(super) const BYTES: usize = 170;
}

impl Drop for Account {
    fn drop(&mut self) {
        self.ledger.release_nodes(self.bytes);
    }
}

/// Room in a ledger for what is no entry, such as gradients.
pub(crate) struct Charge {
    pub ledger: Arc<dyn AnyLedger>,
    bytes: usize,
}

impl Charge {
    pub fn new(ledger: Arc<dyn AnyLedger>) -> Self {
        Self { ledger, bytes: 0 }
    }

    /// Makes it room for just so many `bytes`.
    pub fn resize(&mut self, bytes: usize) {
        match core::mem::replace(&mut self.bytes, bytes) {
            before if before < bytes => self.ledger.post(Event::Hold(bytes - before)),
            before if before > bytes => self.ledger.post(Event::Release(before - bytes)),
            _ => {}
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.resize(0);
    }
}
