//! Kernels that move elements: reshaping, slicing and indexing.

use backburn_core::meta::Shape;
use burn_backend::ops::UnfoldOptions;
use burn_backend::tensor::IntTensor;
use burn_backend::{DType, IntDType};

use super::prelude::*;
use super::spread::Compact;
use super::strided;

kernels! {
    Expand => |op, x| B::float_expand(x, convert::shape(&op.0));
    Unfold => |op, x| views::unfold::<B, Floats>(x, op.dim, op.size, op.step);
    SliceAssign => |op, x, values| {
        let mut x = x;
        match super::flex::assign_in_place(&mut x, &op.0, &values) {
            true => x,
            false => views::slice_assign::<B, Floats>(x, &convert::slices(&op.0), values),
        }
    };
}

kernels! {
    nonempty:
    Flip => |op, x| B::float_flip(x, &op.0);
    RepeatDim => |op, x| B::float_repeat_dim(x, op.dim, op.times);
    Unfold4d => |op, x| {
        let Sliding { stride, padding, dilation } = &*op.sliding;
        let takes_views = padding.dims() == [0; 2] && dilation.dims() == [1; 2] && views::is_tracked::<B, Floats>(&x);
        match takes_views || super::profile::is_ours::<B>() {
            true => B::unfold4d(x, op.kernel, UnfoldOptions::new(stride.dims(), padding.dims(), dilation.dims())),
            false => op.formula(Value::<B>::float(x)).float(),
        }
    };

    Gather => |op, x, indices: int| B::float_gather(op.dim, x, indices);
    Select => |op, x, indices: int| B::float_select(x, op.dim, views::unstrided::<B, Ints>(indices));
    Embedding => |_, table, indices: int| B::embedding(table, views::unstrided::<B, Ints>(indices));
    GatherNd => |_, x, indices: int| B::float_gather_nd(indexable::<B, Floats>(x), tuples::<B>(indices));
}

impl<B: Backend> Runs<Reshape> for Eager<B> {
    fn run(Reshape(target): &Reshape, [x]: [Val<Self>; 1]) -> [Val<Self>; 1] {
        let reshape = |x, to: &Shape| views::reshape::<B, Floats>(x, convert::shape(to));
        let regrouped = if let Value::Spread(compact) = &x.0 { compact.regrouped(target) } else { None };
        [match regrouped {
            Some(small) => Compact::<B> { values: reshape(x.sample(), &small), shape: target.clone() }.into_value(),
            None => Value::float(reshape(x.float(), target)),
        }]
    }
}

impl<B: Backend> Runs<SwapDims> for Eager<B> {
    fn run(op: &SwapDims, [x]: [Val<Self>; 1]) -> [Val<Self>; 1] {
        let swap = |x| match views::is_tracked::<B, Floats>(&x) {
            true => B::float_swap_dims(x, op.0, op.1),
            false => views::swap_dims::<B, Floats>(x, op.0, op.1),
        };
        [match x.0 {
            Value::Float(x) if strided::is_plain::<B>(&x) => Value::float(swap(x)),
            x => {
                let x = Compact::of(Val(x));
                let axes = strided::swapped(x.shape.len(), op);
                permute(x, &axes, &swap)
            }
        }]
    }
}

impl<B: Backend> Runs<Permute> for Eager<B> {
    fn run(Permute(axes): &Permute, [x]: [Val<Self>; 1]) -> [Val<Self>; 1] {
        [permute(Compact::of(x), axes, &|x| views::permute::<B, Floats>(x, axes))]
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

impl<B: Backend> Runs<Cat> for Eager<B> {
    fn run(op: &Cat, parts: Vec<Val<Self>>) -> [Val<Self>; 1] {
        [Value::float(super::empty::cat::<B, Floats>(parts.into_iter().map(Unwrap::float).collect(), op.dim))]
    }
}

pub fn indexable<B: Backend, K: views::Kind<B>>(x: K::Tensor) -> K::Tensor {
    views::dense_unless::<B, K>(Profile::of::<B>().indexes_views, x)
}

/// The indices of `gather_nd` or `scatter_nd`. LibTorch takes no narrow ones, which Dispatch makes by default.
pub fn tuples<B: Backend>(indices: IntTensor<B>) -> IntTensor<B> {
    let is_too_narrow = !views::is_tracked::<B, Ints>(&indices)
        && indices.dtype() != DType::I64
        && B::supports_dtype(&B::int_device(&indices), DType::I64);
    indexable::<B, Ints>(if is_too_narrow { B::int_cast(indices, IntDType::I64) } else { indices })
}

pub fn int_gather_nd<B: Backend>(x: IntTensor<B>, indices: IntTensor<B>) -> IntTensor<B> {
    B::int_gather_nd(indexable::<B, Ints>(x), tuples::<B>(indices))
}
