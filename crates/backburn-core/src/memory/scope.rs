//! What the current thread has asked for. Without `std` there are no threads to tell apart, so there is one scope.

use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;

use super::tuner::Tuners;
use super::{Expire, Region, Session};

#[derive(Default)]
pub(crate) struct Scope {
    pub region: Option<Region>,
    /// What the tensors made in the outermost region hold, until it ends.
    pub region_holds: Vec<Weak<dyn Expire>>,
    /// The innermost `with_budget`.
    pub session: Option<Arc<Session>>,
    /// The budgets that strategies asked for, one for each size.
    pub standing: Vec<Arc<Session>>,
    /// Outlives sessions, since `with_budget` is called anew for every step.
    pub tuners: Tuners,
}

pub(crate) use storage::is_active;

/// Runs `work` on the scope. It must not run ops or drop tensors.
pub(crate) fn with<T>(work: impl FnOnce(&mut Scope) -> T) -> T {
    storage::with(|scope| {
        let result = work(scope);
        storage::set_active(scope.region.is_some() || scope.session.is_some());
        result
    })
}

/// Runs a closure when dropped, also by a panic.
pub(super) struct Finally<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

#[cfg(feature = "std")]
mod storage {
    use core::cell::{Cell, RefCell};

    use super::Scope;

    std::thread_local! {
        static ACTIVE: Cell<bool> = const { Cell::new(false) };
        static SCOPE: RefCell<Scope> = RefCell::default();
    }

    /// Whether a region or `with_budget` is open. This is all that other programs pay for them.
    #[inline]
    pub fn is_active() -> bool {
        ACTIVE.get()
    }

    pub fn set_active(active: bool) {
        ACTIVE.set(active);
    }

    pub fn with<T>(work: impl FnOnce(&mut Scope) -> T) -> T {
        SCOPE.with_borrow_mut(work)
    }
}

#[cfg(not(feature = "std"))]
mod storage {
    use portable_atomic::{AtomicBool, Ordering::Relaxed};
    use spin::mutex::SpinMutex;

    use super::Scope;

    static ACTIVE: AtomicBool = AtomicBool::new(false);
    static SCOPE: SpinMutex<Option<Scope>> = SpinMutex::new(None);

    #[inline]
    pub fn is_active() -> bool {
        ACTIVE.load(Relaxed)
    }

    pub fn set_active(active: bool) {
        ACTIVE.store(active, Relaxed);
    }

    pub fn with<T>(work: impl FnOnce(&mut Scope) -> T) -> T {
        work(SCOPE.lock().get_or_insert_default())
    }
}
