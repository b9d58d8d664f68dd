//! The guards by which tensors, nodes and backward passes use a ledger. Each use ends when its guard is dropped.

use alloc::sync::Arc;

use super::{AnyLedger, Event, Id, Ledger};
use crate::Phase;
use crate::memory::Region;
use crate::memory::report::Site;
use crate::meta::Meta;
use crate::ops::OpKind;
use crate::ops::machine::{Val, Values};

/// A tensor's lock on its entry, shared by its clones. Evicting a value that the user holds would free nothing.
pub(crate) struct EntryLock<M: Values> {
    pub ledger: Arc<Ledger<M>>,
    pub id: Id,
    /// Whether the elements lie in row-major order, so that reshaping copies nothing.
    pub dense: bool,
}

impl<M: Values> EntryLock<M> {
    pub(super) fn new(ledger: Arc<Ledger<M>>, id: Id) -> Self {
        Self { ledger, id, dense: true }
    }

    /// Promises the value to the backward step of `op`, which is being recorded in `region`.
    pub fn reader(&self, op: OpKind, region: Option<Region>) -> Reader<M> {
        self.ledger.note_reader(self.id, op, region.clone());
        Reader { ledger: self.ledger.clone(), id: self.id, region, dense: self.dense, fetched: false }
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
    dense: bool,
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
        EntryLock { ledger: self.ledger.clone(), id: self.id, dense: self.dense }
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

/// The ledger that is charged for a node's backward step.
pub(crate) struct Account {
    pub ledger: Arc<dyn AnyLedger>,
    pub id: Id,
    pub region: Option<Region>,
    /// The modelled cost of the step, and the bytes that its rule needs beside its gradients.
    pub cost: u64,
    pub scratch: usize,
}

impl Account {
    pub fn begin_step(&self, op: OpKind, operands: &[Meta]) {
        self.ledger.announce(Site::new(op, Phase::Backward, operands), self.cost);
        self.ledger.post(Event::Step(self.id, self.region.clone()));
    }

    /// Makes room for `bytes` that are not an entry.
    pub fn charge(&self, bytes: usize) -> Charge {
        self.ledger.post(Event::Hold(bytes));
        Charge { ledger: self.ledger.clone(), bytes }
    }
}

/// The room taken by a gradient or a temporary.
pub(crate) struct Charge {
    ledger: Arc<dyn AnyLedger>,
    bytes: usize,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.ledger.post(Event::Release(self.bytes));
    }
}
