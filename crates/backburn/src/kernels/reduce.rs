//! Kernels that reduce, scan or order along axes.

use burn_backend::tensor::IntTensor;

use super::elementwise::mappable;
use super::prelude::*;

kernels! {
    nonempty:
    Sum => |_, x| B::float_sum(reducible::<B>(x));
    SumDim => |op, x| reduce_along::<B>(x, op.0, B::float_sum_dim);
    MaxAbsDim => |op, x| B::float_max_abs_dim(mappable::<B>(x), op.0);
    CumSum => |op, x| B::float_cumsum(x, op.0);
    CumProd => |op, x| B::float_cumprod(x, op.0);
    CumMax => |op, x| B::float_cummax(x, op.0);
    CumMin => |op, x| B::float_cummin(x, op.0);
}

kernels! {
    Mean => |_, x| B::float_mean(reducible::<B>(x));
    MeanDim => |op, x| reduce_along::<B>(x, op.0, B::float_mean_dim);
    Prod => |_, x| B::float_prod(reducible::<B>(x));
    ProdDim => |op, x| B::float_prod_dim(reducible::<B>(x), op.0);
    Max => |_, x| B::float_max(reducible::<B>(x));
    Min => |_, x| B::float_min(reducible::<B>(x));
    MaxAbs => |_, x| B::float_max_abs(reducible::<B>(mappable::<B>(x)));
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
    reduce(reducible::<B>(x), dim)
}

fn reducible<B: Backend>(x: FloatTensor<B>) -> FloatTensor<B> {
    views::dense_unless::<B, Floats>(Profile::of::<B>().reduces_views, x)
}

/// Implements ops that give values and their positions, in the device's integer type.
macro_rules! selections {
    ($($op:ty => |$this:ident, $x:ident, $dtype:ident| $body:expr;)+) => {$(
        impl<B: Backend> Runs<$op> for Eager<B> {
            fn run($this: &$op, args: [Val<Self>; 1]) -> [Val<Self>; 2] {
                if let Some(zeros) = super::empty::zeros($this, &args) {
                    return zeros;
                }
                let [$x] = args.map(Unwrap::float);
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
            B::float_argtopk(views::unstrided::<B, Floats>(x.clone()), op.dim, op.k, dtype)
        } else {
            let leading = Span::along(&x.shape().as_slice().into(), op.dim, 0, op.k);
            B::int_slice(B::float_argsort(x.clone(), op.dim, true, dtype), &convert::slices(&leading))
        };
        (B::float_gather(op.dim, x, indices.clone()), indices)
    };
}

pub fn int_topk<B: Backend>(x: IntTensor<B>, dim: usize, k: usize) -> IntTensor<B> {
    B::int_topk(views::unstrided::<B, Ints>(x), dim, k)
}

/// Few backends have a kernel for this.
pub fn int_argtopk<B: Backend>(x: IntTensor<B>, dim: usize, k: usize) -> IntTensor<B> {
    let leading = Span::along(&x.shape().as_slice().into(), dim, 0, k);
    B::int_slice(B::int_argsort(x, dim, true), &convert::slices(&leading))
}
