//! Groups of float tensors of any ranks.

use alloc::vec::Vec;

use backburn_core::transform::{self, List};
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, TensorMetadata, TensorPrimitive};
use burn_tensor::Tensor;

use crate::differentiable::Machine;
use crate::{AutodiffTensor, Differentiable};

/// A tensor, or a tuple, array or `Vec` of such groups, or a module's [`Parameters`](crate::Parameters).
pub trait Tensors: Sized {
    /// The backend of the tensors.
    type Backend: Backend;

    /// Appends the primitive of each tensor to `all`, in a fixed order.
    fn flatten_into(&self, all: &mut Vec<FloatTensor<Self::Backend>>);

    /// A group of the same structure, which takes its primitives from `all` in that order.
    fn rebuilt_from(&self, all: &mut dyn Iterator<Item = FloatTensor<Self::Backend>>) -> Self;

    /// Appends a pair for each further tensor that stands for one of the group's: that one, and the other.
    #[doc(hidden)]
    fn ties_into(&self, _pairs: &mut Ties<Self::Backend>) {}
}

pub(crate) type Ties<B> = Vec<(FloatTensor<B>, FloatTensor<B>)>;

pub(crate) fn tracked_ties<A: Differentiable>(group: &impl Tensors<Backend = A>) -> transform::Ties<Machine<A>> {
    let mut pairs = Vec::new();
    group.ties_into(&mut pairs);
    pairs.into_iter().map(|(first, other)| (first.into_tracked(), other.into_tracked())).collect()
}

pub(crate) fn flatten<T: Tensors>(group: &T) -> Vec<FloatTensor<T::Backend>> {
    let mut all = Vec::new();
    group.flatten_into(&mut all);
    all
}

pub(crate) fn rebuild<T: Tensors>(like: &T, all: impl IntoIterator<Item = FloatTensor<T::Backend>>) -> T {
    like.rebuilt_from(&mut all.into_iter())
}

/// The tensors of a group as the core takes them.
pub(crate) fn tracked_list<A: Differentiable>(group: &impl Tensors<Backend = A>) -> List<Machine<A>> {
    flatten(group).into_iter().map(AutodiffTensor::into_tracked).collect()
}

/// A group like `like`, of the tensors that the core gave.
pub(crate) fn with_list<A: Differentiable, T: Tensors<Backend = A>>(like: &T, list: List<Machine<A>>) -> T {
    rebuild(like, list.into_iter().map(AutodiffTensor::from_tracked))
}

/// Like [`with_list`], for derivatives. The user may take those to the inner backend, which has no cures.
pub(crate) fn with_derivatives<A: Differentiable, T: Tensors<Backend = A>>(like: &T, list: List<Machine<A>>) -> T {
    rebuild(like, list.into_iter().map(AutodiffTensor::for_users))
}

pub(crate) fn primitive<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> FloatTensor<B> {
    tensor.into_primitive().tensor()
}

#[track_caller]
pub(crate) fn tensor<B: Backend, const D: usize>(primitive: FloatTensor<B>) -> Tensor<B, D> {
    assert!(primitive.rank() == D, "a tensor of shape {:?} was asked for with rank {D}", primitive.shape().as_slice());
    Tensor::from_primitive(TensorPrimitive::Float(primitive))
}

impl<B: Backend, const D: usize> Tensors for Tensor<B, D> {
    type Backend = B;

    fn flatten_into(&self, all: &mut Vec<FloatTensor<B>>) {
        all.push(primitive(self.clone()));
    }

    fn rebuilt_from(&self, all: &mut dyn Iterator<Item = FloatTensor<B>>) -> Self {
        tensor(all.next().expect("one primitive for each tensor"))
    }
}

impl<T: Tensors> Tensors for Vec<T> {
    type Backend = T::Backend;

    fn flatten_into(&self, all: &mut Vec<FloatTensor<T::Backend>>) {
        self.iter().for_each(|group| group.flatten_into(all));
    }

    fn rebuilt_from(&self, all: &mut dyn Iterator<Item = FloatTensor<T::Backend>>) -> Self {
        self.iter().map(|group| group.rebuilt_from(all)).collect()
    }

    fn ties_into(&self, pairs: &mut Ties<T::Backend>) {
        self.iter().for_each(|group| group.ties_into(pairs));
    }
}

impl<T: Tensors, const N: usize> Tensors for [T; N] {
    type Backend = T::Backend;

    fn flatten_into(&self, all: &mut Vec<FloatTensor<T::Backend>>) {
        self.iter().for_each(|group| group.flatten_into(all));
    }

    fn rebuilt_from(&self, all: &mut dyn Iterator<Item = FloatTensor<T::Backend>>) -> Self {
        self.each_ref().map(|group| group.rebuilt_from(all))
    }

    fn ties_into(&self, pairs: &mut Ties<T::Backend>) {
        self.iter().for_each(|group| group.ties_into(pairs));
    }
}

macro_rules! tuples {
    ($(($($index:tt $group:ident),*))+) => {$(
        impl<First: Tensors, $($group: Tensors<Backend = First::Backend>),*> Tensors for (First, $($group),*) {
            type Backend = First::Backend;

            fn flatten_into(&self, all: &mut Vec<FloatTensor<Self::Backend>>) {
                self.0.flatten_into(all);
                $(self.$index.flatten_into(all);)*
            }

            fn rebuilt_from(&self, all: &mut dyn Iterator<Item = FloatTensor<Self::Backend>>) -> Self {
                (self.0.rebuilt_from(all), $(self.$index.rebuilt_from(all)),*)
            }

            fn ties_into(&self, pairs: &mut Ties<Self::Backend>) {
                self.0.ties_into(pairs);
                $(self.$index.ties_into(pairs);)*
            }
        }
    )+};
}

tuples!(() (1 T1) (1 T1, 2 T2) (1 T1, 2 T2, 3 T3) (1 T1, 2 T2, 3 T3, 4 T4) (1 T1, 2 T2, 3 T3, 4 T4, 5 T5));
