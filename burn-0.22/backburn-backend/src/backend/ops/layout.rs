//! The ops that move elements: reshaping, slicing and indexing.

use super::prelude::*;

const ADD: IndexingUpdateOp = IndexingUpdateOp::Add;

macro_rules! layout_methods {
    (FloatTensorOps) => {
        methods! {
            fn float_reshape(x: Float, shape: Shape) => Reshape(shape.as_slice().into()).of([x]);
            fn float_expand(x: Float, shape: Shape) => Expand(shape.as_slice().into()).of([x]);
            fn float_transpose(x: Float) => x.transposed();
            fn float_swap_dims(x: Float, a: usize, b: usize) => SwapDims(a, b).of([x]);
            fn float_permute(x: Float, axes: Axes) => Permute(axes.into()).of([x]);
            fn float_flip(x: Float, axes: Axes) => Flip(axes.into()).of([x]);
            fn float_repeat_dim(x: Float, dim: usize, times: usize) => RepeatDim { dim, times }.of([x]);
            fn float_unfold(x: Float, dim: usize, size: usize, step: usize) => Unfold { dim, size, step }.of([x]);
            fn float_slice(x: Float, slices: Slices) => Slice(convert::spans(slices, &x.shape())).of([x]);
            fn float_slice_assign(x: Float, slices: Slices, values: Float) =>
                SliceAssign(convert::spans(slices, &x.shape())).of([x, values]);
            fn float_cat(parts: Floats, dim: usize) => Cat { dim }.of(parts);
            fn float_gather(dim: usize, x: Float, indices: Int) => x.gather(dim, indices);
            fn float_select(x: Float, dim: usize, indices: Int) => x.select(dim, indices);
            fn float_pad(x: Float, padding: {&[(usize, usize)]}, mode: PadMode) => {
                validate_padding(&convert::shape(&x.shape()), padding, mode);
                formulas::pad(x, padding, convert::border(mode))
            };
            fn float_gather_nd(x: Float, indices: Int) => GatherNd.of([x, indices]);
            fn float_scatter_nd(x: Float, indices: Int, values: Float, update: IndexingUpdateOp) =>
                ScatterNd(convert::our_update(update)).of([x, indices, values]);
        }
    };
    (IntTensorOps) => {
        methods! {
            fn int_reshape(x: Int, shape: Shape) -> Int => Reshape(shape.as_slice().into()).of([x]);
            fn int_expand(x: Int, shape: Shape) -> Int => Expand(shape.as_slice().into()).of([x]);
            fn int_transpose(x: Int) -> Int => x.transposed();
            fn int_swap_dims(x: Int, a: usize, b: usize) -> Int => SwapDims(a, b).of([x]);
            fn int_permute(x: Int, axes: Axes) -> Int => Permute(axes.into()).of([x]);
            fn int_flip(x: Int, axes: Axes) -> Int => Flip(axes.into()).of([x]);
            fn int_repeat_dim(x: Int, dim: usize, times: usize) -> Int => RepeatDim { dim, times }.of([x]);
            fn int_unfold(x: Int, dim: usize, size: usize, step: usize) -> Int => Unfold { dim, size, step }.of([x]);
            fn int_slice(x: Int, slices: Slices) -> Int => Slice(convert::spans(slices, &x.shape())).of([x]);
            fn int_slice_assign(x: Int, slices: Slices, values: Int) -> Int =>
                SliceAssign(convert::spans(slices, &x.shape())).of([x, values]);
            fn int_cat(parts: Ints, dim: usize) -> Int => Cat { dim }.of(parts);
            fn int_gather(dim: usize, x: Int, indices: Int) -> Int => x.gather(dim, indices);
            fn int_select(x: Int, dim: usize, indices: Int) -> Int => x.select(dim, indices);
            fn int_gather_nd(x: Int, indices: Int) -> Int => GatherNd.of([x, indices]);
            fn int_scatter_nd(x: Int, indices: Int, values: Int, update: IndexingUpdateOp) -> Int =>
                ScatterNd(convert::our_update(update)).of([x, indices, values]);
        }
    };
    (BoolTensorOps) => {
        methods! {
            fn bool_reshape(x: Mask, shape: Shape) -> Mask => Reshape(shape.as_slice().into()).of([x]);
            fn bool_expand(x: Mask, shape: Shape) -> Mask => Expand(shape.as_slice().into()).of([x]);
            fn bool_transpose(x: Mask) -> Mask => x.transposed();
            fn bool_swap_dims(x: Mask, a: usize, b: usize) -> Mask => SwapDims(a, b).of([x]);
            fn bool_permute(x: Mask, axes: Axes) -> Mask => Permute(axes.into()).of([x]);
            fn bool_flip(x: Mask, axes: Axes) -> Mask => Flip(axes.into()).of([x]);
            fn bool_repeat_dim(x: Mask, dim: usize, times: usize) -> Mask => RepeatDim { dim, times }.of([x]);
            fn bool_unfold(x: Mask, dim: usize, size: usize, step: usize) -> Mask => Unfold { dim, size, step }.of([x]);
            fn bool_slice(x: Mask, slices: Slices) -> Mask => Slice(convert::spans(slices, &x.shape())).of([x]);
            fn bool_slice_assign(x: Mask, slices: Slices, values: Mask) -> Mask =>
                SliceAssign(convert::spans(slices, &x.shape())).of([x, values]);
            fn bool_cat(parts: Masks, dim: usize) -> Mask => Cat { dim }.of(parts);
            fn bool_gather(dim: usize, x: Mask, indices: Int) -> Mask => x.gather(dim, indices);
            fn bool_select(x: Mask, dim: usize, indices: Int) -> Mask => x.select(dim, indices);
            fn bool_scatter_or(dim: usize, x: Mask, indices: Int, values: Mask) -> Mask =>
                x.scatter_add(dim, indices, values);
            fn bool_select_or(x: Mask, dim: usize, indices: Int, values: Mask) -> Mask =>
                SelectAdd { dim }.of([x, indices, values]);
        }
    };
    ($other:ident) => {};
}

