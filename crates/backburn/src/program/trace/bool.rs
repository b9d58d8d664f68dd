//! Burn's boolean methods.

use alloc::vec::Vec;

use backburn_core::ops::*;
use backburn_core::program::{Bits, Bitwise, Symbol, ToInts};
use burn_backend::ops::BoolTensorOps;
use burn_backend::{
    Backend, BoolDType, ExecutionError, FloatDType, IntDType, Scalar, Shape, TensorData, TensorMetadata,
};

use super::{Trace, TracedTensor};
use crate::backend::float::Slices;
use crate::kernels::convert;

impl<B: Backend> BoolTensorOps<Self> for Trace<B> {
    layout! {
        BoolDType: bool_into_data bool_from_data bool_device bool_to_device bool_empty bool_zeros bool_ones
        bool_reshape bool_expand bool_swap_dims bool_permute bool_flip bool_repeat_dim bool_unfold bool_slice
        bool_slice_assign bool_cat bool_mask_where bool_mask_fill bool_gather bool_select bool_scatter_or
        bool_select_or
    }

    written! {
        fn bool_into_int(x: Bool, dtype: IntDType) => Self::cast_to_ints(x.symbol, dtype.into());
        fn bool_into_float(x: Bool, dtype: FloatDType) =>
            TracedTensor::float(Symbol::from_op(ToInts(None), [x.symbol]).to_float(convert::our_dtype(dtype.into())));

        fn bool_not(x: Bool) => x.apply(Not, []);
        fn bool_and(a: Bool, b: Bool) => a.apply(Bitwise(Bits::And), [b.symbol]);
        fn bool_or(a: Bool, b: Bool) => a.apply(Bitwise(Bits::Or), [b.symbol]);
        fn bool_xor(a: Bool, b: Bool) => a.apply(Bitwise(Bits::Xor), [b.symbol]);
        fn bool_equal(a: Bool, b: Bool) => Self::bool_not(Self::bool_xor(a, b));
        fn bool_equal_elem(x: Bool, c: Scalar) => if c.elem() { x } else { Self::bool_not(x) };

        // Burn's defaults compare a count with a length, which a replay on a new shape would not know.
        fn bool_all(x: Bool) => Self::bool_not(Self::bool_any(Self::bool_not(x)));
        fn bool_all_dim(x: Bool, dim: usize) => Self::bool_not(Self::bool_any_dim(Self::bool_not(x), dim));
    }
}
