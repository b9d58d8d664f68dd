//! Tools for testing backburn: [`check_op!`] checks a differentiable op in one call, [`strategy`] runs one
//! instantiation under every checkpoint strategy, [`alloc`] counts memory, and [`counting`] lists the inner calls.
//!
//! The macro only compiles the op for each backend. `subject` runs it there, from host arrays to host arrays, and all
//! that judges the results is free of type parameters, so a further case costs little build time.

pub mod alloc;
pub mod counting;
pub mod located;
pub mod operands;
pub mod strategy;

mod array;
mod check;
mod context;
mod differences;
mod first_order;
mod forward_mode;
mod input;
mod macros;
mod precision;
mod second_order;
mod subject;
mod unranked;

pub use check::{Check, Inner};
pub use input::{Input, given, positive, signed, within};
pub use unranked::Unranked;

/// What a file of op tests needs, apart from the macro.
pub mod prelude {
    pub use burn_backend::ops::{ActivationOps, FloatTensorOps, ModuleOps, QTensorOps};

    pub use crate::operands::{int_dtype, ints, joined, mask, shape_only};
    pub use crate::{Inner, given, positive, signed, within};
}

/// What the macros expand to.
#[doc(hidden)]
pub mod expansion {
    pub use burn_flex::Flex;
    pub use burn_ndarray::NdArray;

    pub use crate::subject::{Instances, Op, Tracked, unpack};
}
