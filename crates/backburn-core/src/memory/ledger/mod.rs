//! The ledger of one budget on one device: it holds the values, and does to them what its planner says.
//!
//! Tensors and nodes refer to entries through [`guards`], so dropping them frees the entries. Tensors
//! are dropped and kernels run only after the lock on the ledger is released.

mod fetch;
mod guards;
mod unowned;
mod usage;

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::mem;

pub(crate) use guards::{Account, Charge, EntryLock, Reader};
use portable_atomic::AtomicUsize;
use portable_atomic::Ordering::Relaxed;
use smallvec::SmallVec;
use unowned::Unowned;
use usage::UsageTracker;
pub(crate) use usage::{Parameter, PassEnd};

use super::planner::{Action, Capacity, Planner};
pub(crate) use super::planner::{EntryKind, Event, Id, Spec};
use super::report::Site;
use super::table::Table;
use super::tuner::Tuner;
use super::{BudgetScope, MemoryReport, Recipe, Region, masks};
use crate::Phase;
use crate::lock::Lock;
use crate::meta::Meta;
use crate::ops::machine::{Machine, Stowed, Val, Values};
use crate::ops::{OpKind, Processor};
use crate::scope::{Mode, Modes};

/// A value of fewer bytes is not worth an entry and a recipe, which take a good part of that.
pub(crate) const SMALL: usize = 2048;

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
    /// Says that a backward step begins, and what it costs. `account` is that of its node.
    fn begin_step(&self, site: Site, account: Option<&Account>);
    /// Notes that the running step takes so many bytes of `workspace`, and makes so many of parameters' `gradients`.
    fn note_step(&self, workspace: usize, gradients: usize);
    /// Notes that nodes of so many bytes are gone.
    fn release_nodes(&self, bytes: usize);
    /// Abandons a strict step that is over its budget.
    fn enforce(&self);
    fn end_pass(&self, end: PassEnd);
    fn report(&self) -> MemoryReport;
    /// Gives the report away, with all the room that the step took. A loss that is kept holds its ledger.
    fn close(&self) -> MemoryReport;
}

/// An operand of a recipe.
#[derive(Clone)]
pub(crate) enum Input<V> {
    Entry(Id),
    /// A value that the budget does not count.
    Free(Box<V>),
}

type Inputs<M> = Box<[Input<Val<M>>]>;

/// How an evicted value is restored.
enum Restore<M: Values> {
    None,
    Recipe(Recipe<M, Inputs<M>>),
    /// A value that another call is stowing right now.
    Stowing(Box<Val<M>>),
    Stowed(Stowed<M::Repr>),
}

/// Most entries of a long graph are missing, so values are boxed.
struct Holding<M: Values> {
    /// Missing also between the planner's word and the end of the kernel.
    value: Option<Box<Val<M>>>,
    restore: Restore<M>,
    /// Whether it is stowed by packing it to bits.
    is_binary: bool,
}

struct LedgerState<M: Values> {
    tracker: UsageTracker,
    slots: Table<Holding<M>>,
    unowned: Unowned,
}

pub(crate) struct Ledger<M: Values> {
    options: BudgetOptions,
    /// Whether values may be moved to the host.
    pub offloads: bool,
    state: Lock<LedgerState<M>>,
    /// The bytes of the nodes that are alive. They are dropped in any thread, and at any time.
    node_bytes: AtomicUsize,
    /// Held through a replay, so that no backward pass on another thread meets a value that is still being made.
    replaying: Lock<()>,
    tuner: Arc<Lock<Tuner>>,
    /// Set here, so that code which only drops a guard need not know that `M` can run kernels.
    pack: fn(Val<M>) -> Stowed<M::Repr>,
}

/// A value that is about to enter a ledger.
pub(crate) struct Admission<M: Values> {
    pub spec: Spec,
    pub recipe: Option<Recipe<M, Inputs<M>>>,
    /// The size of the buffer that it lies in, which a view shares.
    pub buffer_bytes: usize,
    pub is_float: bool,
}

impl<M: Machine> Ledger<M> {
    /// A ledger for the device of `beside`.
    pub(super) fn new(options: BudgetOptions, tuner: Arc<Lock<Tuner>>, beside: &Val<M>) -> Self {
        let offloads = Modes::current().has(Mode::Offloading) && M::can_offload(&beside.0);
        let (capacity, advice) = (Capacity { budget: options.bytes, offloads }, tuner.lock().advice(options.bytes));
        let tracker = UsageTracker::new(capacity, advice, M::lives_on_host());
        let state = Lock::new(LedgerState { tracker, slots: Table::new(), unowned: Unowned::default() });
        let (node_bytes, replaying) = Default::default();
        Self { options, offloads, state, node_bytes, replaying, tuner, pack: masks::stow }
    }

    /// The ledger of the strategy's next step, which reports on this one until that has ended.
    pub(super) fn successor(&self, beside: &Val<M>) -> Self {
        let next = Self::new(self.options, self.tuner.clone(), beside);
        next.state.lock().tracker.latest = Some(Box::new(self.close()));
        next
    }
}

