//! Identities, which tensors, symbols and hooks draw from one counter.

use portable_atomic::{AtomicU64, Ordering};

/// The identity of a tensor, shared by its clones. Gradients are filed under it.
///
/// Ids rise with time and operands are older than results, so falling ids are a valid order for a backward pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(crate) u64);

impl NodeId {
    /// The id of values that never have a gradient: integers, masks and the like.
    pub(crate) const NONE: Self = Self(0);

    /// The first of `count` new, consecutive ids.
    #[inline]
    pub(crate) fn reserve(count: usize) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        // Relaxed is enough: whatever hands a tensor to another thread also orders the two increments.
        Self(NEXT.fetch_add(count as u64, Ordering::Relaxed))
    }

    #[inline]
    pub(crate) fn plus(self, offset: usize) -> Self {
        Self(self.0 + offset as u64)
    }

    /// How many ids were given out from `older` to this one.
    pub(crate) fn since(self, older: Self) -> u64 {
        self.0 - older.0
    }
}
