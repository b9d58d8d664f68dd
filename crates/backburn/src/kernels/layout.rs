//! Kernels that move elements: reshaping, slicing and indexing.

use backburn_core::meta::Shape;
use burn_backend::ops::UnfoldOptions;
use burn_backend::tensor::{IndexingUpdateOp, IntTensor};

use super::prelude::*;
use super::spread::Compact;
use super::strided;

kernels! {

    Expand => |op, x| B::float_expand(x, convert::shape(&op.0));

    Flip => |op, x| B::float_flip(x, &op.0);
    RepeatDim => |op, x| B::float_repeat_dim(x, op.dim, op.times);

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

impl<B: Backend> Runs<Reshape> for Eager<B> {
    fn run(Reshape(target): &Reshape, [x]: [Val<Self>; 1]) -> [Val<Self>; 1] {
        let reshape = |x, to: &Shape| B::float_reshape(reshapable::<B>(x, to), convert::shape(to));
        let regrouped = if let Value::Spread(compact) = &x.0 { compact.regrouped(target) } else { None };
        [match regrouped {
            Some(small) => Compact::<B> { values: reshape(x.sample(), &small), shape: target.clone() }.into_value(),
            None => Value::float(reshape(x.float(), target)),
        }]
    }
}

impl<B: Backend> Runs<SwapDims> for Eager<B> {
    fn run(op: &SwapDims, [x]: [Val<Self>; 1]) -> [Val<Self>; 1] {
        [match x.0 {
            Value::Float(x) if strided::is_plain::<B>(&x) => Value::float(B::float_swap_dims(x, op.0, op.1)),
            x => {
                let x = Compact::of(Val(x));
                let axes = strided::swapped(x.shape.len(), op);
                permute(x, &axes, &|x| B::float_swap_dims(x, op.0, op.1))
            }
        }]
    }
}

impl<B: Backend> Runs<Permute> for Eager<B> {
    fn run(Permute(axes): &Permute, [x]: [Val<Self>; 1]) -> [Val<Self>; 1] {
        [permute(Compact::of(x), axes, &|x| B::float_permute(x, axes))]
    }
}

fn permute<B: Backend>(x: Compact<B>, axes: &Shape, view: &dyn Fn(FloatTensor<B>) -> FloatTensor<B>) -> Val<Eager<B>> {
    let copies = strided::moves_rows::<B>(&convert::shape_of(&x.values), axes);
    let values = if copies { strided::move_rows::<B>(x.values, axes) } else { view(x.values) };
    Compact { values, shape: axes.iter().map(|&dim| x.shape[dim]).collect() }.into_value()
}

impl<B: Backend> Runs<Slice> for Eager<B> {
    fn run(op: &Slice, [x]: [Val<Self>; 1]) -> [Val<Self>; 1] {
        [match x.0 {
            Value::Spread(compact) => compact.slice(&op.0),
            x => Value::float(B::float_slice(Val::<Self>(x).float(), &convert::slices(&op.0))),
        }]
    }
}

impl<B: Backend> Runs<SelectAdd> for Eager<B> {
    fn run(&SelectAdd { dim }: &SelectAdd, [x, indices, values]: [Val<Self>; 3]) -> [Val<Self>; 1] {
        let (x, indices, values) = (Compact::of(x), indices.int(), values.float());
        let (rows, lookups) = (x.shape[0], indices.shape().num_elements());
        [Value::float(match x.values.shape()[..] {
            [1, width]
                if Profile::of::<B>().copies_targets && dim == 0 && width == x.shape[1] && rows > 2 * lookups =>
            {
                add_to_equal_rows::<B>(x.values, rows, indices, values)
            }
            _ if x.is_whole() => B::float_select_add(x.values, dim, indices, values),
            _ => B::float_select_add(x.expanded(), dim, indices, values),
        })]
    }
}

/// Adds `values` to a few of `rows` copies of `row`, as for a large embedding, and writes the result only once.
///
/// Each row that is looked up gets the slot of one of its lookups in a small table, and the others share a last slot.
fn add_to_equal_rows<B: Backend>(
    row: FloatTensor<B>,
    rows: usize,
    indices: IntTensor<B>,
    values: FloatTensor<B>,
) -> FloatTensor<B> {
    let (lookups, device, dtype) =
        (indices.shape().num_elements(), B::float_device(&row), convert::int_dtype::<B>(&row));
    let slots = B::int_scatter_nd(
        B::int_full([rows].into(), (lookups as i64).into(), &device, dtype),
        B::int_reshape(indices.clone(), [lookups, 1].into()),
        B::int_arange(0..lookups as i64, &device, dtype),
        IndexingUpdateOp::Assign,
    );
    let table = B::float_repeat_dim(row, 0, lookups + 1);
    B::float_select(B::float_select_add(table, 0, B::int_select(slots.clone(), 0, indices), values), 0, slots)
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
