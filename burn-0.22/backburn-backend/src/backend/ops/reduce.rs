//! The ops that reduce, scan or order along axes.

use super::picks;
use super::prelude::*;

macro_rules! reduce_methods {
    (FloatTensorOps) => {
        methods! {
            fn float_sum(x: Float) => Sum.of([x]);
            fn float_sum_dim(x: Float, dim: usize) => SumDim(dim).of([x]);
            fn float_sum_dims(x: Float, dims: Axes) => dims.iter().fold(x, |x, &dim| x.sum_dim(dim));
            fn float_mean(x: Float) => Mean.of([x]);
            fn float_mean_dim(x: Float, dim: usize) => MeanDim(dim).of([x]);
            fn float_prod(x: Float) => Prod.of([x]);
            fn float_prod_dim(x: Float, dim: usize) => ProdDim(dim).of([x]);
            fn float_cumsum(x: Float, dim: usize) => CumSum(dim).of([x]);
            fn float_cumprod(x: Float, dim: usize) => CumProd(dim).of([x]);
            fn float_cummax(x: Float, dim: usize) => CumMax(dim).of([x]);
            fn float_cummin(x: Float, dim: usize) => CumMin(dim).of([x]);
            fn float_max(x: Float) => Max.of([x]);
            fn float_min(x: Float) => Min.of([x]);
            fn float_max_abs(x: Float) => MaxAbs.of([x]);
            fn float_max_abs_dim(x: Float, dim: usize) => MaxAbsDim(dim).of([x]);
            fn float_topk(x: Float, dim: usize, k: usize) => values(TopK { dim, k }.all_of([x]));
            fn float_topk_with_indices(x: Float, dim: usize, k: usize, dtype: IntDType) -> {Picked<Self>} =>
                Self::picked(TopK { dim, k }.all_of([x]), convert::our_dtype(dtype.into()));
            fn float_max_dim_with_indices(x: Float, dim: usize, dtype: IntDType) -> {Picked<Self>} =>
                Self::picked(MaxDim(dim).all_of([x]), convert::our_dtype(dtype.into()));
            fn float_min_dim_with_indices(x: Float, dim: usize, dtype: IntDType) -> {Picked<Self>} =>
                Self::picked(MinDim(dim).all_of([x]), convert::our_dtype(dtype.into()));
            fn float_sort_with_indices(x: Float, dim: usize, descending: bool, dtype: IntDType) -> {Picked<Self>} =>
                Self::picked(Sort { dim, descending }.all_of([x]), convert::our_dtype(dtype.into()));
        }
    };
    (IntTensorOps) => {
        methods! {
            fn int_sum(x: Int) -> Int => Sum.of([x]);
            fn int_sum_dim(x: Int, dim: usize) -> Int => SumDim(dim).of([x]);
            fn int_mean(x: Int) -> Int => Mean.of([x]);
            fn int_mean_dim(x: Int, dim: usize) -> Int => MeanDim(dim).of([x]);
            fn int_prod(x: Int) -> Int => Prod.of([x]);
            fn int_prod_dim(x: Int, dim: usize) -> Int => ProdDim(dim).of([x]);
            fn int_cumsum(x: Int, dim: usize) -> Int => CumSum(dim).of([x]);
            fn int_cumprod(x: Int, dim: usize) -> Int => CumProd(dim).of([x]);
            fn int_cummax(x: Int, dim: usize) -> Int => CumMax(dim).of([x]);
            fn int_cummin(x: Int, dim: usize) -> Int => CumMin(dim).of([x]);
            fn int_argtopk(x: Int, dim: usize, k: usize) -> Int =>
                positions(Sort { dim, descending: true }.all_of([x])).narrow(dim, 0, k);
            fn int_max_dim_with_indices(x: Int, dim: usize) -> {PickedInts<Self>} =>
                MaxDim(dim).all_of([x]).map(Self::into_int).into();
            fn int_min_dim_with_indices(x: Int, dim: usize) -> {PickedInts<Self>} =>
                MinDim(dim).all_of([x]).map(Self::into_int).into();
            fn int_sort_with_indices(x: Int, dim: usize, descending: bool) -> {PickedInts<Self>} =>
                Sort { dim, descending }.all_of([x]).map(Self::into_int).into();
        }
    };
    ($other:ident) => {};
}

kernels! {
    by_kind:
    Sum => |_, x| [float: float_sum, int: int_sum](x);
    SumDim => |op, x| [float: float_sum_dim, int: int_sum_dim](x, op.0);
    Mean => |_, x| [float: float_mean, int: int_mean](x);
    MeanDim => |op, x| [float: float_mean_dim, int: int_mean_dim](x, op.0);
    Prod => |_, x| [float: float_prod, int: int_prod](x);
    ProdDim => |op, x| [float: float_prod_dim, int: int_prod_dim](x, op.0);
    CumSum => |op, x| [float: float_cumsum, int: int_cumsum](x, op.0);
    CumProd => |op, x| [float: float_cumprod, int: int_cumprod](x, op.0);
    CumMax => |op, x| [float: float_cummax, int: int_cummax](x, op.0);
    CumMin => |op, x| [float: float_cummin, int: int_cummin](x, op.0);
    Max => |_, x| [float: float_max](x);
    Min => |_, x| [float: float_min](x);
    MaxAbs => |_, x| [float: float_max_abs](x);
    MaxAbsDim => |op, x| [float: float_max_abs_dim](x, op.0);
}

/// Values and their positions, from the one of two methods that takes the kind of `x`.
macro_rules! pick {
    ($x:ident, $floats:ident, $ints:ident, $($arg:expr),+) => {{
        let dtype = convert::int_dtype::<B>(&$x.device());
        match $x.0 {
            Value::Int(x) => <[_; 2]>::from(B::$ints(*x, $($arg),+)).map(Value::int),
            _ => picks(B::$floats($x.float(), $($arg),+, dtype)),
        }
    }};
}

kernels! {
    values:
    MaxDim => |op, [x]| pick!(x, float_max_dim_with_indices, int_max_dim_with_indices, op.0);
    MinDim => |op, [x]| pick!(x, float_min_dim_with_indices, int_min_dim_with_indices, op.0);
    Sort => |op, [x]| pick!(x, float_sort_with_indices, int_sort_with_indices, op.dim, op.descending);
    TopK => |op, [x]| {
        let dtype = convert::int_dtype::<B>(&x.device());
        picks(B::float_topk_with_indices(x.float(), op.dim, op.k, dtype))
    };
}
