//! Which of Burn 0.22's backends an inner one is, and what is known of each.
//!
//! A backend is recognised by its float primitive, so a wrapper that keeps the primitive counts as what it wraps. That
//! is by type where this crate depends on the backend's, and else by name. Each name has a test.

use core::any::type_name;

use backburn_core::lower::{Capability, Quirk, Slow};
use backburn_core::ops::Filter;
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;

use crate::AutodiffTensor;

/// What backburn takes an inner backend for. That decides which of its kernels are trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BackendFamily {
    /// burn-flex.
    Flex,
    /// burn-ndarray.
    NdArray,
    /// Any backend on CubeCL, such as wgpu or CUDA, with or without fusion.
    CubeCl,
    /// burn-tch.
    LibTorch,
    /// [`Autodiff`](crate::Autodiff), which cures its own inner backend.
    Decorator,
    /// What is behind Burn's `Tensor`. Only formulas run on it, which are treated as a model's own code would be.
    Dispatch,
    /// Burn's capture device, on which functions are traced.
    Capture,
    /// Any other. It is trusted with nothing, which costs speed and never correctness.
    Unknown,
}

use BackendFamily::*;

impl BackendFamily {
    /// That of the backend `B`. An optimised build settles this when it compiles.
    #[inline]
    pub fn of<B: Backend>() -> Self {
        let name = type_name::<FloatTensor<B>>();
        if super::flex::is_primitive::<FloatTensor<B>>() {
            Flex
        } else if name.starts_with("burn_ndarray::") {
            NdArray
        } else if name.starts_with("burn_cubecl::")
            || name.starts_with("burn_fusion::tensor::base::FusionTensor<burn_cubecl::")
        {
            CubeCl
        } else if name.starts_with("burn_tch::") {
            LibTorch
        } else if name.starts_with("burn_dispatch::") {
            Dispatch
        } else if cfg!(feature = "trace") && name.starts_with("burn_router::tensor::RouterTensor<burn_capture::") {
            Capture
        } else if name.starts_with(path::<AutodiffTensor<B>, B>()) {
            Decorator
        } else {
            Unknown
        }
    }

    #[inline]
    pub(super) fn has(self, quirk: Quirk) -> bool {
        use Quirk::*;
        match (self, quirk) {
            (Decorator | Dispatch | Capture, _) => false,
            (Unknown, _) => true,
            (_, TanhGelu | ReluDropsNans | LacksInterpolateGrad(Filter::Nearest)) => false,
            (_, MiscountsOverhang | LacksInterpolateGrad(Filter::Lanczos3)) => true,
            (_, MisreducesViews) => self == Flex,
            (_, ScramblesViews | RefusesIndexedViews | RefusesBroadcasts | EqualNans) => self == NdArray,
            (_, KeepsMaskedShape) => matches!(self, NdArray | LibTorch),
            (_, RefusesEmptyMaps) => matches!(self, CubeCl | LibTorch),
            (_, IgnoresStrides | MissplitsViews | RacesOnTuples) => self == CubeCl,
            (_, InexactIntPowers | DropsLongStrides) => self == CubeCl,
            (_, NansDoNotDiffer | MisfusesUnitAxes | MisfusesLookups) => self == CubeCl,
            (_, WritesThroughViews | RefusesPreluSlopes) => self == LibTorch,
            (_, SingleSigmoids | WrongAttention | WrongDeformGrad) => self != Flex,
            (_, TanhGeluGrad | LacksInterpolateGrad(Filter::Bilinear | Filter::Bicubic)) => {
                matches!(self, NdArray | CubeCl)
            }
            (_, LacksTopK) => matches!(self, Flex | NdArray),
        }
    }

    #[inline]
    pub(super) fn can<B: Backend>(self, capability: Capability) -> bool {
        match capability {
            Capability::Differentiates => matches!(self, Decorator | Dispatch | Capture | Unknown),
            Capability::Cures => matches!(self, Decorator | Dispatch | Capture),
            Capability::Traces => self == Capture,
            Capability::OnHost | Capability::ExactProducts => matches!(self, Flex | NdArray),
            // A wrapper of burn-flex has methods of its own, which must be called.
            Capability::CpuKernels => cfg!(feature = "cpu") && super::flex::is_backend::<B>(),
            Capability::ChannelsLast => self == CubeCl,
            Capability::CtcGrad => B::has_ctc_loss_backward(),
        }
    }

    #[inline]
    pub(super) fn is_slow_at(self, work: Slow) -> bool {
        use Slow::*;
        match work {
            ConvGrads => matches!(self, Flex | NdArray),
            NarrowScatters => self == CubeCl,
        }
    }
}

/// The name of the generic type `T` up to its only parameter, which is `P`. No type id exists for that.
#[inline]
fn path<T, P>() -> &'static str {
    &type_name::<T>()[..type_name::<T>().len() - type_name::<P>().len() - 1]
}
