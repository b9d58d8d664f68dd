//! The regions and budgets that the current thread has open. Without `std`, all threads share them.

use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;

use super::tuner::Tuners;
use super::{BudgetScope, Expire, Region};
use crate::scope::{Mode, Modes};

/// What decides, in place of the strategy, how the values of the next op are kept.
#[derive(Clone, Default)]
pub(crate) struct Open {
    /// The innermost `checkpoint`.
    pub region: Option<Region>,
    /// The innermost `with_budget`.
    pub budget: Option<Arc<BudgetScope>>,
}

impl Open {
    pub fn under(modes: Modes) -> Self {
        if !modes.has_keeper() {
            return Self::default();
        }
        let Self { region, budget } = with(|state| state.open.clone());
        Self { region, budget: budget.filter(|_| modes.has(Mode::Budget)) }
    }
}

#[derive(Default)]
pub(super) struct ThreadState {
    pub open: Open,
    /// What the tensors made in the outermost region hold, until it ends.
    pub region_holds: Vec<Weak<dyn Expire>>,
    /// The budgets that strategies asked for, one for each size.
    pub of_strategy: Vec<Arc<BudgetScope>>,
    /// They outlive budgets, since `with_budget` is called anew for every step.
    pub tuners: Tuners,
}

/// `work` must not run ops or drop tensors.
#[cfg(feature = "std")]
pub(super) fn with<T>(work: impl FnOnce(&mut ThreadState) -> T) -> T {
    std::thread_local!(static STATE: core::cell::RefCell<ThreadState> = core::cell::RefCell::default());
    STATE.with_borrow_mut(work)
}

#[cfg(not(feature = "std"))]
pub(super) fn with<T>(work: impl FnOnce(&mut ThreadState) -> T) -> T {
    static STATE: spin::mutex::SpinMutex<Option<ThreadState>> = spin::mutex::SpinMutex::new(None);
    work(STATE.lock().get_or_insert_default())
}
