//! Adding up the gradients that reach each value.

use alloc::vec::Vec;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::pieces::Pieces;
use crate::graph::NodeId;
use crate::machine::{Machine, Val};
use crate::meta::Meta;
use crate::rule::Gradient;

/// The gradients that are still being summed, or whose step has yet to run.
pub struct Sums<M: Machine> {
    dense: HashMap<NodeId, Val<M>>,
    sparse: HashMap<NodeId, Pieces<M>>,
}

impl<M: Machine> Sums<M> {
    pub fn new() -> Self {
        Self { dense: HashMap::new(), sparse: HashMap::new() }
    }

    /// Adds to the gradient of the value `id`, which is like `meta`.
    #[inline]
    pub fn add(&mut self, id: NodeId, meta: &Meta, gradient: Gradient<M>) {
        match gradient {
            Gradient::Dense(term) => match self.dense.entry(id) {
                Entry::Vacant(entry) => drop(entry.insert(term)),
                Entry::Occupied(entry) => drop(entry.replace_entry_with(|_, sum| Some(sum + term))),
            },
            Gradient::Window(window) => self.add_piece(id, meta, |pieces| pieces.push_window(window)),
            Gradient::Lookup(lookup) => self.add_piece(id, meta, |pieces| pieces.push_lookup(lookup)),
        }
    }

    /// The whole gradient of the value `id`, if any reached it.
    #[inline]
    pub fn take(&mut self, id: NodeId) -> Option<Val<M>> {
        if !self.sparse.is_empty() {
            self.join(id);
        }
        self.dense.remove(&id)
    }

    /// All remaining gradients. They are joined in order of id, so that kernels run in a repeatable order.
    pub fn finish(mut self) -> HashMap<NodeId, Val<M>> {
        let mut ids: Vec<NodeId> = self.sparse.keys().copied().collect();
        ids.sort_unstable();
        ids.into_iter().for_each(|id| self.join(id));
        self.dense
    }

    fn add_piece(&mut self, id: NodeId, meta: &Meta, push: impl FnOnce(&mut Pieces<M>)) {
        let pieces = self.sparse.entry(id).or_insert_with(|| Pieces::new(meta.shape.clone()));
        push(pieces);
        if pieces.outweigh_dense() {
            self.join(id);
        }
    }

    fn join(&mut self, id: NodeId) {
        if let Some(joined) = self.sparse.remove(&id).and_then(|pieces| pieces.join(self.dense.remove(&id))) {
            self.dense.insert(id, joined);
        }
    }
}
