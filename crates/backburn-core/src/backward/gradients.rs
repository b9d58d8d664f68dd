//! The result of a backward pass.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::Any;

use hashbrown::HashMap;

use crate::graph::NodeId;
use crate::machine::{Machine, Val, Values};

type Map<M> = HashMap<NodeId, Val<M>>;

/// The gradients of leaves, in one map for each machine.
#[derive(Default)]
pub struct GradientMaps(Vec<Box<dyn Any + Send + Sync>>);

impl GradientMaps {
    /// The gradients that live on `M`, if there are any.
    pub fn of<M: Values>(&self) -> Option<&Map<M>> {
        self.0.iter().find_map(|map| map.downcast_ref())
    }

    /// Adds the gradients of `other` that live on `M`, in order of id so that kernels run in a repeatable order.
    pub fn accumulate<M: Machine>(&mut self, mut other: Self) {
        let (map, mut terms) = (self.of_mut::<M>(), Vec::from_iter(other.of_mut::<M>().drain()));
        terms.sort_unstable_by_key(|(id, _)| *id);
        for (id, term) in terms {
            let sum = match map.remove(&id) {
                Some(sum) => sum + term,
                None => term,
            };
            map.insert(id, sum);
        }
    }

    /// The gradients that live on `M`.
    pub fn of_mut<M: Values>(&mut self) -> &mut Map<M> {
        if self.of::<M>().is_none() {
            self.0.push(Box::new(Map::<M>::new()));
        }
        self.0.iter_mut().find_map(|map| map.downcast_mut()).expect("found or made with this type")
    }
}