impl<M: Values> Ledger<M> {
    /// About what an entry takes on the host, with its recipe.
    const ENTRY_BYTES: usize = 560;

    /// Says that an op of the forward pass begins, what it costs, and which parameters it reads. Tells whether the
    /// graph is still too small to matter.
    pub fn begin_op(&self, site: Site, cost: u64, parameters: impl Iterator<Item = Parameter>) -> bool {
        self.transact(|state| {
            parameters.for_each(|parameter| state.tracker.note_parameter(parameter));
            self.announce(state, site, cost);
            state.tracker.has_negligible_graph()
        })
    }

    /// Notes that a view of a parameter has the given identity, so that the parameter is not counted again.
    pub fn note_view_of_parameter(&self, identity: u64) {
        self.state.lock().tracker.note_parameter(Parameter { identity, bytes: 0 });
    }

    fn announce(&self, state: &mut LedgerState<M>, site: Site, cost: u64) {
        state.release_dropped();
        let entry_bytes = state.tracker.planner.len() * Self::ENTRY_BYTES;
        state.tracker.announce(site, cost, self.node_bytes.load(Relaxed) + entry_bytes);
    }

    /// A value of so many `bytes` that has no recipe. One that `is_binary` can be packed.
    pub fn given(&self, meta: &Meta, bytes: usize, is_binary: bool) -> Admission<M> {
        let (rest, is_float) = (masks::packed_bytes(meta.shape.count()), meta.dtype.is_float());
        let kind = match is_binary && rest < bytes {
            true => (EntryKind::Stowable { rest }, Processor::Scalar.cost(0, 2 * bytes)),
            false => EntryKind::without_recipe(bytes, self.offloads && is_float),
        };
        Admission { spec: Spec::new(bytes, kind), recipe: None, buffer_bytes: bytes, is_float }
    }

    /// Makes room for a value that is about to be computed, and is then to be given to [`fill`](Self::fill).
    pub fn admit(self: &Arc<Self>, admission: Admission<M>) -> EntryLock<M> {
        let Admission { mut spec, mut recipe, buffer_bytes, is_float } = admission;
        let is_binary = matches!(spec.kind, EntryKind::Stowable { rest: 1.. });
        let (id, _unwanted) = self.transact(|LedgerState { tracker, slots, .. }| {
            let unwanted = recipe.take_if(|_| tracker.planner.unread_run(&spec.inputs) > Planner::LONGEST_UNREAD_RUN);
            if unwanted.is_some() {
                spec = Spec::new(buffer_bytes, EntryKind::without_recipe(buffer_bytes, self.offloads && is_float));
            }
            let id = tracker.admit(spec);
            let restore = recipe.map_or(Restore::None, Restore::Recipe);
            slots.insert(id, Holding { value: None, restore, is_binary });
            (id, unwanted)
        });
        EntryLock::new(self.clone(), id, buffer_bytes)
    }

    pub fn fill(&self, id: Id, value: Val<M>) {
        self.state.lock().slots.get_mut(id).expect("its maker locks it").value = Some(Box::new(value));
    }

    /// Takes in a value that exists already, and so has no recipe.
    pub fn host(self: &Arc<Self>, value: &Val<M>) -> EntryLock<M> {
        let bytes = M::storage(&value.0).map_or_else(|| M::bytes(&value.0), |storage| storage.bytes);
        let lock = self.admit(self.given(&value.meta(), bytes, false));
        self.fill(lock.id, value.clone());
        lock
    }

    /// Like [`host`](Self::host), for floats that a step makes by no op.
    pub fn receive(self: &Arc<Self>, value: &Val<M>) -> Option<EntryLock<M>> {
        let site = Site::new(OpKind::Floats, Phase::Forward, &[value.meta()]);
        let is_small = M::bytes(&value.0) < SMALL;
        (self.begin_op(site, 0, core::iter::empty()) || !is_small).then(|| self.host(value))
    }

    /// The account of a node that takes `bytes`, whose first result is the entry `id`.
    ///
    /// An account is as large as a node. So nodes without an entry go without, and one in many stands for them all.
    pub fn open_account(
        self: &Arc<Self>,
        id: Option<Id>,
        region: Option<Region>,
        cost: u64,
        bytes: usize,
    ) -> Option<Account> {
        let bytes = self.state.lock().tracker.bill(bytes, id.is_some())? + Account::BYTES;
        self.node_bytes.fetch_add(bytes, Relaxed);
        Some(Account { ledger: self.clone(), id, region, cost, bytes })
    }

    /// Whether the strategy's step has ended, in a pass or by being dropped.
    pub(super) fn has_ended(&self) -> bool {
        self.state.lock().tracker.has_ended(self.node_bytes.load(Relaxed) > 0)
    }

    /// Begins another step, if the graph of an earlier one may still be read. Tells whether it may.
    pub(super) fn resume(&self) -> bool {
        self.state.lock().tracker.resume()
    }

