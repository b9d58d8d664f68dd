//! Lowers each op to calls of the inner backend.
//!
//! This is the only layer that knows how inner backends differ: where a kernel is missing, wrong or slow, it consults the
//! [`profile`] and takes another way.

/// Implements ops that have a fixed number of operands and one result. Operands and results are floats, unless
/// marked `int`, `mask` or `quantized`, or `sample` for one whose elements are not read.
///
/// After `nonempty:`, the kernels are never called with an empty operand. After `elementwise:` they are only on
/// backends that take one.
macro_rules! kernels {
    (nonempty: $($rows:tt)+) => { kernels! { @guarded zeros $($rows)+ } };
    (elementwise: $($rows:tt)+) => { kernels! { @guarded mapped $($rows)+ } };
    (@guarded $guard:ident $($op:ty => |$this:pat_param, $($arg:ident $(: $kind:ident)?),+| $body:expr;)+) => {$(
        impl<B: Backend> Runs<$op> for Eager<B> {
            #[inline]
            fn run(op: &$op, args: Args<$op, Val<Self>>) -> [Val<Self>; 1] {
                if let Some(zeros) = super::empty::$guard(op, &args) {
                    return zeros;
                }
                let ($this, [$($arg),+]) = (op, args);
                $(let $arg = kernels!(@unwrap $arg $($kind)?);)+
                [Value::float($body)]
            }
        }
    )+};
    ($($op:ty $(as $output:ident)? => |$this:pat_param, $($arg:ident $(: $kind:ident)?),+| $body:expr;)+) => {$(
        impl<B: Backend> Runs<$op> for Eager<B> {
            #[inline]
            fn run($this: &$op, [$($arg),+]: Args<$op, Val<Self>>) -> [Val<Self>; 1] {
                $(let $arg = kernels!(@unwrap $arg $($kind)?);)+
                [kernels!(@wrap $body $(, $output)?)]
            }
        }
    )+};
    (@unwrap $arg:ident) => { $arg.float() };
    (@unwrap $arg:ident $kind:ident) => { $arg.$kind() };
    (@wrap $body:expr) => { Value::float($body) };
    (@wrap $body:expr, $kind:ident) => { Value::$kind($body) };
}

mod arithmetic;
mod blocks;
pub(crate) mod compare;
mod conv;
pub(crate) mod convert;
mod discrete;
mod elementwise;
pub(crate) mod empty;
mod flex;
mod fused;
pub(crate) mod layout;
pub(crate) mod masks;
mod patches;
mod pool;
pub(crate) mod powers;
mod products;
pub(crate) mod profile;
pub(crate) mod reduce;
pub(crate) mod scatter;
mod spread;
mod strided;
pub(crate) mod transfer;
mod value;
pub(crate) mod views;

pub(crate) use profile::{Profile, is_traced};
pub use value::Eager;
pub(crate) use value::{Unwrap, Value, device_of};

/// What every file of kernels needs.
mod prelude {
    pub(super) use alloc::vec::Vec;

    pub(super) use backburn_core::ops::machine::{Args, Runs, Signature, Val};
    pub(super) use backburn_core::ops::*;
    pub(super) use burn_backend::tensor::FloatTensor;
    pub(super) use burn_backend::{Backend, TensorMetadata};

    pub(super) use super::profile::Profile;
    pub(super) use super::views::{self, Floats, Ints};
    pub(super) use super::{Eager, Unwrap, Value, convert};
    pub(super) use crate::release::*;
}
