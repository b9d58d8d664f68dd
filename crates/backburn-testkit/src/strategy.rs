//! One checkpoint strategy that acts as any other.
//!
//! A strategy is a type parameter, so testing several would compile every op several times. [`Switched`] reads its
//! choice from the current thread instead. It also turns on the engine's checks of each op's declarations.

use std::cell::Cell;

use backburn::checkpoint::strategy::{BalancedCheckpointing, Candidate, CheckpointStrategy, NoCheckpointing};

/// What [`Switched`] does on the current thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Acts as [`NoCheckpointing`]. This is the mode outside [`Mode::run`].
    #[default]
    Keep,
    /// Acts as [`BalancedCheckpointing`].
    Balanced,
    /// Recomputes every op that the engine offers, however small or costly.
    RecomputeAll,
    /// Runs inside one checkpoint region.
    Region,
    /// Runs under a budget of zero bytes, so that whatever can be evicted is.
    NoRoom,
}

thread_local! {
    static CURRENT: Cell<Mode> = const { Cell::new(Mode::Keep) };
}

impl Mode {
    /// Every mode, [`Mode::Keep`] first.
    pub const ALL: [Self; 5] = [Self::Keep, Self::Balanced, Self::RecomputeAll, Self::Region, Self::NoRoom];

    /// The modes that open no scope. A scope keeps some books until it ends, which a count of bytes would see.
    pub const STRATEGIES: [Self; 3] = [Self::Keep, Self::Balanced, Self::RecomputeAll];

    /// Runs `work` in this mode, and restores the previous one even if it panics.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        let _restore = Restore(CURRENT.replace(self));
        match self {
            Self::Region => backburn::checkpoint(work),
            Self::NoRoom => backburn::with_budget(0, work).0,
            Self::Keep | Self::Balanced | Self::RecomputeAll => work(),
        }
    }
}

struct Restore(Mode);

impl Drop for Restore {
    fn drop(&mut self) {
        CURRENT.set(self.0);
    }
}

/// The strategy that follows the current thread's [`Mode`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Switched;

impl CheckpointStrategy for Switched {
    fn recomputes(op: &Candidate) -> bool {
        match CURRENT.get() {
            Mode::Keep | Mode::Region | Mode::NoRoom => NoCheckpointing::recomputes(op),
            Mode::Balanced => BalancedCheckpointing::recomputes(op),
            Mode::RecomputeAll => true,
        }
    }

    fn min_bytes() -> usize {
        match CURRENT.get() {
            Mode::Keep | Mode::Region | Mode::NoRoom => NoCheckpointing::min_bytes(),
            Mode::Balanced => BalancedCheckpointing::min_bytes(),
            Mode::RecomputeAll => 0,
        }
    }

    fn verifies() -> bool {
        true
    }
}
