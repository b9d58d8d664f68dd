//! Ops on empty tensors. Many kernels refuse those, or read outside their memory, and there is nothing to compute.

use backburn_core::meta::{self, Meta, Metas};
use burn_backend::tensor::BoolTensor;
use burn_backend::{Shape, get_device_settings};

use super::prelude::*;
use super::views::Kind;

/// The results of `op` if an operand is empty, for an op whose results are then empty too, or sums of no terms.
#[inline]
pub fn zeros<B: Backend, const N: usize>(
    op: &(impl Clone + Into<Op>),
    args: &[Val<Eager<B>>],
) -> Option<[Val<Eager<B>>; N]> {
    args.iter().any(is_empty).then(|| results(&op.clone().into(), args)?.try_into().ok())?
}

/// Like [`zeros`], for an element-wise op. Most backends need no help with those, and so no look at the shapes.
#[inline]
pub fn mapped<B: Backend>(op: &(impl Clone + Into<Op>), args: &[Val<Eager<B>>]) -> Option<[Val<Eager<B>>; 1]> {
    if Profile::of::<B>().maps_empty { None } else { zeros(op, args) }
}

/// The shape of an element-wise result, if it is empty and the backend needs help with that.
#[inline]
pub fn broadcast<B: Backend>(shapes: impl FnOnce() -> Vec<Option<Shape>>) -> Option<Shape> {
    if Profile::of::<B>().maps_empty {
        return None;
    }
    let mut shapes = shapes().into_iter().flatten().map(|shape| meta::Shape::from(&shape[..]));
    let first = shapes.next()?;
    let whole = shapes.try_fold(first, |whole, shape| whole.broadcast(&shape).ok())?;
    whole.contains(&0).then(|| convert::shape(&whole))
}

/// An empty mask on the device of `beside`.
pub fn mask<B: Backend, K: Kind<B>>(beside: &K::Tensor, shape: Shape) -> BoolTensor<B> {
    let device = K::device(beside);
    B::bool_empty(shape, &device, get_device_settings::<B>(&device).bool_dtype)
}

pub fn cat<B: Backend, K: Kind<B>>(parts: Vec<K::Tensor>, dim: usize) -> K::Tensor {
    if Profile::of::<B>().maps_empty || !parts.iter().all(|part| part.shape().contains(&0)) {
        return K::cat(parts, dim);
    }
    let mut shape = parts[0].shape().to_vec();
    shape[dim] = parts.iter().map(|part| part.shape()[dim]).sum();
    K::empty_like(&parts[0], shape.into())
}

#[inline]
pub fn is_empty<B: Backend>(value: &Val<Eager<B>>) -> bool {
    <Eager<B> as backburn_core::ops::machine::Values>::with_meta(&value.0, |shape, _| shape.contains(&0))
}

/// `None` if the operands do not fit, for which the backend has its own words. A trace must hold the op itself.
#[cold]
fn results<B: Backend>(op: &Op, args: &[Val<Eager<B>>]) -> Option<Vec<Val<Eager<B>>>> {
    let metas =
        op.infer(&args.iter().map(Val::meta).collect::<Metas>()).ok().filter(|_| !super::profile::is_ours::<B>())?;
    let zeros = |meta: Meta| match meta.dtype.is_float() {
        true => Full { meta, value: 0.0 }.of([args[0].clone()]),
        false => args[0].zeros(meta.shape).to_index(),
    };
    Some(metas.into_iter().map(zeros).collect())
}
