//! The ways to ask for a budget.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::{Any, TypeId};
use core::mem;

use super::ledger::{AnyLedger, BudgetKind, BudgetOptions, Ledger};
use super::{MemoryReport, Open, open};
use crate::Error;
use crate::lock::Lock;
use crate::ops::machine::{Machine, Val};
use crate::scope::{Finally, Mode, Modes};

/// Runs `step` with at most `bytes` of activations on each device, and reports what it took.
///
/// It covers the ops that this thread records inside `step`, and their backward pass wherever that runs. It wins
/// over the strategy, so `usize::MAX` measures a step that keeps everything. A budget that cannot be met is exceeded
/// as far as it takes to finish in bounded time, and the report says by how much and why.
pub fn with_budget<T>(bytes: usize, step: impl FnOnce() -> T) -> (T, MemoryReport) {
    let budget = BudgetScope::new(BudgetOptions { bytes, kind: BudgetKind::Soft });
    (budget.run(step), budget.close())
}

/// Like [`with_budget`], but a budget that cannot be met is an error.
///
/// Where panics unwind, `step` is abandoned by unwinding before the allocation that would exceed the budget, without
/// a panic message. Elsewhere, and in a backward pass on another thread, it runs to its end first.
///
/// # Errors
///
/// [`Error::OverBudget`], which names the op that did not fit.
pub fn with_strict_budget<T>(bytes: usize, step: impl FnOnce() -> T) -> Result<(T, MemoryReport), Error> {
    let budget = BudgetScope::new(BudgetOptions { bytes, kind: BudgetKind::Strict });
    let result = abandonment::catch(|| budget.run(step));
    let report = budget.close();
    match report.refusal() {
        Some(error) => Err(error),
        None => Ok((result.expect("a step is abandoned only over its budget"), report)),
    }
}

/// Runs `step`, and lets the budgets that begin in it move values from a GPU to the host.
///
/// They do so with values that cannot be computed again, and with those that would take longer to compute than to move.
/// On a CPU it changes nothing.
pub fn offloading<T>(step: impl FnOnce() -> T) -> T {
    Mode::Offloading.on(step)
}

/// The report of the latest finished step that this thread recorded under the `Budget` strategy.
pub fn last_report() -> Option<MemoryReport> {
    open::with(|state| state.of_strategy.last().cloned()).map(|budget| budget.report()).filter(MemoryReport::has_ops)
}

/// One budget on one thread, with a ledger for each machine and device that it has met.
pub(crate) struct BudgetScope {
    pub(super) options: BudgetOptions,
    ledgers: Lock<Vec<(DeviceKey, Arc<dyn AnyLedger>)>>,
    /// The report of the compiled steps that ran in it.
    planned: Lock<Option<MemoryReport>>,
}

/// A machine and one of its devices.
pub(super) type DeviceKey = (TypeId, u64);

impl BudgetScope {
    /// For how many sizes of a strategy's budget one thread keeps ledgers. Tensors keep older ledgers alive.
    const STRATEGY_SIZES: usize = 4;

    fn new(options: BudgetOptions) -> Arc<Self> {
        Arc::new(Self { options, ledgers: Lock::default(), planned: Lock::default() })
    }

    /// This thread's scope for a strategy's budget of `bytes`.
    pub fn of_strategy(bytes: usize) -> Arc<Self> {
        let (budget, _retired) = open::with(|state| {
            let scopes = &mut state.of_strategy;
            let budget = match scopes.iter().position(|budget| budget.options.bytes == bytes) {
                Some(index) => scopes.remove(index),
                None => Self::new(BudgetOptions { bytes, kind: BudgetKind::Strategy }),
            };
            scopes.push(budget.clone());
            (budget, (scopes.len() > Self::STRATEGY_SIZES).then(|| scopes.remove(0)))
        });
        budget
    }

    /// This thread's scope for that budget, if it has one.
    pub fn of_running_strategy(bytes: usize) -> Option<Arc<Self>> {
        open::with(|state| state.of_strategy.iter().find(|budget| budget.options.bytes == bytes).cloned())
    }

