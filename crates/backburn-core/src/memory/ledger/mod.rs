//! The ledger of one budget on one device: it holds the values, and does to them what its planner says.
//!
//! Tensors and nodes refer to entries through [`guards`], so dropping them frees the entries. Tensors
//! are dropped and kernels run only after the lock on the ledger is released.

mod fetch;
mod guards;
mod usage;

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::mem;

pub(crate) use guards::{Account, Charge, EntryLock, Reader};
use hashbrown::HashMap;
use usage::UsageTracker;

use super::planner::{Action, Capacity};
pub(crate) use super::planner::{EntryKind, Event, Id, Spec};
use super::report::Site;
use super::tuner::Tuner;
use super::{BudgetScope, MemoryReport, masks};
use crate::NodeId;
use crate::lock::Lock;
use crate::memory::Recipe;
use crate::meta::{Meta, Shape};
use crate::ops::OpKind;
use crate::ops::machine::{Machine, Val, Values};

/// A budget as it was asked for.
#[derive(Clone, Copy)]
pub(crate) struct BudgetOptions {
    pub bytes: usize,
    pub kind: BudgetKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BudgetKind {
    /// That of `with_budget`, which is exceeded if it cannot be met.
    Soft,
    /// That of `with_strict_budget`, which abandons the step instead.
    Strict,
    /// A strategy's. It is soft, and has no end, so it reports step by step.
    Strategy,
}

/// A ledger with its value type erased.
pub(crate) trait AnyLedger: Any + Send + Sync {
    fn post(&self, event: Event);
    /// Says which op the next events belong to, and what it costs.
    fn announce(&self, site: Site, cost: u64);
    /// Abandons a strict step that is over its budget.
    fn enforce(&self);
    fn end_pass(&self);
    fn report(&self) -> MemoryReport;
    /// Gives the report away, with all the room that the step took. A loss that is kept holds its ledger.
    fn close(&self) -> MemoryReport;
}

/// An operand of a recipe.
#[derive(Clone)]
pub(crate) enum Input<V> {
    Entry(Id),
    /// A parameter, which the budget does not count.
    Free(Box<V>),
}

type Inputs<M> = Box<[Input<Val<M>>]>;

/// How an evicted value is restored.
enum Restore<M: Values> {
    None,
    Recipe(Recipe<M, Inputs<M>>),
    /// A mask that another call is packing right now.
    Packing(Box<Val<M>>),
    Packed(Box<Val<M>>),
}

/// Most entries of a long graph are missing, so values are boxed.
struct Holding<M: Values> {
    /// Missing also between the planner's word and the end of the kernel.
    value: Option<Box<Val<M>>>,
    restore: Restore<M>,
    meta: Meta,
    /// The identity of a tensor from outside the ledger.
    external: Option<NodeId>,
}

struct LedgerState<M: Values> {
    tracker: UsageTracker,
    slots: HashMap<Id, Box<Holding<M>>>,
    externals: HashMap<NodeId, Id>,
}

pub(crate) struct Ledger<M: Values> {
    options: BudgetOptions,
    state: Lock<LedgerState<M>>,
    /// Held through a replay, so that no backward pass on another thread meets a value that is still being made.
    replaying: Lock<()>,
    tuner: Arc<Lock<Tuner>>,
    /// Set here, so that code which only drops a guard need not know that `M` can run kernels.
    pack: fn(Val<M>) -> Val<M>,
    unpack: fn(Val<M>, &Meta) -> Val<M>,
}

impl<M: Machine> Ledger<M> {
    pub(super) fn new(options: BudgetOptions, tuner: Arc<Lock<Tuner>>) -> Self {
        let tracker = UsageTracker::new(
            Capacity { budget: options.bytes, includes_metadata: M::lives_on_host() },
            tuner.lock().advice(options.bytes),
        );
        let state = Lock::new(LedgerState { tracker, slots: HashMap::new(), externals: HashMap::new() });
        Self { options, state, replaying: Lock::default(), tuner, pack: masks::pack, unpack: masks::unpack }
    }
}

impl<M: Values> Ledger<M> {
    /// Whether a value may ever have to go.
    pub fn is_limited(&self) -> bool {
        self.options.bytes != usize::MAX
    }

    /// Makes room for a value that is about to be computed, and is then to be given to [`fill`](Self::fill).
    pub fn admit(self: &Arc<Self>, spec: Spec, meta: Meta, recipe: Option<Recipe<M, Inputs<M>>>) -> EntryLock<M> {
        let restore = recipe.map_or(Restore::None, Restore::Recipe);
        let id = self.transact(|state| state.admit(spec, Holding { value: None, restore, meta, external: None }));
        EntryLock::new(self.clone(), id)
    }

    pub fn fill(&self, id: Id, value: Val<M>) {
        self.state.lock().slots.get_mut(&id).expect("its maker locks it").value = Some(Box::new(value));
    }

