//! The macros in which the method tables are written.
//!
//! A parameter's type is one token. `Float`, `Int`, `Bool` and `Quantized` stand for tensors, and `Like` for a float
//! tensor of which only the shape counts. Any other type that is longer than a token goes in braces.

use backburn_core::graph::{Recording, Tracked};
use backburn_core::machine::Val;
use burn_backend::tensor::IntTensor;
use burn_backend::{Backend, IntDType, TensorMetadata};

use crate::kernels::{Eager, Unwrap};
use crate::{Autodiff, AutodiffTensor, CheckpointStrategy};

/// A value on the machine that records.
pub(super) type Live<B, S> = Val<Recording<Eager<B>, S>>;

impl<B: Backend, S: CheckpointStrategy> Autodiff<B, S> {
    #[inline]
    pub(super) fn live(tensor: AutodiffTensor<B>) -> Live<B, S> {
        Val(tensor.into_tracked())
    }

    /// An operand that can have no gradient.
    pub(super) fn fixed(value: Val<Eager<B>>) -> Live<B, S> {
        Val(Tracked::anonymous(value))
    }

    #[inline]
    pub(super) fn tensor(value: Live<B, S>) -> AutodiffTensor<B> {
        AutodiffTensor::from_tracked(value.0)
    }

    /// The two results of an op that picks values, with the positions in the type that was asked for.
    pub(super) fn picked([values, indices]: [Live<B, S>; 2], dtype: IntDType) -> (AutodiffTensor<B>, IntTensor<B>) {
        let indices = indices.0.value.int();
        (Self::tensor(values), if indices.dtype() == dtype.into() { indices } else { B::int_cast(indices, dtype) })
    }

    /// The first result of an op that picks values.
    pub(super) fn values([values, _]: [Live<B, S>; 2]) -> Live<B, S> {
        values
    }
}

/// The Rust type for a type token.
macro_rules! rust_type {
    (Float) => { $crate::AutodiffTensor<B> };
    (Like) => { $crate::AutodiffTensor<B> };
    (FloatRef) => { &$crate::AutodiffTensor<B> };
    (MaybeFloat) => { Option<$crate::AutodiffTensor<B>> };
    (Int) => { B::IntTensorPrimitive };
    (Bool) => { B::BoolTensorPrimitive };
    (MaybeBool) => { Option<B::BoolTensorPrimitive> };
    (Quantized) => { B::QuantizedTensorPrimitive };
    (FloatOrQuantized) => { burn_backend::TensorPrimitive<Self> };
    (Device) => { &B::Device };
    (Data) => { impl Future<Output = Result<burn_backend::TensorData, burn_backend::ExecutionError>> + Send };
    ({$type:ty}) => { $type };
    ($type:ty) => { $type };
}

/// An argument as the inner backend takes it.
macro_rules! lower {
    ($arg:ident: Float) => {
        $arg.primitive
    };
    ($arg:ident: Like) => {
        $arg.primitive
    };
    ($arg:ident: FloatRef) => {
        &$arg.primitive
    };
    ($arg:ident: MaybeFloat) => {
        $arg.map(|tensor| tensor.primitive)
    };
    ($arg:ident: $type:tt) => {
        $arg
    };
}

/// The inner backend's result as ours.
macro_rules! lift {
    ($result:expr, Float) => {
        $crate::AutodiffTensor::new($result)
    };
    ($result:expr, FloatOrQuantized) => {
        Self::lift_primitive($result)
    };
    ($result:expr, $type:tt) => {
        $result
    };
}

macro_rules! is_tracked {
    ($arg:ident: Float) => {
        $arg.is_tracked()
    };
    ($arg:ident: MaybeFloat) => {
        $arg.as_ref().is_some_and($crate::AutodiffTensor::is_tracked)
    };
    ($arg:ident: $type:tt) => {
        false
    };
}

/// An argument as an op's operand or attribute.
macro_rules! operand {
    ($arg:ident: Float) => { Self::live($arg) };
    ($arg:ident: MaybeFloat) => { $arg.map(Self::live) };
    ($arg:ident: Like) => { Self::live($arg).shape() };
    ($arg:ident: Int) => { Self::fixed($crate::kernels::Value::int($arg)) };
    ($arg:ident: Bool) => { Self::fixed($crate::kernels::Value::mask($arg)) };
    ($arg:ident: MaybeBool) => { $arg.map(|mask| operand!(mask: Bool)) };
    ($arg:ident: Scalar) => { $arg.elem::<f64>() };
    ($arg:ident: $type:tt) => { $arg };
}

/// Methods without a derivative: they go straight to the inner backend.
macro_rules! forwarded {
    ($(fn $name:ident($($arg:ident: $type:tt),*) -> $result:tt;)+) => {$(
        #[inline]
        fn $name($($arg: rust_type!($type)),*) -> rust_type!($result) {
            lift!(B::$name($(lower!($arg: $type)),*), $result)
        }
    )+};
}

/// Methods that give a float: a formula of ops if an operand is tracked, and else the inner method, at no cost.
macro_rules! recorded {
    ($(fn $name:ident($($arg:ident: $type:tt),+) => $formula:expr;)+) => {$(
        fn $name($($arg: rust_type!($type)),+) -> $crate::AutodiffTensor<B> {
            if ![$(is_tracked!($arg: $type)),+].contains(&true) {
                return $crate::AutodiffTensor::new(B::$name($(lower!($arg: $type)),+));
            }
            $(let $arg = operand!($arg: $type);)+
            Self::tensor($formula)
        }
    )+};
}

/// Like [`recorded`], for methods that only rearrange `x`: what is known of an untracked tensor stays known.
macro_rules! views {
    ($(fn $name:ident($x:ident: Float $(, $arg:ident: $type:tt)*) => $formula:expr;)+) => {$(
        fn $name($x: $crate::AutodiffTensor<B> $(, $arg: rust_type!($type))*) -> $crate::AutodiffTensor<B> {
            if !$x.is_tracked() {
                return $x.rearranged(|$x| B::$name($x $(, $arg)*));
            }
            let $x = Self::live($x);
            Self::tensor($formula)
        }
    )+};
}

/// Methods that run their formula even when nothing is tracked, because the inner method may be missing or wrong.
macro_rules! mended {
    ($(fn $name:ident($($arg:ident: $type:tt),+) => $formula:expr;)+) => {$(
        fn $name($($arg: rust_type!($type)),+) -> $crate::AutodiffTensor<B> {
            $(let $arg = operand!($arg: $type);)+
            Self::tensor($formula)
        }
    )+};
}
