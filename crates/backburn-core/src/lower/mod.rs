//! Lowers each op to kernels of a backend.
//!
//! An adapter gives one plain [`Kernel`] for each op, and says what its backends get wrong or do slowly. This layer
//! knows the ways around that, and no tensor library.

/// Gives ops with a fixed number of operands and one result their method `lower`.
macro_rules! cures {
    ($($op:ty => |$this:pat_param, $($arg:ident),+| $body:expr;)+) => {$(
        impl $op {
            #[inline]
            pub(super) fn lower<K: Kernels>(&self, [$($arg),+]: Args<Self, Concrete<K>>) -> [Concrete<K>; 1] {
                let $this = self;
                [$body]
            }
        }
    )+};
}

mod arithmetic;
mod blocks;
mod conv;
mod discrete;
mod elementwise;
mod empty;
mod fused;
pub mod host;
mod layout;
mod patches;
mod pool;
mod powers;
mod products;
mod profile;
mod reduce;
mod runtime;
mod scatter;
mod spread;
mod strided;
mod value;
mod views;

pub use profile::{Capability, Quirk, Sharing, Slow};
pub use runtime::{Kernel, Kernels, Primitive, Runtime};
pub use value::{Concrete, Eager, Value};

use crate::ops::machine::{Args, Fixed, Outputs, Runs, Signature};
use crate::ops::*;

macro_rules! lowered {
    ($($section:ident $op:ty;)+) => {$(
        impl<K: Kernels> Runs<$op> for Eager<K> {
            #[inline]
            fn run(op: &$op, mut args: Args<$op, Concrete<K>>) -> Outputs<$op, Concrete<K>> {
                if let Some(zeros) = empty::without_kernel(op, &args) {
                    return zeros;
                }
                discrete::align(op, &mut args);
                op.lower(args)
            }
        }
    )+};
}

each_op!(lowered);

/// The way of every op to its kernel. An op that needs a cure has an inherent method `lower`, which Rust prefers.
trait Lower: Signature {
    #[inline]
    fn lower<K: Kernel<Self>>(&self, args: Args<Self, Concrete<K>>) -> Outputs<Self, Concrete<K>> {
        K::call(self, args)
    }

    /// The only result of the plain kernel.
    #[inline]
    fn call<K: Kernel<Self>>(&self, args: Args<Self, Concrete<K>>) -> Concrete<K>
    where
        Self: Signature<Outputs = Fixed<1>>,
    {
        let [result] = K::call(self, args);
        result
    }
}

impl<O: Signature> Lower for O {}

/// What every file of cures needs.
mod prelude {
    pub(super) use alloc::vec::Vec;

    pub(super) use super::{Capability, Concrete, Kernel, Kernels, Lower, Quirk, Slow, Value, views};
    pub(super) use crate::meta::{DType, Shape};
    pub(super) use crate::ops::machine::{Args, Signature, Val};
    pub(super) use crate::ops::*;
}
