//! Groups of float tensors of any ranks.

use alloc::vec::Vec;

use burn_core::backend::{DispatchTensor, TensorMetadata};
use burn_core::tensor::Tensor;

/// A tensor, or a tuple, array or `Vec` of such groups, or a module's [`Parameters`](crate::Parameters).
pub trait Tensors: Sized {
    /// Appends the primitive of each tensor to `all`, in a fixed order.
    fn flatten_into(&self, all: &mut Vec<DispatchTensor>);

    /// A group of the same structure, which takes its primitives from `all` in that order.
    fn rebuilt_from(&self, all: &mut dyn Iterator<Item = DispatchTensor>) -> Self;

    /// Appends a pair for each further tensor that stands for one of the group's: that one, and the other.
    #[doc(hidden)]
    fn ties_into(&self, _pairs: &mut Ties) {}
}

pub(crate) type Ties = Vec<(DispatchTensor, DispatchTensor)>;

pub(crate) fn flatten(group: &impl Tensors) -> Vec<DispatchTensor> {
    let mut all = Vec::new();
    group.flatten_into(&mut all);
    all
}

#[track_caller]
pub(crate) fn tensor<const D: usize>(primitive: DispatchTensor) -> Tensor<D> {
    assert!(primitive.rank() == D, "a tensor of shape {:?} was asked for with rank {D}", primitive.shape().as_slice());
    Tensor::from_dispatch(primitive)
}

impl<const D: usize> Tensors for Tensor<D> {
    fn flatten_into(&self, all: &mut Vec<DispatchTensor>) {
        all.push(self.clone().into_dispatch());
    }

    fn rebuilt_from(&self, all: &mut dyn Iterator<Item = DispatchTensor>) -> Self {
        tensor(all.next().expect("one primitive for each tensor"))
    }
}

impl<T: Tensors> Tensors for Vec<T> {
    fn flatten_into(&self, all: &mut Vec<DispatchTensor>) {
        self.iter().for_each(|group| group.flatten_into(all));
    }

    fn rebuilt_from(&self, all: &mut dyn Iterator<Item = DispatchTensor>) -> Self {
        self.iter().map(|group| group.rebuilt_from(all)).collect()
    }

    fn ties_into(&self, pairs: &mut Ties) {
        self.iter().for_each(|group| group.ties_into(pairs));
    }
}

impl<T: Tensors, const N: usize> Tensors for [T; N] {
    fn flatten_into(&self, all: &mut Vec<DispatchTensor>) {
        self.iter().for_each(|group| group.flatten_into(all));
    }

    fn rebuilt_from(&self, all: &mut dyn Iterator<Item = DispatchTensor>) -> Self {
        self.each_ref().map(|group| group.rebuilt_from(all))
    }

    fn ties_into(&self, pairs: &mut Ties) {
        self.iter().for_each(|group| group.ties_into(pairs));
    }
}

macro_rules! tuples {
    ($($group:ident $index:tt),+) => {
        impl<$($group: Tensors),+> Tensors for ($($group,)+) {
            fn flatten_into(&self, all: &mut Vec<DispatchTensor>) {
                $(self.$index.flatten_into(all);)+
            }

            fn rebuilt_from(&self, all: &mut dyn Iterator<Item = DispatchTensor>) -> Self {
                ($(self.$index.rebuilt_from(all),)+)
            }

            fn ties_into(&self, pairs: &mut Ties) {
                $(self.$index.ties_into(pairs);)+
            }
        }
    };
}

each_tuple!(tuples);
