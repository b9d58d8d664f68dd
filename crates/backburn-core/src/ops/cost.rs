//! What ops cost.

use super::Work;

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

/// What runs a kernel. Times are modelled, in the floating-point operations that a product does meanwhile. Clocks cannot
/// tell them, since many backends run lazily.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    /// It waits only for its memory.
    Gpu,
    /// A CPU that calls the C library for each element.
    Scalar,
    /// A CPU on the kernels of backburn-cpu.
    Vector,
}

impl Processor {
    /// The time of a kernel, which either its arithmetic or its memory traffic decides.
    pub(crate) fn cost(self, flops: u64, bytes_moved: usize) -> u64 {
        let flops_per_byte = if self == Self::Vector { 5 } else { 20 };
        flops.max(flops_per_byte * bytes_moved as u64)
    }

    /// The arithmetic for each element of an op that evaluates a function.
    pub(crate) fn cost_per_element(self, work: Work) -> u64 {
        match (self, work) {
            (Self::Scalar, Work::Exponential) => 400,
            (Self::Scalar, Work::Special) => 1200,
            (Self::Vector, Work::Exponential) => 50,
            (Self::Vector, Work::Special) => 70,
            (Self::Gpu, _) | (_, Work::Copy | Work::BulkCopy | Work::Arithmetic | Work::Heavy) => 0,
        }
    }
}
