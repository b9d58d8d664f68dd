//! Hearing of each parameter's gradient the moment it is final.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use crate::NodeId;
use crate::engine::backward::{Listener, ReachedLeaf};
use crate::ops::machine::{Machine, Val};
use crate::ops::rule::families::sum;

/// Takes the gradient of a parameter, given with the id of its tensor. What it gives back stays among the results.
type Callback<'a, M, Id> = &'a mut dyn FnMut(Id, NodeId, Option<Val<M>>) -> Option<Val<M>>;

/// A listener that calls back once for each parameter. Those that the pass does not reach come first.
pub struct Readiness<'a, M: Machine, Id> {
    /// In the order of the module.
    parameters: Vec<(NodeId, Id)>,
    owners: BTreeMap<NodeId, Id>,
    /// How many of a parameter's leaves are yet to come, and the sum over the others. A tied one may have several.
    pending: BTreeMap<Id, (usize, Option<Val<M>>)>,
    ready: Callback<'a, M, Id>,
}

impl<'a, M: Machine, Id: Ord + Copy> Readiness<'a, M, Id> {
    /// `parameters` are leaves, each with the id of its parameter. Of two that are one leaf, the first gets the
    /// gradient.
    pub fn new(parameters: Vec<(NodeId, Id)>, ready: Callback<'a, M, Id>) -> Self {
        Self { owners: parameters.iter().rev().copied().collect(), parameters, pending: BTreeMap::new(), ready }
    }
}

impl<M: Machine, Id: Ord + Copy> Listener<M> for Readiness<'_, M, Id> {
    fn begin(&mut self, leaves: &[ReachedLeaf]) {
        for id in leaves.iter().filter_map(|leaf| self.owners.get(&leaf.id)) {
            self.pending.entry(*id).or_default().0 += 1;
        }
        let mut announced: BTreeSet<_> = self.pending.keys().copied().collect();
        for &(node, id) in self.parameters.iter().filter(|(_, id)| announced.insert(*id)) {
            (self.ready)(id, node, None);
        }
    }

    fn ready(&mut self, leaf: &ReachedLeaf, gradient: Option<Val<M>>) -> Option<Val<M>> {
        let Some(&id) = self.owners.get(&leaf.id) else { return gradient };
        let (left, total) = self.pending.get_mut(&id).expect("each leaf was counted");
        (*left, *total) = (*left - 1, sum([total.take(), gradient]));
        if *left > 0 { None } else { (self.ready)(id, leaf.id, total.take()) }
    }
}
