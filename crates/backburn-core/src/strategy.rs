//! Strategies: which forward values are kept for the backward pass, and which are computed again.
//!
//! A strategy affects memory and time, never a result.

use core::fmt::Debug;

use portable_atomic::{AtomicU64, Ordering::Relaxed};

pub use crate::ops::Cost;
use crate::ops::OpKind;

/// Chooses, op by op, between keeping a result and recomputing it.
///
/// The choice matters only if some backward step reads the result. Each value is recomputed at most once per pass.
pub trait CheckpointStrategy: Clone + Copy + Debug + Default + Send + Sync + 'static {
    /// Whether the result of `op` is to be recomputed from its operands. Asked of tracked ops with one result.
    fn recomputes(op: &Candidate) -> bool;

    /// Results of fewer bytes are kept without asking, and cost no bookkeeping.
    fn min_bytes() -> usize {
        0
    }

    /// A budget in bytes, which then decides in place of [`recomputes`](Self::recomputes).
    fn budget() -> Option<usize> {
        None
    }

    /// Makes the engine check every rule against what it declares. For testing the engine.
    #[doc(hidden)]
    fn verifies() -> bool {
        false
    }

    /// Makes ops record alike in every scope. For graphs that the engine builds for itself.
    #[doc(hidden)]
    fn ignores_scopes() -> bool {
        false
    }
}

/// An op that is about to run, as a strategy sees it.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub(crate) kind: OpKind,
    pub(crate) flops: u64,
    pub(crate) operand_bytes: usize,
    pub(crate) output_bytes: usize,
    pub(crate) footprint: Footprint,
}

/// What recomputing a value would take.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Footprint {
    pub pinned_bytes: usize,
    pub exclusive_bytes: usize,
    pub replay_len: usize,
}

impl Candidate {
    /// Which op it is.
    pub fn kind(&self) -> OpKind {
        self.kind
    }

    /// What it costs to run again.
    pub fn cost(&self) -> Cost {
        self.kind.cost()
    }

    /// The arithmetic of a product, convolution or attention, in floating-point operations. Zero for ops whose time
    /// goes into moving memory.
    pub fn flops(&self) -> u64 {
        self.flops
    }

    /// The bytes that keeping the result takes.
    pub fn output_bytes(&self) -> usize {
        self.output_bytes
    }

    /// The bytes that recomputing would keep alive instead, at most. Leaves, and values that a backward step holds
    /// already, do not count.
    pub fn pinned_bytes(&self) -> usize {
        self.footprint.pinned_bytes
    }

    /// The part of [`pinned_bytes`](Self::pinned_bytes) that no other op can come to share, because this op takes
    /// the last handle to it.
    pub fn exclusive_bytes(&self) -> usize {
        self.footprint.exclusive_bytes
    }

    /// The number of ops that recomputing the result would run, at most, this one included.
    pub fn replay_len(&self) -> usize {
        self.footprint.replay_len
    }
}

/// Keeps every value that the backward pass reads. The fastest strategy.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoCheckpointing;

impl CheckpointStrategy for NoCheckpointing {
    fn recomputes(_: &Candidate) -> bool {
        false
    }

    fn min_bytes() -> usize {
        usize::MAX
    }
}

/// For graphs that the engine builds for itself: records alike in every scope, and keeps everything.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Internal;

impl CheckpointStrategy for Internal {
    fn recomputes(_: &Candidate) -> bool {
        false
    }

    fn min_bytes() -> usize {
        usize::MAX
    }

    fn ignores_scopes() -> bool {
        true
    }
}

/// Recomputes the results of cheap ops, and of thin products such as attention scores, wherever that saves bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct BalancedCheckpointing;

impl BalancedCheckpointing {
    /// A replay holds all that it makes until the backward pass has read it, so one long replay would bring back
    /// the whole peak.
    const LONGEST_REPLAY: usize = 16;

    /// A product over at most 64 terms takes about as long as a few passes over its result.
    const THIN_FLOPS_PER_BYTE: u64 = 32;
}

impl CheckpointStrategy for BalancedCheckpointing {
    fn recomputes(op: &Candidate) -> bool {
        // An even trade pays when the operand is used again, since its next result comes free. The eighth leaves
        // room for small operands such as a mean or a bias.
        let even_trade = op.output_bytes() + op.output_bytes() / 8;
        // Attention scores are the case that matters: far larger than their operands, which are saved anyway.
        let is_thin_product = op.kind() == OpKind::Matmul
            && op.flops() <= Self::THIN_FLOPS_PER_BYTE * op.output_bytes() as u64
            && op.operand_bytes < op.output_bytes()
            && op.pinned_bytes() == 0;
        (op.cost() != Cost::Heavy || is_thin_product)
            && op.replay_len() <= Self::LONGEST_REPLAY
            && op.exclusive_bytes() < op.output_bytes()
            && op.pinned_bytes() <= even_trade
    }

    /// A recipe is about this large itself.
    fn min_bytes() -> usize {
        512
    }
}

/// Holds the activations on each device within `MIB` mebibytes, by evicting values and computing them again.
///
/// Each recording thread has the budget to itself. [`set_budget`] replaces the size at run
/// time, and [`last_report`](crate::memory::last_report) tells how a step went.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget<const MIB: usize>;

impl<const MIB: usize> CheckpointStrategy for Budget<MIB> {
    fn recomputes(_: &Candidate) -> bool {
        false
    }

    fn budget() -> Option<usize> {
        Some(strategy_budget().unwrap_or(MIB.saturating_mul(1 << 20)))
    }
}

/// Zero while there is none, and else the size plus one, saturating.
static STRATEGY_BUDGET: AtomicU64 = AtomicU64::new(0);

/// Sets the budget of each thread that records, in bytes; `None` takes it back.
///
/// On Burn 0.21 it replaces the size of every `Budget<MIB>` strategy. On Burn 0.22 it holds for every autodiff device.
///
/// This is how a size chosen at run time reaches threads that a trainer starts. Set it between steps.
pub fn set_budget(bytes: Option<usize>) {
    STRATEGY_BUDGET.store(bytes.map_or(0, |bytes| (bytes as u64).saturating_add(1)), Relaxed);
}

/// The size given to [`set_budget`], if any.
#[inline]
pub fn strategy_budget() -> Option<usize> {
    match STRATEGY_BUDGET.load(Relaxed) {
        u64::MAX => Some(usize::MAX),
        stored => stored.checked_sub(1).map(|bytes| bytes as usize),
    }
}

/// A strategy as plain data, so that the engine is compiled once for all strategies.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pub recomputes: fn(&Candidate) -> bool,
    pub min_bytes: usize,
    pub budget: Option<usize>,
    pub verifies: bool,
    pub ignores_scopes: bool,
}

impl Policy {
    #[inline]
    pub fn of<S: CheckpointStrategy>() -> Self {
        Self {
            recomputes: S::recomputes,
            min_bytes: S::min_bytes(),
            budget: S::budget(),
            verifies: S::verifies(),
            ignores_scopes: S::ignores_scopes(),
        }
    }

    #[inline]
    pub fn keeps_everything(&self) -> bool {
        self.min_bytes == usize::MAX && self.budget.is_none()
    }
}
