//! Cures for backends that misread a view, or write through one. They serve floats, integers and masks alike.

use burn_backend::tensor::{BoolTensor, IntTensor};
use burn_backend::{Shape, Slice};

use super::prelude::*;
use super::profile::Aliasing;

/// The calls that the cures need, for one kind of tensor.
pub trait Kind<B: Backend> {
    type Tensor: TensorMetadata + Clone + 'static;

    fn device(x: &Self::Tensor) -> B::Device;
    fn reshape(x: Self::Tensor, shape: Shape) -> Self::Tensor;
    fn permute(x: Self::Tensor, axes: &[usize]) -> Self::Tensor;
    fn unfold(x: Self::Tensor, dim: usize, size: usize, step: usize) -> Self::Tensor;
    fn repeat_dim(x: Self::Tensor, dim: usize, times: usize) -> Self::Tensor;
    fn slice_assign(x: Self::Tensor, slices: &[Slice], values: Self::Tensor) -> Self::Tensor;
    fn cat(parts: Vec<Self::Tensor>, dim: usize) -> Self::Tensor;
    fn empty_like(x: &Self::Tensor, shape: Shape) -> Self::Tensor;
}

macro_rules! kinds {
    ($(
        $kind:ident $tensor:ident:
        $device:ident $reshape:ident $permute:ident $unfold:ident $repeat_dim:ident $slice_assign:ident
        $cat:ident $empty:ident;
    )+) => {$(
        pub struct $kind;

        impl<B: Backend> Kind<B> for $kind {
            type Tensor = $tensor<B>;

            fn device(x: &$tensor<B>) -> B::Device {
                B::$device(x)
            }

            #[inline]
            fn reshape(x: $tensor<B>, shape: Shape) -> $tensor<B> {
                B::$reshape(x, shape)
            }

            fn permute(x: $tensor<B>, axes: &[usize]) -> $tensor<B> {
                B::$permute(x, axes)
            }

            fn unfold(x: $tensor<B>, dim: usize, size: usize, step: usize) -> $tensor<B> {
                B::$unfold(x, dim, size, step)
            }

            fn repeat_dim(x: $tensor<B>, dim: usize, times: usize) -> $tensor<B> {
                B::$repeat_dim(x, dim, times)
            }

            #[inline]
            fn slice_assign(x: $tensor<B>, slices: &[Slice], values: $tensor<B>) -> $tensor<B> {
                B::$slice_assign(x, slices, values)
            }

            #[inline]
            fn cat(parts: Vec<$tensor<B>>, dim: usize) -> $tensor<B> {
                B::$cat(parts, dim)
            }

            fn empty_like(x: &$tensor<B>, shape: Shape) -> $tensor<B> {
                B::$empty(shape, &B::$device(x), x.dtype().into())
            }
        }
    )+};
}

kinds! {
    Floats FloatTensor:
        float_device float_reshape float_permute float_unfold float_repeat_dim float_slice_assign float_cat float_empty;
    Ints IntTensor:
        int_device int_reshape int_permute int_unfold int_repeat_dim int_slice_assign int_cat int_empty;
    Masks BoolTensor:
        bool_device bool_reshape bool_permute bool_unfold bool_repeat_dim bool_slice_assign bool_cat bool_empty;
}

/// `x` in row-major order. Burn has no call for this, but a view in another order has to be copied to become a vector.
pub fn dense<B: Backend, K: Kind<B>>(x: K::Tensor) -> K::Tensor {
    if super::flex::is_dense(&x) || x.shape().contains(&0) {
        return x;
    }
    let shape = x.shape();
    let x = if shape.len() == 1 { K::reshape(x, [1, shape[0]].into()) } else { x };
    K::reshape(K::reshape(x, [shape.num_elements()].into()), shape)
}

/// `x` for one of the kernels that CubeCL has written as if it had no strides.
#[inline]
pub fn unstrided<B: Backend, K: Kind<B>>(x: K::Tensor) -> K::Tensor {
    dense_unless::<B, K>(Profile::of::<B>().minds_strides, x)
}

