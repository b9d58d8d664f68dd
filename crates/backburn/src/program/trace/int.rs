//! Burn's integer methods.

use alloc::vec::Vec;
use core::ops::Range;

use backburn_core::ops::machine::Signature;
use backburn_core::ops::*;
use backburn_core::program::{Bits, Bitwise, Symbol};
use burn_backend::ops::{BoolTensorOps, IntTensorOps};
use burn_backend::tensor::IndexingUpdateOp;
use burn_backend::{
    Backend, BoolDType, Distribution, ExecutionError, FloatDType, IntDType, Scalar, Shape, TensorData, TensorMetadata,
};

use super::{Trace, TracedTensor};
use crate::backend::float::{Slices, scatter_nd};
use crate::kernels::convert;

/// An op between two tensors, and the same with a number.
macro_rules! arithmetic {
    ($($name:ident $with_scalar:ident => $op:expr;)+) => {
        written! {$(
            fn $name(a: Int, b: Int) => a.apply($op, [b.symbol]);
            fn $with_scalar(x: Int, c: Scalar) => x.apply($op, [x.scalar::<B>(c)]);
        )+}
    };
}

macro_rules! comparisons {
    ($($name:ident $with_scalar:ident => $relation:ident;)+) => {
        written! {$(
            fn $name(a: Int, b: Int, dtype: BoolDType) => a.related(Relation::$relation, b.symbol, dtype);
            fn $with_scalar(x: Int, c: Scalar, dtype: BoolDType) =>
                x.clone().related(Relation::$relation, x.scalar::<B>(c), dtype);
        )+}
    };
}

/// The values that `op` picks from `x`, and their positions.
fn picks(op: impl Into<Op>, x: TracedTensor) -> (TracedTensor, TracedTensor) {
    let mut results = Symbol::all_from(op.into(), [x.symbol.clone()], None).into_iter();
    [(); 2].map(|()| TracedTensor::new(results.next().expect("two results"), x.dtype())).into()
}

impl<B: Backend> IntTensorOps<Self> for Trace<B> {
    layout! {
        IntDType: int_into_data int_from_data int_device int_to_device int_empty int_zeros int_ones int_reshape
        int_expand int_swap_dims int_permute int_flip int_repeat_dim int_unfold int_slice int_slice_assign int_cat
        int_mask_where int_mask_fill int_gather int_select int_scatter_add int_select_add
    }

    arithmetic! {
        int_add int_add_scalar => Add;
        int_sub int_sub_scalar => Sub;
        int_mul int_mul_scalar => Mul;
        int_div int_div_scalar => Div;
        int_remainder int_remainder_scalar => Remainder;
        int_powi int_powi_scalar => PowInt;
        bitwise_and bitwise_and_scalar => Bitwise(Bits::And);
        bitwise_or bitwise_or_scalar => Bitwise(Bits::Or);
        bitwise_xor bitwise_xor_scalar => Bitwise(Bits::Xor);
        bitwise_left_shift bitwise_left_shift_scalar => Bitwise(Bits::ShiftLeft);
        bitwise_right_shift bitwise_right_shift_scalar => Bitwise(Bits::ShiftRight);
    }

    comparisons! {
        int_equal int_equal_elem => Equal;
        int_lower int_lower_elem => Below;
        int_lower_equal int_lower_equal_elem => AtMost;
        int_greater int_greater_elem => Above;
        int_greater_equal int_greater_equal_elem => AtLeast;
    }

    written! {
        fn int_full(shape: Shape, value: Scalar, device: Device, dtype: IntDType) => Self::full(shape, value, device, dtype);
        fn int_random(shape: Shape, distribution: Distribution, device: Device, dtype: IntDType) =>
            Self::random(shape, distribution, device, dtype);
        fn int_arange(range: {Range<i64>}, device: Device, dtype: IntDType) =>
            Self::int_arange_step(range, 1, device, dtype);
        fn int_arange_step(range: {Range<i64>}, step: usize, device: Device, dtype: IntDType) => {
            let mut counts = Self::source(Arange { len: range.clone().step_by(step).count() }, device, dtype.into());
            if step != 1 {
                counts = Self::int_mul_scalar(counts, (step as i64).into());
            }
            if range.start == 0 { counts } else { Self::int_add_scalar(counts, range.start.into()) }
        };
        fn int_into_float(x: Int, dtype: FloatDType) =>
            TracedTensor::float(ToFloat(convert::our_dtype(dtype.into())).of([x.symbol]));
        fn int_cast(x: Int, dtype: IntDType) => Self::cast_to_ints(x.symbol, dtype.into());

        fn int_neg(x: Int) => x.apply(Neg, []);
        fn int_abs(x: Int) => x.apply(Abs, []);
        fn int_sign(x: Int) => x.apply(Sign, []);
        fn bitwise_not(x: Int) => x.apply(Not, []);
        fn int_matmul(a: Int, b: Int) => a.apply(Matmul, [b.symbol]);
        fn int_gather_nd(x: Int, indices: Int) => x.apply(GatherNd, [indices.symbol]);
        fn int_scatter_nd(x: Int, indices: Int, values: Int, update: IndexingUpdateOp) =>
            x.apply(scatter_nd(update), [indices.symbol, values.symbol]);

        fn int_sum(x: Int) => x.apply(Sum, []);
        fn int_mean(x: Int) => x.apply(Mean, []);
        fn int_prod(x: Int) => x.apply(Prod, []);
        fn int_sum_dim(x: Int, dim: usize) => x.apply(SumDim(dim), []);
        fn int_mean_dim(x: Int, dim: usize) => x.apply(MeanDim(dim), []);
        fn int_prod_dim(x: Int, dim: usize) => x.apply(ProdDim(dim), []);
        fn int_cumsum(x: Int, dim: usize) => x.apply(CumSum(dim), []);
        fn int_cumprod(x: Int, dim: usize) => x.apply(CumProd(dim), []);
        fn int_cummax(x: Int, dim: usize) => x.apply(CumMax(dim), []);
        fn int_cummin(x: Int, dim: usize) => x.apply(CumMin(dim), []);

        fn int_argmax(x: Int, dim: usize) => picks(MaxDim(dim), x).1;
        fn int_argmin(x: Int, dim: usize) => picks(MinDim(dim), x).1;
        fn int_sort(x: Int, dim: usize, descending: bool) => picks(Sort { dim, descending }, x).0;
        fn int_argsort(x: Int, dim: usize, descending: bool) => picks(Sort { dim, descending }, x).1;
        fn int_argtopk(x: Int, dim: usize, k: usize) => {
            let order = Self::int_argsort(x, dim, true);
            TracedTensor::new(order.symbol.clone().narrow(dim, 0, k), order.dtype())
        };

        fn int_all(x: Int, dtype: BoolDType) => Self::bool_all(Self::int_not_equal_elem(x, 0.into(), dtype));
        fn int_all_dim(x: Int, dim: usize, dtype: BoolDType) =>
            Self::bool_all_dim(Self::int_not_equal_elem(x, 0.into(), dtype), dim);
    }

    fn int_sort_with_indices(x: TracedTensor, dim: usize, descending: bool) -> (TracedTensor, TracedTensor) {
        picks(Sort { dim, descending }, x)
    }
}
