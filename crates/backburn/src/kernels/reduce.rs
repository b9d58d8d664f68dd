//! Kernels that reduce, scan or order along axes.

use burn_backend::tensor::IntTensor;

use super::layout::contiguous;
use super::prelude::*;

kernels! {
    Sum => |_, x| B::float_sum(summable::<B>(x));
    SumDim => |op, x| reduce_along::<B>(x, op.0, B::float_sum_dim);
    Mean => |_, x| B::float_mean(summable::<B>(x));
    MeanDim => |op, x| reduce_along::<B>(x, op.0, B::float_mean_dim);
    Prod => |_, x| B::float_prod(x);
    ProdDim => |op, x| B::float_prod_dim(x, op.0);
    Max => |_, x| B::float_max(x);
    Min => |_, x| B::float_min(x);
    MaxAbs => |_, x| B::float_max_abs(x);
    MaxAbsDim => |op, x| B::float_max_abs_dim(x, op.0);
    CumSum => |op, x| B::float_cumsum(x, op.0);
    CumProd => |op, x| B::float_cumprod(x, op.0);
    CumMax => |op, x| B::float_cummax(x, op.0);
    CumMin => |op, x| B::float_cummin(x, op.0);
}

/// Flex adds along the last axis with vector code, but not along one that only axes of length one follow.
fn reduce_along<B: Backend>(
    x: FloatTensor<B>,
    dim: usize,
    reduce: fn(FloatTensor<B>, usize) -> FloatTensor<B>,
) -> FloatTensor<B> {
    if Profile::of::<B>().scalar_loops && dim + 1 < x.rank() {
        let shape = convert::shape_of(&x);
        if shape[dim + 1..].iter().all(|&len| len == 1) {
            let (rows, len) = shape.split_counts(dim);
            let reduced = reduce(B::float_reshape(x, [rows, len].into()), 1);
            return B::float_reshape(reduced, convert::shape(&shape.with(dim, 1)));
        }
    }
    reduce(summable::<B>(x), dim)
}

fn summable<B: Backend>(x: FloatTensor<B>) -> FloatTensor<B> {
    if Profile::of::<B>().sums_views { x } else { contiguous::<B>(x) }
}

/// Implements ops that give values and their positions, in the device's integer type.
macro_rules! selections {
    ($($op:ty => |$this:ident, $x:ident, $dtype:ident| $body:expr;)+) => {$(
        impl<B: Backend> Runs<$op> for Eager<B> {
            fn run($this: &$op, [x]: [Val<Self>; 1]) -> [Val<Self>; 2] {
                let $x = x.float();
                let $dtype = convert::int_dtype::<B>(&$x);
                let (values, indices): (FloatTensor<B>, IntTensor<B>) = $body;
                [Value::float(values), Value::int(indices)]
            }
        }
    )+};
}

selections! {
    MaxDim => |op, x, dtype| B::float_max_dim_with_indices(x, op.0, dtype);
    MinDim => |op, x, dtype| B::float_min_dim_with_indices(x, op.0, dtype);
    Sort => |op, x, dtype| B::float_sort_with_indices(x, op.dim, op.descending, dtype);
    // `float_topk` does not say where its values came from.
    TopK => |op, x, dtype| {
        let indices = if Profile::of::<B>().argtopk {
            B::float_argtopk(x.clone(), op.dim, op.k, dtype)
        } else {
            let leading = Span::along(&x.shape().as_slice().into(), op.dim, 0, op.k);
            B::int_slice(B::float_argsort(x.clone(), op.dim, true, dtype), &convert::slices(&leading))
        };
        (B::float_gather(op.dim, x, indices.clone()), indices)
    };
}
