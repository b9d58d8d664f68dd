//! Each op in both directions: the methods of Burn that it stands for, and the kernel that runs it.
//!
//! A file has a macro that gives its methods for any one of Burn's traits.

#[macro_use]
mod conv;
#[macro_use]
mod discrete;
#[macro_use]
mod elementwise;
pub(crate) mod geometry;
#[macro_use]
mod layers;
#[macro_use]
mod layout;
#[macro_use]
mod pool;
#[macro_use]
mod reduce;
mod sources;

/// The methods of one of Burn's traits that are ops.
macro_rules! op_methods {
    ($trait:ident) => {
        conv_methods!($trait);
        discrete_methods!($trait);
        elementwise_methods!($trait);
        layer_methods!($trait);
        layout_methods!($trait);
        pool_methods!($trait);
        reduce_methods!($trait);
    };
}

/// What the rows name, wherever they are expanded.
pub(crate) mod prelude {
    pub use alloc::sync::Arc;
    pub use alloc::vec::Vec;

    pub use backburn_core::decorator::{Decorator, operands, positions, values};
    pub use backburn_core::lower::{Capability, Quirk, Runtime};
    pub use backburn_core::ops::machine::{Signature, Val};
    pub use backburn_core::ops::rule::Composite;
    pub use backburn_core::ops::rule::families::{Bilinear, bias_gradient};
    pub use backburn_core::ops::*;
    pub use backburn_core::{formulas, kernels, methods};
    pub use burn_backend::ops::*;
    pub use burn_backend::tensor::{BoolTensor, FloatTensor, IndexingUpdateOp, IntTensor};
    pub use burn_backend::{
        Backend, BoolDType, Distribution, FloatDType, IntDType, Scalar, Shape, TensorData, TensorMetadata,
    };

    pub(crate) use super::geometry::{self, Pair};
    pub(crate) use crate::runtime::{Burn, Concrete, Value, convert, written_or};

    pub type Axes<'a> = &'a [usize];
    pub type Picked<B> = (FloatTensor<B>, IntTensor<B>);
    pub type PickedInts<B> = (IntTensor<B>, IntTensor<B>);
    pub type Transposed<const N: usize> = ConvTransposeOptions<N>;
    pub type Slices<'a> = &'a [burn_backend::Slice];
}

use prelude::*;

/// The first `N` operands as floats, and the optional ones after them.
fn floats<B: Backend, const N: usize>(
    args: Vec<Concrete<B>>,
) -> ([FloatTensor<B>; N], impl Iterator<Item = FloatTensor<B>>) {
    let mut args = args.into_iter().map(Val::float);
    (core::array::from_fn(|_| args.next().expect("a required operand")), args)
}

/// A tensor for a kernel that asks for one only to learn its shape, so that the real one need not be saved.
fn stand_in<B: Backend>(shape: &[usize], beside: &FloatTensor<B>) -> FloatTensor<B> {
    B::float_empty(convert::shape(shape), &beside.device(), beside.dtype().into())
}

/// The values that a kernel has picked, and their positions.
fn picks<B: Backend>((values, positions): (FloatTensor<B>, IntTensor<B>)) -> [Concrete<B>; 2] {
    [Value::float(values), Value::int(positions)]
}
