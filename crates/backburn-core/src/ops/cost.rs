//! What ops cost, in time and in memory.

use super::{Aliasing, Op, Work};
use crate::meta::Meta;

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

    /// The time to move `bytes` from a GPU to the host and back, over a link that is sixty times slower than its memory.
    pub(crate) fn offload_cost(bytes: usize) -> u64 {
        Self::Gpu.cost(0, bytes).saturating_mul(2 * 60)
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

impl Op {
    /// The time of the kernel that gives `outputs`.
    pub(crate) fn time(&self, processor: Processor, args: &[Meta], outputs: &[Meta]) -> u64 {
        let Some(output) = outputs.first() else { return 0 };
        let functions = processor.cost_per_element(self.facts().work) * output.shape.count() as u64;
        processor.cost(self.flops(args, output) + functions, args.iter().chain(outputs).map(Meta::bytes).sum())
    }

    /// The bytes that the kernel takes beside its operands and its result. Only our own kernels' are known.
    pub(crate) fn workspace(&self, processor: Processor, args: &[Meta]) -> usize {
        match (self, processor) {
            // A padded image, and the weight in the order of the tiles.
            (Self::Conv(_), Processor::Vector) => {
                let floats = |meta: &Meta| meta.shape.count().saturating_mul(size_of::<f32>());
                (floats(&args[0]) / args[0].shape[0].max(1) / 8).saturating_mul(9).saturating_add(floats(&args[1]))
            }
            _ => 0,
        }
    }

    /// The bytes that the backward step takes beside the gradients.
    pub(crate) fn step_workspace(&self, processor: Processor, args: &[Meta]) -> usize {
        match self {
            Self::Conv(_) | Self::LayerNorm(_) if processor == Processor::Vector => self.workspace(processor, args),
            Self::Attention(op) if processor == Processor::Vector && op.softcap.is_none() => 0,
            _ => self.scratch(args),
        }
    }

    /// Whether the gradient of operand `arg` takes memory of its own. Some rules hand on the result's gradient, which may
    /// be dense, or a view or a piece of it.
    pub(crate) fn makes_gradient(&self, arg: usize, args: &[Meta], gradient_is_dense: bool) -> bool {
        use Op::*;
        match self {
            Add(_) | Sub(_) if args[arg].shape.count() < args[1 - arg].shape.count() => true,
            Sub(_) => arg == 1,
            Add(_) | AddScalar(_) | SubScalar(_) | StraightThrough(_) => false,
            Sum(_) | SumDim(_) | Mean(_) | MeanDim(_) => false,
            Cat(_) | Slice(_) | Flip(_) | Select(_) | Gather(_) | Embedding(_) => false,
            SliceAssign(_) => arg == 1,
            _ if self.facts().aliasing == Aliasing::IfDense => !gradient_is_dense,
            _ => !self.facts().only_rearranges(),
        }
    }
}