    /// Runs `work` under the lock, and then carries out what the planner has decided.
    fn transact<T>(&self, work: impl FnOnce(&mut LedgerState<M>) -> T) -> T {
        let mut deferred =
            Deferred { values: SmallVec::new(), slots: SmallVec::new(), restores: Vec::new(), stowing: Vec::new() };
        let result = {
            let mut state = self.state.lock();
            let result = work(&mut state);
            state.follow_planner(&mut deferred);
            result
        };
        drop((deferred.values, deferred.slots, deferred.restores));
        for (id, value, is_binary) in deferred.stowing {
            let stowed = Restore::Stowed(if is_binary { (self.pack)(value) } else { M::offload(value.0) });
            let _whole = self.state.lock().slots.get_mut(id).map(|slot| mem::replace(&mut slot.restore, stowed));
        }
        result
    }

    fn note_reader(&self, id: Id, op: OpKind, region: Option<Region>) {
        self.transact(|LedgerState { tracker, slots, .. }| {
            if let Some((base, bytes)) = tracker.planner.unsaved_base(id) {
                let value = slots[base].value.as_ref().expect("what is read is held");
                M::with_meta(&value.0, |shape, _| tracker.report.note_saved(op, shape, bytes));
            }
            tracker.post(Event::Read(id, region));
        });
    }
}

/// What waits for the lock to be released.
struct Deferred<M: Values> {
    values: SmallVec<[Box<Val<M>>; 2]>,
    slots: SmallVec<[Box<Holding<M>>; 2]>,
    restores: Vec<Restore<M>>,
    /// With whether each is binary.
    stowing: Vec<(Id, Val<M>, bool)>,
}

impl<M: Values> LedgerState<M> {
    fn follow_planner(&mut self, deferred: &mut Deferred<M>) {
        for action in self.tracker.planner.actions.drain(..) {
            let (Action::Drop(id) | Action::Stow(id) | Action::Cut(id) | Action::Remove(id)) = action;
            let slot = self.slots.get_mut(id).expect("every entry has a slot");
            match action {
                Action::Drop(_) => deferred.values.extend(slot.value.take()),
                Action::Cut(_) => deferred.restores.push(mem::replace(&mut slot.restore, Restore::None)),
                Action::Stow(_) => {
                    let value = slot.value.take().expect("an entry without a recipe has its value");
                    slot.restore = Restore::Stowing(value.clone());
                    self.tracker.report.note_stowed(slot.is_binary, M::bytes(&value.0));
                    deferred.stowing.push((id, *value, slot.is_binary));
                }
                Action::Remove(_) => deferred.slots.extend(self.slots.remove(id)),
            }
        }
    }

    /// Lets go of all that only a backward step could want, if none is left.
    fn forget_if_unread(&mut self) {
        if self.tracker.planner.reads == 0 {
            self.release_unowned();
            self.tracker.planner.forget_recipes();
        }
    }
}

impl<M: Values> AnyLedger for Ledger<M> {
    fn post(&self, event: Event) {
        self.transact(|state| state.tracker.post(event));
    }

    fn begin_step(&self, site: Site, account: Option<&Account>) {
        self.transact(|state| {
            self.announce(state, site, account.map_or(0, |account| account.cost));
            if let Some(&Account { id: Some(id), ref region, .. }) = account {
                state.tracker.post(Event::Step(id, region.clone()));
            }
        });
    }

    fn note_step(&self, workspace: usize, gradients: usize) {
        let report = &mut self.state.lock().tracker.report;
        report.note_workspace(workspace);
        report.note_gradients(gradients);
    }

    fn release_nodes(&self, bytes: usize) {
        self.node_bytes.fetch_sub(bytes, Relaxed);
    }

    fn enforce(&self) {
        if self.options.kind == BudgetKind::Strict && self.state.lock().tracker.report.overshoot_bytes() > 0 {
            BudgetScope::abandon_if_running(self);
        }
    }

    fn end_pass(&self, end: PassEnd) {
        let (lesson, capacity) = self.transact(|state| {
            state.forget_if_unread();
            (state.tracker.end_pass(self.options.kind, end), state.tracker.planner.capacity)
        });
        if let Some((journal, recomputed)) = lesson {
            let advice = {
                let mut tuner = self.tuner.lock();
                tuner.learn(capacity, &journal, recomputed);
                tuner.advice(self.options.bytes)
            };
            self.state.lock().tracker.planner.restart(advice);
        }
    }

    fn report(&self) -> MemoryReport {
        self.state.lock().tracker.finished(self.options.kind, self.node_bytes.load(Relaxed) > 0).clone()
    }

    fn close(&self) -> MemoryReport {
        self.transact(LedgerState::forget_if_unread);
        let LedgerState { tracker, slots, .. } = &mut *self.state.lock();
        slots.shrink();
        tracker.close(self.options.kind, self.node_bytes.load(Relaxed) > 0)
    }
}
