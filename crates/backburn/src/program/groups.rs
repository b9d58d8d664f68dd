//! Tensors of any kind, alone and in groups, which can be made again on another backend.

use alloc::vec::Vec;

use backburn_core::transform;
use burn_backend::{Backend, DType, DeviceSettings, TensorPrimitive};
use burn_tensor::{BasicOps, Bool, Float, Int, Tensor};

use crate::runtime::{Concrete, Eager, Value};

mod sealed {
    pub trait Sealed {}
}

/// Burn's `Float`, `Int` or `Bool`.
pub trait Kind<B: Backend>: BasicOps<B> + sealed::Sealed {
    #[doc(hidden)]
    fn usual_dtype(settings: DeviceSettings) -> DType;

    #[doc(hidden)]
    fn erase(primitive: Self::Primitive) -> Concrete<B>;

    #[doc(hidden)]
    fn restore(value: Concrete<B>) -> Option<Self::Primitive>;
}

impl<B: Backend> Kind<B> for Float {
    fn usual_dtype(settings: DeviceSettings) -> DType {
        settings.float_dtype.into()
    }

    fn erase(primitive: TensorPrimitive<B>) -> Concrete<B> {
        match primitive {
            TensorPrimitive::Float(float) => Value::float(float),
            TensorPrimitive::QFloat(quantized) => Value::quantized(quantized),
        }
    }

    fn restore(value: Concrete<B>) -> Option<TensorPrimitive<B>> {
        match value.0 {
            Value::Int(_) | Value::Mask(_) => None,
            Value::Quantized(quantized) => Some(TensorPrimitive::QFloat(*quantized)),
            _ => Some(TensorPrimitive::Float(value.for_users())),
        }
    }
}

impl<B: Backend> Kind<B> for Int {
    fn usual_dtype(settings: DeviceSettings) -> DType {
        settings.int_dtype.into()
    }

    fn erase(primitive: B::IntTensorPrimitive) -> Concrete<B> {
        Value::int(primitive)
    }

    fn restore(value: Concrete<B>) -> Option<B::IntTensorPrimitive> {
        matches!(value.0, Value::Int(_)).then(|| value.int())
    }
}

impl<B: Backend> Kind<B> for Bool {
    fn usual_dtype(settings: DeviceSettings) -> DType {
        settings.bool_dtype.into()
    }

    fn erase(primitive: B::BoolTensorPrimitive) -> Concrete<B> {
        Value::mask(primitive)
    }

    fn restore(value: Concrete<B>) -> Option<B::BoolTensorPrimitive> {
        matches!(value.0, Value::Mask(_)).then(|| value.mask())
    }
}

pub(super) fn erase<B: Backend, const D: usize, K: Kind<B>>(tensor: Tensor<B, D, K>) -> Concrete<B> {
    K::erase(tensor.into_primitive())
}

/// `None` if the value has another kind or rank.
pub(super) fn restore<B: Backend, const D: usize, K: Kind<B>>(value: Concrete<B>) -> Option<Tensor<B, D, K>> {
    K::restore(Some(value).filter(|value| value.rank() == D)?).map(Tensor::from_primitive)
}

/// A tensor of any kind, or a tuple or `Vec` of such groups.
pub trait Group: sealed::Sealed {
    /// The backend of the tensors.
    type Backend: Backend;

    /// The same group on the backend `T`.
    type On<T: Backend>;

    #[doc(hidden)]
    fn take_apart(&self, parts: &mut Parts<Self::Backend>);

    #[doc(hidden)]
    fn put_together<T: Backend>(parts: &mut Parts<T>) -> Self::On<T>;
}

type Parts<B> = transform::Parts<Eager<B>>;

pub(super) fn parts<G: Group>(group: &G) -> Parts<G::Backend> {
    Parts::of(|parts| group.take_apart(parts))
}

/// Marks a group that `vmap` gives to every sample whole, as it would weights.
#[derive(Clone, Debug)]
pub struct Shared<G>(pub G);

impl<G> sealed::Sealed for Shared<G> {}

impl<G: Group> Group for Shared<G> {
    type Backend = G::Backend;
    type On<T: Backend> = G::On<T>;

    fn take_apart(&self, parts: &mut Parts<G::Backend>) {
        parts.push_shared(|parts| self.0.take_apart(parts));
    }

    fn put_together<T: Backend>(parts: &mut Parts<T>) -> G::On<T> {
        G::put_together(parts)
    }
}

macro_rules! tensors {
    ($($kind:ident)+) => {$(
        impl sealed::Sealed for $kind {}

        impl<B: Backend, const D: usize> sealed::Sealed for Tensor<B, D, $kind> {}

        impl<B: Backend, const D: usize> Group for Tensor<B, D, $kind> {
            type Backend = B;
            type On<T: Backend> = Tensor<T, D, $kind>;

            fn take_apart(&self, parts: &mut Parts<B>) {
                parts.push(erase(self.clone()));
            }

            fn put_together<T: Backend>(parts: &mut Parts<T>) -> Self::On<T> {
                parts.pop(restore)
            }
        }
    )+};
}

tensors!(Float Int Bool);

impl<G> sealed::Sealed for Vec<G> {}

impl<G: Group> Group for Vec<G> {
    type Backend = G::Backend;
    type On<T: Backend> = Vec<G::On<T>>;

    fn take_apart(&self, parts: &mut Parts<G::Backend>) {
        parts.push_all(self, G::take_apart);
    }

    fn put_together<T: Backend>(parts: &mut Parts<T>) -> Self::On<T> {
        parts.pop_all(G::put_together)
    }
}

macro_rules! tuples {
    ($(($($index:tt $group:ident),*))+) => {$(
        impl<First, $($group),*> sealed::Sealed for (First, $($group),*) {}

        impl<First: Group, $($group: Group<Backend = First::Backend>),*> Group for (First, $($group),*) {
            type Backend = First::Backend;
            type On<T: Backend> = (First::On<T>, $($group::On<T>),*);

            fn take_apart(&self, parts: &mut Parts<Self::Backend>) {
                self.0.take_apart(parts);
                $(self.$index.take_apart(parts);)*
            }

            fn put_together<T: Backend>(parts: &mut Parts<T>) -> Self::On<T> {
                (First::put_together(parts), $($group::put_together(parts)),*)
            }
        }
    )+};
}

tuples!(() (1 G1) (1 G1, 2 G2) (1 G1, 2 G2, 3 G3) (1 G1, 2 G2, 3 G3, 4 G4) (1 G1, 2 G2, 3 G3, 4 G4, 5 G5));
