//! Tensors of any kind, alone and in groups.

use alloc::vec::Vec;

use backburn_backend::engine::{Concrete, Eager, Value};
use backburn_core::transform;
use burn_core::backend::{Dispatch, DispatchTensor, TensorMetadata};
use burn_core::tensor::kind::{Basic, Kind};
use burn_core::tensor::{DType, Tensor};

/// A tensor of any kind and rank.
pub(super) type Erased = Concrete<Dispatch>;

type Parts = transform::Parts<Eager<Dispatch>>;

pub(super) fn erase(tensor: DispatchTensor) -> Erased {
    match tensor.dtype() {
        DType::Bool(_) => Value::mask(tensor),
        DType::QFloat(_) => Value::quantized(tensor),
        dtype if dtype.is_float() => Value::float(tensor),
        _ => Value::int(tensor),
    }
}

pub(super) fn primitive(value: Erased) -> DispatchTensor {
    match value.0 {
        Value::Int(tensor) | Value::Mask(tensor) | Value::Quantized(tensor) => *tensor,
        _ => value.float(),
    }
}

/// `None` if the value has another kind or rank.
pub(super) fn restore<const D: usize, K: Basic>(value: Erased) -> Option<Tensor<D, K>> {
    let has_kind = match value.0 {
        Value::Int(_) => matches!(K::KIND, Kind::Int),
        Value::Mask(_) => matches!(K::KIND, Kind::Bool),
        _ => matches!(K::KIND, Kind::Float),
    };
    (has_kind && value.rank() == D).then(|| Tensor::from_dispatch(primitive(value)))
}

pub(super) fn parts(group: &impl Group) -> Parts {
    Parts::of(|parts| group.take_apart(parts))
}

mod sealed {
    pub trait Sealed {}
}

/// A tensor of any kind, or a tuple or `Vec` of such groups.
pub trait Group: sealed::Sealed {
    /// The same group without its [`Shared`] marks, as a traced function sees it.
    type Unmarked;

    #[doc(hidden)]
    fn take_apart(&self, parts: &mut Parts);

    #[doc(hidden)]
    fn put_together(parts: &mut Parts) -> Self::Unmarked;
}

/// Marks a group that `vmap` gives to every sample whole, as it would weights.
#[derive(Clone, Debug)]
pub struct Shared<G>(pub G);

impl<G> sealed::Sealed for Shared<G> {}

impl<G: Group> Group for Shared<G> {
    type Unmarked = G::Unmarked;

    fn take_apart(&self, parts: &mut Parts) {
        parts.push_shared(|parts| self.0.take_apart(parts));
    }

    fn put_together(parts: &mut Parts) -> G::Unmarked {
        G::put_together(parts)
    }
}

impl<const D: usize, K: Basic> sealed::Sealed for Tensor<D, K> {}

impl<const D: usize, K: Basic> Group for Tensor<D, K> {
    type Unmarked = Self;

    fn take_apart(&self, parts: &mut Parts) {
        parts.push(erase(self.clone().into_dispatch()));
    }

    fn put_together(parts: &mut Parts) -> Self {
        parts.pop(restore)
    }
}

impl<G> sealed::Sealed for Vec<G> {}

impl<G: Group> Group for Vec<G> {
    type Unmarked = Vec<G::Unmarked>;

    fn take_apart(&self, parts: &mut Parts) {
        parts.push_all(self, G::take_apart);
    }

    fn put_together(parts: &mut Parts) -> Self::Unmarked {
        parts.pop_all(G::put_together)
    }
}

macro_rules! tuples {
    ($($group:ident $index:tt),+) => {
        impl<$($group),+> sealed::Sealed for ($($group,)+) {}

        impl<$($group: Group),+> Group for ($($group,)+) {
            type Unmarked = ($($group::Unmarked,)+);

            fn take_apart(&self, parts: &mut Parts) {
                $(self.$index.take_apart(parts);)+
            }

            fn put_together(parts: &mut Parts) -> Self::Unmarked {
                ($($group::put_together(parts),)+)
            }
        }
    };
}

each_tuple!(tuples);
