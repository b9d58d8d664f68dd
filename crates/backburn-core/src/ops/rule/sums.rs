//! Adding up the gradients that reach each value.

use alloc::vec::Vec;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::pieces::Pieces;
use crate::NodeId;
use crate::meta::{DType, Meta};
use crate::ops::machine::{Machine, Val};
use crate::ops::rule::{Gradient, Piece};

/// The gradients that are still being summed, or whose step has yet to run.
pub struct Sums<M: Machine> {
    /// The newest gradient is mostly the next to be taken, so it is not filed.
    newest: (NodeId, Option<Val<M>>),
    dense: HashMap<NodeId, Val<M>>,
    sparse: HashMap<NodeId, Pieces<M>>,
    /// The types of the half-precision gradients that have had two terms. Further ones are added in single precision,
    /// since a sum of ones stops at 256 in `bf16`.
    narrow: HashMap<NodeId, DType>,
}

impl<M: Machine> Sums<M> {
    pub fn new() -> Self {
        Self { newest: (NodeId::NONE, None), dense: HashMap::new(), sparse: HashMap::new(), narrow: HashMap::new() }
    }

    /// Adds to the gradient of the value `id`, which is like `meta`.
    #[inline]
    pub fn add(&mut self, id: NodeId, meta: &Meta, gradient: Gradient<M>) {
        match gradient {
            Gradient::Dense(term) if meta.dtype.is_half() => self.add_narrow(id, meta.dtype, term),
            Gradient::Dense(term) => self.add_dense(id, term),
            Gradient::Piece(piece) => self.add_piece(id, meta, *piece),
        }
    }

    /// Whether any piece waits to be joined, for any value.
    #[inline]
    pub fn has_pieces(&self) -> bool {
        !self.sparse.is_empty()
    }

    /// Whether a piece waits to be joined for the value `id`.
    pub fn has_piece(&self, id: NodeId) -> bool {
        self.sparse.contains_key(&id)
    }

    /// Whether the gradient of the value `id` has a dense part.
    pub fn has_dense(&self, id: NodeId) -> bool {
        self.newest.0 == id || self.dense.contains_key(&id)
    }

    /// The dense part of the gradient of the value `id`.
    pub fn dense(&self, id: NodeId) -> Option<&Val<M>> {
        if self.newest.0 == id { self.newest.1.as_ref() } else { self.dense.get(&id) }
    }

    /// The bytes of the pieces that wait for the value `id`, and of what joining them gives.
    pub fn piece_bytes(&self, id: NodeId) -> [usize; 2] {
        self.sparse.get(&id).map_or([0; 2], Pieces::bytes)
    }

    /// Takes out the only piece in the gradient of the value `id`, if it is `welcome`. A dense part stays.
    pub fn take_piece(&mut self, id: NodeId, welcome: impl FnOnce(&Piece<M>) -> bool) -> Option<Piece<M>> {
        let piece = self.sparse.get_mut(&id)?.take_only(welcome)?;
        self.sparse.remove(&id);
        Some(piece)
    }

    /// The whole gradient of the value `id`, if any reached it.
    #[inline]
    pub fn take(&mut self, id: NodeId) -> Option<Val<M>> {
        if self.has_pieces() {
            self.join(id);
        }
        if !self.narrow.is_empty() {
            self.round(id);
        }
        self.take_dense(id)
    }

    /// All remaining gradients. They are joined in order of id, so that kernels run in a repeatable order.
    pub fn finish(mut self) -> HashMap<NodeId, Val<M>> {
        let mut ids: Vec<NodeId> = self.sparse.keys().chain(self.narrow.keys()).copied().collect();
        ids.sort_unstable();
        for id in ids {
            self.join(id);
            self.round(id);
        }
        self.file_newest();
        self.dense
    }

    #[inline]
    fn add_dense(&mut self, id: NodeId, term: Val<M>) {
        if self.newest.0 == id {
            self.newest.1 = self.newest.1.take().map(|sum| sum + term);
        } else if let Entry::Occupied(entry) = self.dense.entry(id) {
            entry.replace_entry_with(|_, sum| Some(sum + term));
        } else {
            self.file_newest();
            self.newest = (id, Some(term));
        }
    }

    fn add_narrow(&mut self, id: NodeId, dtype: DType, term: Val<M>) {
        let sum = match self.take_dense(id) {
            None => term,
            Some(sum) if self.narrow.insert(id, dtype).is_none() => sum + term,
            Some(sum) => sum.widened() + term.widened(),
        };
        self.add_dense(id, sum);
    }

    /// Gives a sum that was widened its own type back.
    fn round(&mut self, id: NodeId) {
        if let Some((dtype, sum)) = self.narrow.remove(&id).and_then(|dtype| Some((dtype, self.take_dense(id)?))) {
            self.add_dense(id, sum.cast(dtype));
        }
    }

    #[inline]
    fn take_dense(&mut self, id: NodeId) -> Option<Val<M>> {
        if self.newest.0 != id {
            return self.dense.remove(&id);
        }
        self.newest.0 = NodeId::NONE;
        self.newest.1.take()
    }

    #[inline]
    fn file_newest(&mut self) {
        let id = self.newest.0;
        if id != NodeId::NONE
            && let Some(sum) = self.take_dense(id)
        {
            self.dense.insert(id, sum);
        }
    }

    /// A first product is made at once: most weights are used only once, and waiting would keep the factors alive.
    fn add_piece(&mut self, id: NodeId, meta: &Meta, piece: Piece<M>) {
        let is_first_product = matches!(piece, Piece::Product(_)) && !self.has_dense(id);
        let pieces = self.sparse.entry(id).or_insert_with(|| Pieces::new(meta.clone()));
        pieces.push(piece);
        if is_first_product || pieces.outweigh_dense() {
            self.join(id);
        }
    }

    fn join(&mut self, id: NodeId) {
        let Some(pieces) = self.sparse.remove(&id) else { return };
        match pieces.dtype() {
            dtype if dtype.is_half() => pieces.join(None).into_iter().for_each(|term| self.add_narrow(id, dtype, term)),
            _ => {
                let joined = pieces.join(self.take_dense(id));
                self.dense.extend(joined.map(|joined| (id, joined)));
            }
        }
    }
}