/// `x`, made [`dense`] unless the backend is `trusted` with it as it is.
#[inline]
pub fn dense_unless<B: Backend, K: Kind<B>>(trusted: bool, x: K::Tensor) -> K::Tensor {
    if trusted { x } else { dense::<B, K>(x) }
}

/// `x` for code that is not ours, and so applies no cure.
pub fn for_users<B: Backend>(x: FloatTensor<B>) -> FloatTensor<B> {
    dense_unless::<B, Floats>(Profile::of::<B>().reads_views(), x)
}

/// CubeCL gets the strides wrong when it splits the axes of a view that has an axis of length one. Without that axis
/// it is right, and so it is when axes are only put in front.
#[inline]
pub fn reshape<B: Backend, K: Kind<B>>(mut x: K::Tensor, to: Shape) -> K::Tensor {
    if !Profile::of::<B>().splits_views && to.len() > x.rank() {
        let from = x.shape();
        if from.contains(&1) && !to.ends_with(&from) && from.num_elements() != 1 {
            x = K::reshape(x, from.iter().copied().filter(|&len| len != 1).into());
        }
    }
    K::reshape(x, to)
}

/// Whether views of `x` need no care to keep their base from being written over.
#[inline]
pub fn is_tracked<B: Backend, K: Kind<B>>(x: &K::Tensor) -> bool {
    match Profile::of::<B>().aliasing {
        Aliasing::Tracked => true,
        Aliasing::ByDevice => !B::name(&K::device(x)).contains("libtorch"),
        Aliasing::Unfolded | Aliasing::Copied => false,
    }
}

/// `x` in memory of its own, if the backend might write over memory that it shares.
pub fn unaliased<B: Backend, K: Kind<B>>(x: K::Tensor) -> K::Tensor {
    if is_tracked::<B, K>(&x) || x.shape().contains(&0) { x } else { K::repeat_dim(x, 0, 1) }
}

pub fn permute<B: Backend, K: Kind<B>>(x: K::Tensor, axes: &[usize]) -> K::Tensor {
    if is_tracked::<B, K>(&x) || Profile::of::<B>().aliasing == Aliasing::Copied || x.shape().contains(&0) {
        return unaliased::<B, K>(K::permute(x, axes));
    }
    // One window as long as its axis moves that axis to the end. Those that are in order already can stay.
    let in_order = (1..axes.len()).find(|&place| axes[place] < axes[place - 1]).unwrap_or(axes.len());
    let mut order: Vec<usize> = (0..axes.len()).collect();
    axes[in_order..].iter().fold(x, |x, axis| {
        let dim = order.iter().position(|own| own == axis).expect("each axis is named once");
        order[dim..].rotate_left(1);
        let mut shape = x.shape().to_vec();
        let windows = K::unfold(x, dim, shape[dim], 1);
        shape[dim..].rotate_left(1);
        K::reshape(windows, shape.into())
    })
}

pub fn swap_dims<B: Backend, K: Kind<B>>(x: K::Tensor, a: usize, b: usize) -> K::Tensor {
    let axes = super::strided::swapped(x.rank(), &SwapDims(a, b));
    permute::<B, K>(x, &axes)
}

pub fn transpose<B: Backend, K: Kind<B>>(x: K::Tensor) -> K::Tensor {
    let last = x.rank() - 1;
    swap_dims::<B, K>(x, last - 1, last)
}

pub fn unfold<B: Backend, K: Kind<B>>(x: K::Tensor, dim: usize, size: usize, step: usize) -> K::Tensor {
    let windows = K::unfold(x, dim, size, step);
    if step < size { unstrided::<B, K>(unaliased::<B, K>(windows)) } else { windows }
}

/// If a slice has steps, LibTorch takes only values that it can view as a vector, and at least one.
pub fn slice_assign<B: Backend, K: Kind<B>>(x: K::Tensor, slices: &[Slice], values: K::Tensor) -> K::Tensor {
    if values.shape().contains(&0) {
        return x;
    }
    K::slice_assign(x, slices, dense_unless::<B, K>(is_tracked::<B, K>(&values), values))
}
