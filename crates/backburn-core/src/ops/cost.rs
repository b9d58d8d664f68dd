//! What ops cost.

/// What it costs to run an op again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cost {
    /// Rearranges its operand; most backends copy nothing.
    View,
    /// A few passes over its operands: element-wise ops, reductions, lookups, norms.
    Cheap,
    /// Matrix products, convolutions, sorting, transfers.
    Heavy,
}

/// The modelled time of an op, in floating-point operations. Clocks cannot tell it, since many backends run lazily.
pub(crate) fn cost_of(flops: u64, bytes_moved: usize) -> u64 {
    const FLOPS_PER_BYTE: u64 = 20;
    flops.max(FLOPS_PER_BYTE * bytes_moved as u64)
}
