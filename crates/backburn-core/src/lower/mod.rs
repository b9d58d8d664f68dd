//! Lowers each op to kernels of a backend.
//!
//! An adapter gives one plain [`Kernel`] for each op, and says what its backends get wrong or do slowly. This layer
//! knows the ways around that, and no tensor library.

/// Gives ops with a fixed number of operands and one result their method `lower`.
macro_rules! cures {
    ($($op:ty => |$this:pat_param, $($arg:ident),+| $body:expr;)+) => {$(
        impl $op {
            #[inline(always)]
            pub(super) fn lower<K: Kernels>(&self, [$($arg),+]: Args<Self, Concrete<K>>) -> [Concrete<K>; 1] {
                let $this = self;
                [$body]
            }
        }
    )+};
}

mod arithmetic;
mod conv;
#[cfg(feature = "cpu")]
pub mod cpu;
mod discrete;
mod elementwise;
mod empty;
mod fused;
pub mod host;
mod layout;
pub mod matrices;
mod patches;
mod pool;
mod powers;
mod products;
mod profile;
mod reduce;
mod runtime;
mod scatter;
mod small;
mod spread;
mod value;
mod views;

pub use profile::{Capability, Quirk, Sharing, Slow};
pub use runtime::{Kernel, Kernels, Primitive, Runtime};
pub use value::{Concrete, Eager, Value};

#[cfg(feature = "cpu")]
use self::cpu::Uncovered;
use crate::ops::machine::{Args, Fixed, Outputs, Runs, Signature};
use crate::ops::*;

macro_rules! kind {
    (Custom) => {
        OpKind::Custom("")
    };
    ($op:ident) => {
        OpKind::$op
    };
}

macro_rules! lowered {
    ($($section:ident $op:ident;)+) => {$(
        impl<K: Kernels> Runs<$op> for Eager<K> {
            #[inline]
            fn run(op: &$op, mut args: Args<$op, Concrete<K>>) -> Outputs<$op, Concrete<K>> {
                if let Some(zeros) = empty::without_kernel(op, &args) {
                    return zeros;
                }
                discrete::align(op, &mut args);
                if const { views::gives_images(kind!($op)) } && K::has(Quirk::MisfusesUnitAxes) {
                    let mut results = op.lower(args);
                    views::restride_single_channel(&mut results[0]);
                    return results;
                }
                op.lower(args)
            }

            #[cfg(feature = "cpu")]
            #[inline]
            fn overwrites() -> bool {
                K::can(Capability::CpuKernels) && const { matches!(<$op>::CPU, Some(kernel) if kernel.overwrites()) }
            }
        }

        impl Lower for $op {
            #[cfg(feature = "cpu")]
            const CPU_KERNEL: Option<cpu::CpuKernel<Self>> = <$op>::CPU;
        }
    )+};
}

each_op!(lowered);

/// Whether a CPU backend writes the result of `op` over its operand `arg`, if that is like it and unshared.
pub(crate) fn overwrites_on_cpu(op: &Op, arg: usize) -> bool {
    #[cfg(feature = "cpu")]
    if op.cpu_kernel_overwrites() == Some(true) {
        return true;
    }
    op.facts().is_elementwise && arg == 0
}

/// The way of every op to its kernel. An op that needs a cure has an inherent method `lower`, which Rust prefers.
trait Lower: Signature {
    #[cfg(feature = "cpu")]
    const CPU_KERNEL: Option<cpu::CpuKernel<Self>>;

    #[inline(always)]
    fn lower<K: Kernels + Kernel<Self>>(&self, args: Args<Self, Concrete<K>>) -> Outputs<Self, Concrete<K>> {
        self.kernel(args)
    }

    /// The results of the plain kernel: ours if it covers the operands, and else the backend's.
    #[inline(always)]
    fn kernel<K: Kernels + Kernel<Self>>(&self, args: Args<Self, Concrete<K>>) -> Outputs<Self, Concrete<K>> {
        self.ours_or(args, |args| K::call(self, args))
    }

    /// The only result of the plain kernel.
    #[inline(always)]
    fn call<K: Kernels + Kernel<Self>>(&self, args: Args<Self, Concrete<K>>) -> Concrete<K>
    where
        Self: Signature<Outputs = Fixed<1>>,
    {
        let [result] = self.kernel(args);
        result
    }

    /// The results of our own kernel, which needs no cure, or those of `otherwise` if there is none for these operands.
    #[inline(always)]
    fn ours_or<K: Kernels>(
        &self,
        args: Args<Self, Concrete<K>>,
        otherwise: impl FnOnce(Args<Self, Concrete<K>>) -> Outputs<Self, Concrete<K>>,
    ) -> Outputs<Self, Concrete<K>> {
        #[cfg(feature = "cpu")]
        if const { Self::CPU_KERNEL.is_some() }
            && K::can(Capability::CpuKernels)
            && let Some(kernel) = Self::CPU_KERNEL
        {
            return kernel.run_or(self, args, otherwise);
        }
        otherwise(args)
    }
}

/// What every file of cures needs.
mod prelude {
    pub(super) use alloc::vec::Vec;

    pub(super) use super::{Capability, Concrete, Kernel, Kernels, Lower, Quirk, Slow, Value, views};
    pub(super) use crate::meta::{DType, Shape};
    pub(super) use crate::ops::machine::{Args, Signature, Val};
    pub(super) use crate::ops::*;
}
