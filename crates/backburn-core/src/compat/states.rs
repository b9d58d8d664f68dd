//! How a custom kernel's code reads forward values, and computes its result again.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::{Any, type_name};
use core::fmt::Debug;

use crate::NodeId;

/// Computes the result of a memory-bound op again, when a region or a budget has dropped it.
pub trait RetroForward: Debug + Send + 'static {
    /// Gets the op's parents from `states`, and saves the result there as `out_node`.
    fn forward(&self, states: &mut BackwardStates, out_node: NodeId);
}

/// Forward values by the ids of their tensors. Each can be taken as often as it was put in.
#[derive(Debug, Default)]
pub struct BackwardStates(Vec<(NodeId, Box<dyn Any + Send>)>);

impl BackwardStates {
    pub(super) fn of<T: Send + 'static>(ids: &[NodeId], values: impl Iterator<Item = T>) -> Self {
        Self(ids.iter().zip(values).map(|(&id, value)| (id, Box::new(value) as _)).collect())
    }

    /// Takes the value of the tensor `node_id`. `T` is the inner backend's float primitive.
    ///
    /// # Panics
    ///
    /// If it is not there, or has another type.
    pub fn get_state<T: Clone + Send + 'static>(&mut self, node_id: &NodeId) -> T {
        self.take(*node_id).unwrap_or_else(|| {
            panic!("get_state: {node_id:?} is not at hand. Pass its tensor to `parents`, once for each time it is read")
        })
    }

    /// Puts in the value of the tensor `node_id`.
    pub fn save<T: Clone + Send + 'static>(&mut self, node_id: NodeId, saved_output: T) {
        self.0.push((node_id, Box::new(saved_output)));
    }

    pub(super) fn take<T: 'static>(&mut self, id: NodeId) -> Option<T> {
        let (_, value) = self.0.swap_remove(self.0.iter().position(|(owner, _)| *owner == id)?);
        Some(*value.downcast().unwrap_or_else(|_| {
            panic!("the value of {id:?} is no `{}`. Use the float primitive of the inner backend", type_name::<T>())
        }))
    }
}

/// The values that an op checkpointed, in its backward step.
#[derive(Debug)]
pub struct Checkpointer(pub(super) BackwardStates);

impl Checkpointer {
    /// Takes the value of the tensor `node_id`. `T` is the inner backend's float primitive.
    ///
    /// # Panics
    ///
    /// If it was not checkpointed, was taken already, or has another type.
    pub fn retrieve_node_output<T: Clone + Send + 'static>(&mut self, node_id: NodeId) -> T {
        self.0.take(node_id).unwrap_or_else(|| {
            panic!(
                "retrieve_node_output: {node_id:?} is not at hand. Pass its tensor to `checkpoint`, once for each time \
                 it is retrieved"
            )
        })
    }

    /// Whether every value has been taken.
    pub fn is_empty(&self) -> bool {
        self.0.0.is_empty()
    }
}

/// Defines a [`RetroForward`] called `$name` that applies `$ops` to one parent. `$name::new` takes that parent's id.
///
/// `Backend`, `BackwardStates`, `NodeId`, `PhantomData` and `RetroForward` must be in scope.
#[macro_export]
macro_rules! retro_unary {
    ($name:ident, $ops:expr) => {
        $crate::retro_of!($name, $ops, [input]);
    };
}

/// Like [`retro_unary`], for a parent and a `Scalar`.
#[macro_export]
macro_rules! retro_unary_scalar {
    ($name:ident, $ops:expr) => {
        $crate::retro_of!($name, $ops, [lhs], rhs: Scalar);
    };
}

/// Like [`retro_unary`], for two parents.
#[macro_export]
macro_rules! retro_binary {
    ($name:ident, $ops:expr) => {
        $crate::retro_of!($name, $ops, [lhs, rhs]);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! retro_of {
    ($name:ident, $ops:expr, [$($parent:ident),+] $(, $constant:ident: $type:ty)?) => {
        #[derive(Clone, Debug)]
        struct $name<B> {
            $($parent: NodeId,)+
            $($constant: $type,)?
            backend: PhantomData<B>,
        }

        impl<B: Backend> $name<B> {
            fn new($($parent: NodeId),+ $(, $constant: $type)?) -> Self {
                Self { $($parent,)+ $($constant,)? backend: PhantomData }
            }
        }

        impl<B: Backend> RetroForward for $name<B> {
            fn forward(&self, states: &mut BackwardStates, out_node: NodeId) {
                $(let $parent: B::FloatTensorPrimitive = states.get_state(&self.$parent);)+
                states.save(out_node, ($ops)($($parent),+ $(, self.$constant)?));
            }
        }
    };
}