kernels! {
    by_kind:
    Reshape => |op, x| [float: float_reshape, int: int_reshape, mask: bool_reshape](x, convert::shape(&op.0));
    Expand => |op, x| [float: float_expand, int: int_expand, mask: bool_expand](x, convert::shape(&op.0));
    Spread => |op, x| [float: float_expand](x, convert::shape(&op.0));
    SwapDims => |op, x| [float: float_swap_dims, int: int_swap_dims, mask: bool_swap_dims](x, op.0, op.1);
    Permute => |op, x| [float: float_permute, int: int_permute, mask: bool_permute](x, &op.0);
    Flip => |op, x| [float: float_flip, int: int_flip, mask: bool_flip](x, &op.0);
    RepeatDim => |op, x| [float: float_repeat_dim, int: int_repeat_dim, mask: bool_repeat_dim](x, op.dim, op.times);
    Unfold => |op, x| [float: float_unfold, int: int_unfold, mask: bool_unfold](x, op.dim, op.size, op.step);
    Slice => |op, x| [float: float_slice, int: int_slice, mask: bool_slice](x, &convert::slices(&op.0));
    SliceAssign => |op, x, values|
        [float: float_slice_assign, int: int_slice_assign, mask: bool_slice_assign](x, &convert::slices(&op.0), values);
    Gather => |op, x, indices: int| [float: float_gather, int: int_gather, mask: bool_gather](op.dim, x, indices);
    Select => |op, x, indices: int| [float: float_select, int: int_select, mask: bool_select](x, op.dim, indices);
    GatherNd => |_, x, indices: int| [float: float_gather_nd, int: int_gather_nd](x, indices);
    ScatterNd => |op, x, indices: int, values|
        [float: float_scatter_nd, int: int_scatter_nd](x, indices, values, convert::update(op.0));
}

kernels! {
    values:
    ScatterAdd => |&ScatterAdd { dim }, [x, indices, values]| [match (&x.0, indices.int()) {
        (Value::Int(_), at) => Value::int(B::int_scatter(dim, x.int(), at, values.int(), ADD)),
        (Value::Mask(_), at) => Value::mask(B::bool_scatter_or(dim, x.mask(), at, values.mask())),
        (_, at) => Value::float(B::float_scatter(dim, x.float(), at, values.float(), ADD)),
    }];
    SelectAdd => |&SelectAdd { dim }, [x, indices, values]| [match (&x.0, indices.int()) {
        (Value::Int(_), at) => Value::int(B::int_select_assign(x.int(), dim, at, values.int(), ADD)),
        (Value::Mask(_), at) => Value::mask(B::bool_select_or(x.mask(), dim, at, values.mask())),
        (_, at) => Value::float(B::float_select_assign(x.float(), dim, at, values.float(), ADD)),
    }];
    Cat => |op, parts| [match parts[0].0 {
        Value::Int(_) => Value::int(B::int_cat(parts.into_iter().map(Val::int).collect(), op.dim)),
        Value::Mask(_) => Value::mask(B::bool_cat(parts.into_iter().map(Val::mask).collect(), op.dim)),
        _ => Value::float(B::float_cat(parts.into_iter().map(Val::float).collect(), op.dim)),
    }];
}
