//! Kernels that move elements: reshaping, slicing and indexing.

use burn_backend::ops::UnfoldOptions;
use burn_backend::tensor::{IndexingUpdateOp, IntTensor};

use super::prelude::*;

kernels! {
    Reshape => |op, x| B::float_reshape(reshapable::<B>(x, &op.0), convert::shape(&op.0));
    Expand => |op, x| B::float_expand(x, convert::shape(&op.0));
    SwapDims => |op, x| B::float_swap_dims(x, op.0, op.1);
    Permute => |op, x| B::float_permute(x, &op.0);
    Flip => |op, x| B::float_flip(x, &op.0);
    RepeatDim => |op, x| B::float_repeat_dim(x, op.dim, op.times);
    Slice => |op, x| B::float_slice(x, &convert::slices(&op.0));
    SliceAssign => |op, x, values| B::float_slice_assign(x, &convert::slices(&op.0), values);
    Unfold => |op, x| B::float_unfold(x, op.dim, op.size, op.step);
    Unfold4d => |op, x| {
        let Sliding { stride, padding, dilation } = &*op.sliding;
        B::unfold4d(x, op.kernel, UnfoldOptions::new(stride.dims(), padding.dims(), dilation.dims()))
    };

    Gather => |op, x, indices: int| B::float_gather(op.dim, x, indices);
    Select => |op, x, indices: int| B::float_select(x, op.dim, indices);
    Embedding => |_, table, indices: int| B::embedding(table, indices);
    ScatterAdd => |op, x, indices: int, values| B::float_scatter_add(op.dim, x, indices, values);
    SelectAdd => |op, x, indices: int, values| B::float_select_add(x, op.dim, indices, values);
    GatherNd => |_, x, indices: int| B::float_gather_nd(indexable::<B>(x), index_tuples::<B>(indices));
    ScatterNd => |op, x, indices: int, values| {
        let update = match op.0 {
            Update::Assign => IndexingUpdateOp::Assign,
            Update::Add => IndexingUpdateOp::Add,
            Update::Mul => IndexingUpdateOp::Mul,
            Update::Min => IndexingUpdateOp::Min,
            Update::Max => IndexingUpdateOp::Max,
        };
        // CubeCL misreads the values unless the tuples form a plain list.
        let (data, index) = (x.shape(), indices.shape());
        let [tuples @ .., len] = &index[..] else { unreachable!("indices have an axis") };
        let count: usize = tuples.iter().product();
        let listed = [count].into_iter().chain(data[*len..].iter().copied()).into();
        let (indices, values) = (B::int_reshape(indices, [count, *len].into()), B::float_reshape(values, listed));
        B::float_scatter_nd(indexable::<B>(x), indices, values, update)
    };
}

impl<B: Backend> Runs<Cat> for Eager<B> {
    fn run(op: &Cat, parts: Vec<Val<Self>>) -> [Val<Self>; 1] {
        [Value::float(B::float_cat(parts.into_iter().map(Unwrap::float).collect(), op.dim))]
    }
}

/// Burn has no call for this, but flex and ndarray copy a view when they reshape it, and leave other tensors alone.
pub(super) fn contiguous<B: Backend>(x: FloatTensor<B>) -> FloatTensor<B> {
    let shape = x.shape();
    B::float_reshape(x, shape)
}

/// CubeCL gets the strides wrong when it splits the axes of a view that has an axis of length one. Without that axis
/// it is right, and so it is when axes are only put in front.
fn reshapable<B: Backend>(x: FloatTensor<B>, to: &[usize]) -> FloatTensor<B> {
    if Profile::of::<B>().splits_views || to.len() <= x.rank() {
        return x;
    }
    let from = x.shape();
    if !from.contains(&1) || to.ends_with(&from) || from.num_elements() == 1 {
        return x;
    }
    B::float_reshape(x, from.iter().copied().filter(|&len| len != 1).into())
}

fn indexable<B: Backend>(x: FloatTensor<B>) -> FloatTensor<B> {
    if Profile::of::<B>().indexes_views { x } else { contiguous::<B>(x) }
}

fn index_tuples<B: Backend>(indices: IntTensor<B>) -> IntTensor<B> {
    let shape = indices.shape();
    if Profile::of::<B>().indexes_views { indices } else { B::int_reshape(indices, shape) }
}
