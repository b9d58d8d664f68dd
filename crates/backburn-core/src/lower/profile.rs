//! How backends differ. Each adapter says which of these hold for the backends of its release.

use crate::ops::Filter;

/// A fault of a backend. One that is not recognised has them all, which costs speed and never correctness.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quirk {
    /// Reductions misread transposed and expanded tensors.
    MisreducesViews,
    /// `abs`, `recip` and the bitwise `not` change the order of a shared operand that is not row-major.
    ScramblesViews,
    /// `gather_nd` and `scatter_nd` refuse operands that are not contiguous.
    RefusesIndexedViews,
    /// A view is misread as the weight of a convolution, the grid of `grid_sample_2d`, the indices of `select` or the
    /// operand of `topk`, and `matmul` refuses windows that overlap.
    IgnoresStrides,
    /// `reshape` gets the strides wrong when it splits the axes of a view that has an axis of length one.
    MissplitsViews,
    /// A fused kernel that works in place misreads a view in which an axis of length one has the stride of the last.
    MisfusesUnitAxes,
    /// Fusion panics if the operand of a `gather` or a `select` that has yet to run is reduced along an axis.
    MisfusesLookups,
    /// An op may work in place on a view whose base is still in use. [`Sharing`] says what helps.
    WritesThroughViews,
    /// Element-wise kernels refuse empty operands, or do not broadcast an axis to the length zero.
    RefusesEmptyMaps,
    /// Powers, angles, remainders and the mask of `mask_where` do not broadcast.
    RefusesBroadcasts,
    /// `mask_fill` and `mask_where` take their first operand to be as large as their result.
    KeepsMaskedShape,
    /// NaN is equal to everything.
    EqualNans,
    /// NaN is unequal to nothing, though it is equal to nothing either.
    NansDoNotDiffer,
    /// `scatter_nd` loses values where a tuple is repeated.
    RacesOnTuples,
    /// Powers of integers are truncated floats.
    InexactIntPowers,
    /// `sigmoid` and `hard_sigmoid` compute an `f64` in `f32`.
    SingleSigmoids,
    /// `relu` turns NaN into zero. That is not cured, and our own kernel follows it, so that inference agrees.
    ReluDropsNans,
    /// `prelu` refuses a slope of the rank of its input.
    RefusesPreluSlopes,
    /// `gelu` is the tanh approximation.
    TanhGelu,
    /// The gradient of `gelu` is that of the tanh approximation.
    TanhGeluGrad,
    /// A transposed convolution, and so the gradient of a convolution's input, is zero where the stride is longer than
    /// the kernel.
    DropsLongStrides,
    /// `attention` masks, aligns or caps in another way, or computes in less than the precision of its operands.
    WrongAttention,
    /// The gradient of an average pool divides a window that overhangs by another count than the pool does.
    MiscountsOverhang,
    /// The gradient of a deformable convolution is wrong for some offset groups or layouts.
    WrongDeformGrad,
    /// The gradient of a resize with this filter is missing, or is not its transpose.
    LacksInterpolateGrad(Filter),
    /// No kernel gives the positions of the largest entries.
    LacksTopK,
}

/// A property of a backend that is no fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    /// Its floats may have a history or a tangent of their own.
    Differentiates,
    /// It is one of ours. A decorator cures its inner backend itself, and a trace must hold each op as it is meant.
    Cures,
    /// It writes its ops down as a program, and runs none.
    Traces,
    /// Its tensors are in the memory of the process.
    OnHost,
    /// It lends its buffers to the kernels of backburn-cpu, which stand in for its own.
    CpuKernels,
    /// Products compute in the precision of their operands.
    ExactProducts,
    /// Convolutions, pools and resizes give views of buffers that have the channels last.
    ChannelsLast,
    /// It has a kernel for the gradient of CTC. That presumes a log-softmax upstream, and adds that op's share.
    CtcGrad,
}

/// Work that a backend does slowly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slow {
    /// `select_add` has one thread for each place across the other axes, and no more.
    NarrowScatters,
    /// The gradients of a convolution are far slower than its forward kernel.
    ConvGrads,
}

/// How a view is kept from being written over while its base is still in use.
///
/// LibTorch gives a permuted view a reference count of its own. The next op then takes it for unshared, and works in
/// place on the memory of its base. It does the same to windows that overlap, and in `scatter_nd` to any target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// The backend sees to that.
    Counted,
    /// Axes are moved by `unfold`, whose views do share the count. The others are copied.
    Unfolded,
    /// All such views are copied.
    Copied,
}
