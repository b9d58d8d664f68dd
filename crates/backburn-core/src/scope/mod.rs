//! The modes that the current thread has switched on. Without `std` there are no threads to tell apart, so there is
//! one set of modes.

pub mod autocast;

/// A way in which ops are recorded differently.
#[derive(Clone, Copy)]
pub(crate) enum Mode {
    /// Nothing is recorded.
    NoGrad = 1,
    /// Each result is checked for NaN and infinity.
    WatchAnomalies = 2,
    /// A checkpoint region is open.
    Region = 4,
    /// A call of `with_budget` is open.
    Budget = 8,
    /// The budgets of strategies are set aside.
    Unbudgeted = 16,
    /// Budgets may move values to the host.
    Offloading = 32,
}

/// A set of modes. Reading it is all that a program pays for the scopes that it does not open.
#[derive(Clone, Copy, Default)]
pub(crate) struct Modes(u8);

impl Modes {
    #[inline]
    pub fn current() -> Self {
        Self(storage::get())
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn has(self, mode: Mode) -> bool {
        self.0 & mode as u8 != 0
    }

    /// Whether a region or a call of `with_budget` is open.
    #[inline]
    pub fn has_keeper(self) -> bool {
        self.has(Mode::Region) || self.has(Mode::Budget)
    }
}

impl Mode {
    pub fn set(self, is_on: bool) {
        storage::update(|bits| if is_on { bits | self as u8 } else { bits & !(self as u8) });
    }

    /// Runs `work` with this mode on.
    pub fn on<T>(self, work: impl FnOnce() -> T) -> T {
        self.switched(true, work)
    }

    /// Runs `work` with this mode off.
    pub fn off<T>(self, work: impl FnOnce() -> T) -> T {
        self.switched(false, work)
    }

    fn switched<T>(self, is_on: bool, work: impl FnOnce() -> T) -> T {
        let was_on = Modes::current().has(self);
        self.set(is_on);
        let _restore = Finally(|| self.set(was_on));
        work()
    }
}

/// Runs `work` without recording. Its results are constants, and modules stay in training mode.
///
/// It holds for this thread, and for every level of nested decorators. `require_grad` still makes leaves, since
/// parameters are initialised in the middle of a forward pass.
#[cfg(feature = "std")]
pub fn no_grad<T>(work: impl FnOnce() -> T) -> T {
    Mode::NoGrad.on(work)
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
    Mode::NoGrad.off(work)
}

/// Whether this thread is inside [`no_grad`].
#[inline]
pub fn is_paused() -> bool {
    Modes::current().has(Mode::NoGrad)
}

/// Runs `forward`, checks the result of each tracked op for NaN and infinity, and notes where it was called.
///
/// A pass with `detect_anomalies` then names the exact op and the source line. It reads every result back from its
/// device, so it is slow.
pub fn watch_anomalies<T>(forward: impl FnOnce() -> T) -> T {
    Mode::WatchAnomalies.on(forward)
}

/// Runs `work` outside the open budget and those of strategies. It may open one of its own.
pub fn unbudgeted<T>(work: impl FnOnce() -> T) -> T {
    Mode::Unbudgeted.on(|| Mode::Budget.off(work))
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
    use core::cell::Cell;

    std::thread_local!(static MODES: Cell<u8> = const { Cell::new(0) });

    #[inline]
    pub fn get() -> u8 {
        MODES.get()
    }

    pub fn update(change: impl Fn(u8) -> u8) {
        MODES.set(change(get()));
    }
}

#[cfg(not(feature = "std"))]
mod storage {
    use portable_atomic::{AtomicU8, Ordering::Relaxed};

    static MODES: AtomicU8 = AtomicU8::new(0);

    #[inline]
    pub fn get() -> u8 {
        MODES.load(Relaxed)
    }

    pub fn update(change: impl Fn(u8) -> u8) {
        _ = MODES.fetch_update(Relaxed, Relaxed, |bits| Some(change(bits)));
    }
}
