//! The result of a backward pass.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::Any;

use hashbrown::HashMap;

use crate::NodeId;
use crate::engine::graph::NodeRef;
use crate::ops::machine::{Machine, Val, Values};
use crate::ops::rule::families::sum;

type Map<M> = HashMap<NodeId, Val<M>>;

/// The gradients of leaves, in one map for each machine.
#[derive(Default)]
pub struct GradientMaps {
    maps: Vec<Box<dyn Any + Send + Sync>>,
    /// Each leaf, after the constant that it was made from.
    leaves: Vec<(NodeId, NodeId)>,
}

impl GradientMaps {
    pub(super) fn with_leaves(mut self, leaves: Vec<(NodeId, NodeId)>) -> Self {
        self.leaves.extend(leaves);
        self.leaves.sort_unstable();
        self.leaves.dedup();
        self
    }

    /// The gradient of `tensor`. That of a constant is the sum over the leaves that were made from it.
    pub fn get<M: Machine>(&self, tensor: &NodeRef) -> Option<Val<M>> {
        let map = self.of::<M>()?;
        let of_leaves = || sum(self.leaves_of(tensor).map(|leaf| map.get(&leaf).cloned()));
        map.get(&tensor.id).cloned().or_else(of_leaves)
    }

    /// Like [`get`](Self::get), and the gradient leaves the maps.
    pub fn remove<M: Machine>(&mut self, tensor: &NodeRef) -> Option<Val<M>> {
        let leaves: Vec<_> = self.leaves_of(tensor).collect();
        let map = self.of_mut::<M>();
        map.remove(&tensor.id).or_else(|| sum(leaves.iter().map(|leaf| map.remove(leaf))))
    }

    /// Adds `term` to the gradient of `tensor`, as [`replace`](Self::replace) would set it.
    pub fn add<M: Machine>(&mut self, tensor: &NodeRef, shape: &[usize], term: Val<M>) {
        let total = self.remove(tensor).into_iter().fold(term, |term, old| old + term);
        self.replace(tensor, shape, total);
    }

    /// Makes `gradient` that of `tensor`, or for a constant that of the leaf that was made from it.
    ///
    /// # Panics
    ///
    /// If it does not have the `shape` of the tensor.
    pub fn replace<M: Machine>(&mut self, tensor: &NodeRef, shape: &[usize], gradient: Val<M>) {
        let given = gradient.shape();
        assert!(
            *shape == *given,
            "grad_replace: a tensor of shape {shape:?} cannot have a gradient of shape {given:?}. Reshape the gradient to \
             match",
        );
        let id = self.leaves_of(tensor).next().unwrap_or(tensor.id);
        self.remove::<M>(tensor);
        self.of_mut::<M>().insert(id, gradient);
    }

    fn leaves_of(&self, tensor: &NodeRef) -> impl Iterator<Item = NodeId> {
        let id = tensor.id;
        let leaves = if tensor.is_tracked() { &[] } else { &self.leaves[..] };
        let from_first = &leaves[leaves.partition_point(|(constant, _)| *constant < id)..];
        from_first.iter().take_while(move |(constant, _)| *constant == id).map(|(_, leaf)| *leaf)
    }

    /// How many machines have a map here.
    pub fn machines(&self) -> usize {
        self.maps.len()
    }

    /// The gradients that live on `M`, if there are any.
    pub fn of<M: Values>(&self) -> Option<&Map<M>> {
        self.maps.iter().find_map(|map| map.downcast_ref())
    }

    /// Takes the gradients of `other` that live on `M`, and adds them in order of id so that kernels run in a repeatable order.
    pub fn accumulate<M: Machine>(&mut self, other: &mut Self) {
        let (map, mut terms) = (self.of_mut::<M>(), Vec::from_iter(other.of_mut::<M>().drain()));
        terms.sort_unstable_by_key(|(id, _)| *id);
        for (id, term) in terms {
            let sum = match map.remove(&id) {
                Some(sum) => sum + term,
                None => term,
            };
            map.insert(id, sum);
        }
        *self = core::mem::take(self).with_leaves(core::mem::take(&mut other.leaves));
    }

    /// The gradients that live on `M`.
    pub fn of_mut<M: Values>(&mut self) -> &mut Map<M> {
        if self.of::<M>().is_none() {
            self.maps.push(Box::new(Map::<M>::new()));
        }
        self.maps.iter_mut().find_map(|map| map.downcast_mut()).expect("found or made with this type")
    }
}
