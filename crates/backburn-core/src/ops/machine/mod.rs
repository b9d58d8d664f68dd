//! Machines: whatever can run ops.
//!
//! A rule is written once, against any [`Machine`]. One machine calls kernels; another records what it is asked to
//! do. Dispatch is static, through one [`Runs`] impl per op, so a program instantiates only the kernels it reaches.

#![warn(missing_docs)]

mod arithmetic;
mod arity;
mod layout;
mod val;

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt::Debug;

pub use arity::{Arity, Fixed, Many};
pub use val::Val;

use crate::meta::{DType, Meta};
pub use crate::ops::Machine;
use crate::ops::{Facts, Op, Processor};

/// The values that a machine computes with: floats, integers, masks or quantized floats.
pub trait Values: Sized + 'static {
    /// A cheap handle; cloning it shares the data.
    type Repr: Clone + Send + Sync + 'static;

    /// The shape and element type of `value`.
    fn meta(value: &Self::Repr) -> Meta;

    /// Shows the shape and element type of `value` to `look`, for a caller that need not keep them.
    #[inline]
    fn with_meta<T>(value: &Self::Repr, look: impl FnOnce(&[usize], DType) -> T) -> T {
        let Meta { shape, dtype } = Self::meta(value);
        look(&shape, dtype)
    }

    /// The element type of `value`.
    #[inline]
    fn dtype(value: &Self::Repr) -> DType {
        Self::with_meta(value, |_, dtype| dtype)
    }

    /// The number of axes of `value`.
    fn rank(value: &Self::Repr) -> usize {
        Self::meta(value).shape.len()
    }

    /// The bytes of `value` in a dense buffer.
    fn bytes(value: &Self::Repr) -> usize;

    /// A number that tells the device of `value` from the machine's others.
    fn device(value: &Self::Repr) -> u64;

    /// The buffer that `value` lies in, if the machine shows it.
    #[inline]
    fn storage(_value: &Self::Repr) -> Option<Storage<'_>> {
        None
    }

    /// Whether the floats on the device of `value` can be [offloaded](Self::offload).
    fn can_offload(_value: &Self::Repr) -> bool {
        false
    }

    /// Moves the float `value` to the host. It waits for the device.
    fn offload(_value: Self::Repr) -> Stowed<Self::Repr> {
        unreachable!("the machine was asked whether it can offload")
    }

    /// The worst element of `value`. It may have to wait for the device, so only a search for anomalies asks.
    fn severity(value: &Self::Repr) -> Severity;

    /// What kinds of number the float `value` holds, if the machine can tell without waiting for a device.
    fn contents(_value: &Self::Repr) -> Option<Contents> {
        None
    }

    /// Whether something may yet take a derivative of the values that the machine computes.
    fn is_differentiable() -> bool {
        true
    }

    /// Whether a module holds `value`, so that a backward step can have it for nothing.
    fn is_parameter(_value: &Self::Repr) -> bool {
        false
    }

    /// The name of the device of `value`, if that cannot compute in `dtype`.
    fn lacks(_value: &Self::Repr, _dtype: DType) -> Option<String> {
        None
    }

    /// Hears that a hook replaces the gradient of `value`. A program that is being traced must know.
    fn note_replacing_hook(_value: &Self::Repr) {}

    /// Whether values share their memory with the graph.
    fn lives_on_host() -> bool {
        false
    }

    /// Whether products keep the precision of their type. Tensor cores round `f32` operands to fewer bits.
    fn has_exact_products() -> bool {
        false
    }

    /// Whether the result of `op` may be a view of a buffer in another order, so that reshaping it copies.
    fn permutes_result(_op: &Op) -> bool {
        false
    }

    /// Whether the machine copies the operand of `op`, though the op only rearranges it.
    fn copies(_op: &Op) -> bool {
        false
    }

    /// What computes in `dtype`.
    fn processor(_dtype: DType) -> Processor {
        Processor::Gpu
    }
}

/// A value in a form that takes less of its device's memory, as the function that brings it back.
pub type Stowed<V> = Arc<dyn Fn() -> V + Send + Sync>;

/// The buffer under a value, and where in it the value lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Storage<'a> {
    /// What tells the buffer from all others that are alive.
    pub address: usize,
    /// The size of the whole buffer.
    pub bytes: usize,
    /// How many values share it.
    pub handles: usize,
    /// The place of the value's first element.
    pub start: usize,
    /// The distance between its neighbours along each axis.
    pub strides: &'a [isize],
    /// Whether the value is in row-major order.
    pub is_dense: bool,
}

/// What a look at the elements of a value shows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contents {
    /// Whether one is zero.
    pub has_zero: bool,
    /// Whether one is infinite or NaN.
    pub has_non_finite: bool,
}

/// How far from a number an element is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A number.
    #[default]
    Finite,
    /// Plus or minus infinity.
    Infinite,
    /// Not a number.
    NaN,
}

/// A machine's ability to run the op `O`.
pub trait Runs<O: Signature>: Values {
    /// Runs `op`. Operands are moved, so a kernel may reuse their buffers.
    fn run(op: &O, args: Args<O, Val<Self>>) -> Outputs<O, Val<Self>>;

    /// Whether the kernel is known to write its result over an operand like it that nothing else holds.
    #[inline]
    fn overwrites() -> bool {
        false
    }
}

/// One `T` for each operand of `O`.
pub type Args<O, T> = <<O as Signature>::Args as Arity>::Of<T>;
/// One `T` for each result of `O`.
pub type Outputs<O, T> = <<O as Signature>::Outputs as Arity>::Of<T>;

/// An op: a struct of attributes, with a number of operands and of results.
pub trait Signature: Clone + Debug + Send + Sync + 'static {
    /// How many operands it takes.
    type Args: Arity;
    /// How many results it gives.
    type Outputs: Arity;
    /// The marker of the family that gives its rule.
    type Family;

    /// What is known of it apart from its derivative.
    const FACTS: Facts;

    /// The results of this op on any machine, for code that is generic over ops and so cannot name [`Runs`].
    fn apply<M: Machine>(&self, args: impl Iterator<Item = Val<M>>) -> Outputs<Self, Val<M>>;

    /// Replaces the operands by the results. It is kept out of line, so that a dispatch has a small frame.
    #[inline(never)]
    fn apply_in_place<M: Machine>(&self, values: &mut Vec<Val<M>>) {
        let results = self.apply(values.drain(..));
        values.extend(results);
    }

    /// The results of this op on `args`.
    #[inline(always)]
    fn all_of<M: Runs<Self>>(&self, args: Args<Self, Val<M>>) -> Outputs<Self, Val<M>> {
        M::run(self, args)
    }

    /// The only result of this op on `args`.
    #[inline(always)]
    fn of<M: Runs<Self>>(&self, args: Args<Self, Val<M>>) -> Val<M>
    where
        Self: Signature<Outputs = Fixed<1>>,
    {
        let [output] = M::run(self, args);
        output
    }
}
