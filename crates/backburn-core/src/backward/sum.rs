//! Adding up the gradients that reach each value.

use alloc::boxed::Box;
use alloc::vec::Vec;

use hashbrown::HashMap;

use super::pieces::Pieces;
use crate::graph::NodeId;
use crate::machine::{Machine, Val};
use crate::meta::Meta;
use crate::rule::Gradient;

/// The gradients that are still being summed, or whose step has yet to run.
pub struct Sums<M: Machine>(HashMap<NodeId, Sum<M>>);

struct Sum<M: Machine> {
    dense: Option<Val<M>>,
    pieces: Option<Box<Pieces<M>>>,
}

impl<M: Machine> Sums<M> {
    pub fn new() -> Self {
        Self(HashMap::new())
    }

    /// Adds to the gradient of the value `id`, which is like `meta`.
    pub fn add(&mut self, id: NodeId, meta: &Meta, gradient: Gradient<M>) {
        let sum = self.0.entry(id).or_insert_with(|| Sum { dense: None, pieces: None });
        let new_pieces = || Box::new(Pieces::new(meta.shape.clone()));
        match gradient {
            Gradient::Dense(term) => sum.dense = Some(plus(sum.dense.take(), term)),
            Gradient::Window(window) => sum.pieces.get_or_insert_with(new_pieces).push_window(window),
            Gradient::Lookup(lookup) => sum.pieces.get_or_insert_with(new_pieces).push_lookup(lookup),
        }
        if let Some(pieces) = sum.pieces.take_if(|pieces| pieces.outweigh_dense()) {
            sum.dense = pieces.join(sum.dense.take());
        }
    }

    /// The whole gradient of the value `id`, if any reached it.
    pub fn take(&mut self, id: NodeId) -> Option<Val<M>> {
        match self.0.remove(&id)? {
            Sum { dense, pieces: Some(pieces) } => pieces.join(dense),
            Sum { dense, pieces: None } => dense,
        }
    }

    /// All remaining gradients. They are joined in order of id, so that kernels run in a repeatable order.
    pub fn finish(mut self) -> Vec<(NodeId, Val<M>)> {
        let mut ids: Vec<NodeId> = self.0.keys().copied().collect();
        ids.sort_unstable();
        ids.into_iter().filter_map(|id| Some((id, self.take(id)?))).collect()
    }
}

/// `sum + term`, where a missing sum is zero.
#[inline]
pub fn plus<M: Machine>(sum: Option<Val<M>>, term: Val<M>) -> Val<M> {
    match sum {
        Some(sum) => sum + term,
        None => term,
    }
}