    /// Takes in a value from outside, once for each `identity`. It cannot be recomputed, but a `binary` one can be
    /// packed.
    pub fn host(self: &Arc<Self>, value: &Val<M>, identity: Option<NodeId>, binary: bool) -> EntryLock<M> {
        let (meta, bytes) = (value.meta(), M::bytes(&value.0));
        let packed = masks::packed_bytes(meta.shape.count());
        let (kind, cost) = if binary && packed < bytes {
            (EntryKind::Mask { packed }, crate::ops::Processor::Scalar.cost(0, 2 * bytes))
        } else {
            (EntryKind::Source, 0)
        };
        let spec = Spec { bytes, cost, kind, inputs: Default::default(), region: None };
        let slot = Holding { value: Some(Box::new(value.clone())), restore: Restore::None, meta, external: identity };
        let (id, _spare) =
            self.transact(|state| match identity.and_then(|identity| state.externals.get(&identity).copied()) {
                Some(id) if state.slots[&id].value.is_some() => {
                    state.tracker.post(Event::Lock(id));
                    (id, Some(slot))
                }
                _ => (state.admit(spec, slot), None),
            });
        EntryLock::new(self.clone(), id)
    }

    /// Runs `work` under the lock, and then carries out what the planner has decided.
    fn transact<T>(&self, work: impl FnOnce(&mut LedgerState<M>) -> T) -> T {
        let mut deferred = Deferred { values: Vec::new(), restores: Vec::new(), masks: Vec::new() };
        let result = {
            let mut state = self.state.lock();
            let result = work(&mut state);
            state.follow_planner(&mut deferred);
            result
        };
        drop((deferred.values, deferred.restores));
        for (id, mask) in deferred.masks {
            let packed = Restore::Packed(Box::new((self.pack)(mask)));
            let _unpacked = self.state.lock().slots.get_mut(&id).map(|slot| mem::replace(&mut slot.restore, packed));
        }
        result
    }

    fn note_reader(&self, id: Id, op: OpKind, region: Option<super::Region>) {
        self.transact(|LedgerState { tracker, slots, .. }| {
            if let Some((base, bytes)) = tracker.planner.unsaved_base(id) {
                let shape: &Shape = &slots[&base].meta.shape;
                tracker.report.note_saved(op, shape, bytes);
            }
            tracker.post(Event::Read(id, region));
        });
    }
}

/// What waits for the lock to be released.
struct Deferred<M: Values> {
    values: Vec<Val<M>>,
    restores: Vec<Restore<M>>,
    masks: Vec<(Id, Val<M>)>,
}

impl<M: Values> LedgerState<M> {
    fn admit(&mut self, spec: Spec, slot: Holding<M>) -> Id {
        let id = self.tracker.admit(spec);
        self.externals.extend(slot.external.map(|identity| (identity, id)));
        self.slots.insert(id, Box::new(slot));
        id
    }

    fn follow_planner(&mut self, deferred: &mut Deferred<M>) {
        for action in self.tracker.planner.actions.drain(..) {
            let (Action::Drop(id) | Action::Pack(id) | Action::Cut(id) | Action::Remove(id)) = action;
            let slot = self.slots.get_mut(&id).expect("every entry has a slot");
            match action {
                Action::Drop(_) => deferred.values.extend(slot.value.take().map(|value| *value)),
                Action::Cut(_) => deferred.restores.push(mem::replace(&mut slot.restore, Restore::None)),
                Action::Pack(_) => {
                    let mask = slot.value.take().expect("a mask comes with its value");
                    slot.restore = Restore::Packing(mask.clone());
                    deferred.masks.push((id, *mask));
                    self.tracker.report.note_packed();
                }
                Action::Remove(_) => {
                    let Some(Holding { value, restore, external, .. }) = self.slots.remove(&id).map(|slot| *slot)
                    else {
                        continue;
                    };
                    if let Some(identity) = external.filter(|identity| self.externals.get(identity) == Some(&id)) {
                        self.externals.remove(&identity);
                    }
                    deferred.values.extend(value.map(|value| *value));
                    deferred.restores.push(restore);
                }
            }
        }
    }
}

impl<M: Values> AnyLedger for Ledger<M> {
    fn post(&self, event: Event) {
        self.transact(|state| state.tracker.post(event));
    }

    fn announce(&self, site: Site, cost: u64) {
        self.state.lock().tracker.announce(site, cost);
    }

    fn enforce(&self) {
        if self.options.kind == BudgetKind::Strict && self.state.lock().tracker.report.overshoot_bytes() > 0 {
            BudgetScope::abandon_if_running(self);
        }
    }

    fn end_pass(&self) {
        let ((journal, recomputed), capacity) = {
            let tracker = &mut self.state.lock().tracker;
            (tracker.close_step(self.options.kind), tracker.planner.capacity)
        };
        let advice = {
            let mut tuner = self.tuner.lock();
            tuner.learn(capacity, &journal, recomputed);
            tuner.advice(self.options.bytes)
        };
        self.state.lock().tracker.planner.restart(advice.0, advice.1);
    }

    fn report(&self) -> MemoryReport {
        let tracker = &self.state.lock().tracker;
        if self.options.kind == BudgetKind::Strategy { tracker.latest.clone() } else { tracker.report.clone() }
    }

    fn close(&self) -> MemoryReport {
        let LedgerState { tracker, slots, externals } = &mut *self.state.lock();
        slots.shrink_to_fit();
        externals.shrink_to_fit();
        tracker.planner.shrink();
        mem::replace(&mut tracker.report, MemoryReport::new(self.options.bytes))
    }
}