    /// The ledger of the running step on the device of `value`. A step begins if none is running.
    ///
    /// A strategy's step gets a new ledger, so that it is not charged for what outlived the last. A graph that a pass
    /// has retained stays in the old one, and then that goes on.
    pub fn ledger<M: Machine>(&self, value: &Val<M>) -> Arc<Ledger<M>> {
        let place = (TypeId::of::<M>(), M::device(&value.0));
        let ledger = match self.find::<M>(place) {
            Some(ledger) if !self.has_ended(&ledger) || ledger.resume() => return ledger,
            Some(ended) => Arc::new(ended.successor(value)),
            None => Arc::new(Ledger::new(self.options, open::with(|state| state.tuners.of(place)), value)),
        };
        self.planned.lock().take_if(|_| self.options.kind == BudgetKind::Strategy);
        let mut ledgers = self.ledgers.lock();
        ledgers.retain(|(known, _)| *known != place);
        ledgers.push((place, ledger.clone()));
        ledger
    }

    /// Like [`ledger`](Self::ledger), and `None` between a strategy's steps.
    pub fn running_ledger<M: Machine>(&self, value: &Val<M>) -> Option<Arc<Ledger<M>>> {
        if self.options.kind != BudgetKind::Strategy {
            return Some(self.ledger(value));
        }
        self.find((TypeId::of::<M>(), M::device(&value.0))).filter(|ledger| !self.has_ended(ledger))
    }

    /// A strategy reports its latest step, and a scope all of them.
    #[cfg(feature = "cpu")]
    pub(super) fn note_planned(&self, report: MemoryReport) {
        let mut planned = self.planned.lock();
        let earlier = planned.take().filter(|_| self.options.kind != BudgetKind::Strategy);
        *planned = Some(earlier.into_iter().fold(report, MemoryReport::merge));
    }

    fn has_ended<M: Machine>(&self, ledger: &Ledger<M>) -> bool {
        self.options.kind == BudgetKind::Strategy && ledger.has_ended()
    }

    fn find<M: Machine>(&self, place: DeviceKey) -> Option<Arc<Ledger<M>>> {
        let ledger: Arc<dyn Any + Send + Sync> =
            self.ledgers.lock().iter().find(|(known, _)| *known == place)?.1.clone();
        Some(ledger.downcast().unwrap_or_else(|_| unreachable!("a ledger is filed under its machine")))
    }

    /// Abandons the step if `ledger` belongs to the strict budget that this thread is running.
    pub fn abandon_if_running(ledger: &dyn AnyLedger) {
        let owns = |budget: &Arc<Self>| budget.ledgers.lock().iter().any(|(_, own)| core::ptr::addr_eq(&**own, ledger));
        if Open::under(Modes::current()).budget.as_ref().is_some_and(owns) {
            abandonment::start();
        }
    }

    fn run<T>(self: &Arc<Self>, step: impl FnOnce() -> T) -> T {
        let mut outer = open::with(|state| state.open.budget.replace(self.clone()));
        let _restore = Finally(|| drop(open::with(|state| mem::replace(&mut state.open.budget, outer.take()))));
        Mode::Budget.on(step)
    }

    fn report(&self) -> MemoryReport {
        self.gather(AnyLedger::report)
    }

    fn close(&self) -> MemoryReport {
        self.gather(AnyLedger::close)
    }

    fn gather(&self, report: fn(&dyn AnyLedger) -> MemoryReport) -> MemoryReport {
        let reports = self.ledgers.lock().iter().map(|(_, ledger)| report(&**ledger)).collect::<Vec<_>>();
        let planned = self.planned.lock().clone();
        reports.into_iter().chain(planned).fold(MemoryReport::new(self.options.bytes), MemoryReport::merge)
    }
}

/// Burn's ops cannot return an error, so unwinding is the only way out of a step.
#[cfg(all(feature = "std", panic = "unwind"))]
mod abandonment {
    use alloc::boxed::Box;
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    struct Abandoned;

    pub fn start() {
        if !std::thread::panicking() {
            resume_unwind(Box::new(Abandoned));
        }
    }

    pub fn catch<T>(step: impl FnOnce() -> T) -> Option<T> {
        match catch_unwind(AssertUnwindSafe(step)) {
            Ok(result) => Some(result),
            Err(payload) if payload.is::<Abandoned>() => None,
            Err(payload) => resume_unwind(payload),
        }
    }
}

#[cfg(not(all(feature = "std", panic = "unwind")))]
mod abandonment {
    pub fn start() {}

    pub fn catch<T>(step: impl FnOnce() -> T) -> Option<T> {
        Some(step())
    }
}
