//! What the current thread has asked for. Without `std` there are no threads to tell apart, so there is one scope.

pub mod autocast;

use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;
use core::mem;

use crate::memory::{Expire, Region, Session, Tuners};

#[derive(Default)]
pub(crate) struct Scope {
    pub open: Open,
    /// What the tensors made in the outermost region hold, until it ends.
    pub region_holds: Vec<Weak<dyn Expire>>,
    /// The budgets that strategies asked for, one for each size.
    pub standing: Vec<Arc<Session>>,
    /// Outlives sessions, since `with_budget` is called anew for every step.
    pub tuners: Tuners,
}

/// The scopes that are open, which each recorded op looks up.
#[derive(Clone, Default)]
pub(crate) struct Open {
    pub region: Option<Region>,
    /// The innermost `with_budget`.
    pub session: Option<Arc<Session>>,
    /// Whether the budgets of strategies are set aside.
    pub unbudgeted: bool,
    pub paused: bool,
    pub watching: bool,
}

/// The open scopes, if there are any.
#[inline]
pub(crate) fn open() -> Option<Open> {
    storage::is_active().then(|| with(|scope| scope.open.clone()))
}

/// Runs `work` with one field of the open scopes set to `value`, and restores it even if `work` panics.
pub(crate) fn setting<V: Default, T>(field: fn(&mut Open) -> &mut V, value: V, work: impl FnOnce() -> T) -> T {
    let mut outer = with(|scope| mem::replace(field(&mut scope.open), value));
    let _restore = Finally(|| drop(with(|scope| mem::replace(field(&mut scope.open), mem::take(&mut outer)))));
    work()
}

/// Runs `work` without recording. Its results are constants, and modules stay in training mode.
///
/// It holds for this thread, and for every level of nested decorators. `require_grad` still makes leaves, since
/// parameters are initialised in the middle of a forward pass.
#[cfg(feature = "std")]
pub fn no_grad<T>(work: impl FnOnce() -> T) -> T {
    setting(|open| &mut open.paused, true, work)
}

/// [`no_grad`] where there is one. Without `std` the scope is shared, so `work` just runs.
pub fn pausing<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(feature = "std")]
    return no_grad(work);
    #[cfg(not(feature = "std"))]
    return work();
}

/// Runs `work` with recording on, even inside [`no_grad`].
pub fn recording<T>(work: impl FnOnce() -> T) -> T {
    if is_paused() { setting(|open| &mut open.paused, false, work) } else { work() }
}

/// Whether this thread is inside [`no_grad`].
pub fn is_paused() -> bool {
    open().is_some_and(|open| open.paused)
}

/// Runs `forward`, checks the result of each tracked op for NaN and infinity, and notes where it was called.
///
/// A pass with `detect_anomalies` then names the exact op and the source line. It reads every result back from its
/// device, so it is slow.
pub fn watch_anomalies<T>(forward: impl FnOnce() -> T) -> T {
    setting(|open| &mut open.watching, true, forward)
}

/// Runs `work` outside the open budget and those of strategies. It may open one of its own.
pub(crate) fn unbudgeted<T>(work: impl FnOnce() -> T) -> T {
    setting(|open| &mut open.unbudgeted, true, || setting(|open| &mut open.session, None, work))
}

/// Runs `work` on the scope. It must not run ops or drop tensors.
pub(crate) fn with<T>(work: impl FnOnce(&mut Scope) -> T) -> T {
    storage::with(|scope| {
        let result = work(scope);
        let Open { region, session, unbudgeted, paused, watching } = &scope.open;
        storage::set_active(region.is_some() || session.is_some() || *unbudgeted || *paused || *watching);
        result
    })
}

/// Runs a closure when dropped, also by a panic.
pub(crate) struct Finally<F: FnMut()>(pub F);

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

    /// Whether any scope is open. This is all that other programs pay for them.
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
