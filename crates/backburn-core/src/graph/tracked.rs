//! A value together with its history.

use alloc::sync::Arc;

use super::node::Origin;
use super::{Cell, NodeId, NodeRef};
use crate::machine::{Val, Values};

/// A value of the machine `M`, and how it came to be.
pub struct Tracked<M: Values> {
    /// The value itself.
    pub value: Val<M>,
    /// Its place in the graph.
    pub node: NodeRef,
    /// How a backward step can get it back, under a strategy that recomputes.
    pub cell: Option<Arc<Cell<M>>>,
}

impl<M: Values> Clone for Tracked<M> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), node: self.node.clone(), cell: self.cell.clone() }
    }
}

impl<M: Values> Tracked<M> {
    /// A float with a new identity and no history.
    #[inline]
    pub fn constant(value: Val<M>) -> Self {
        Self { value, node: NodeRef { id: NodeId::reserve(1), origin: Origin::Constant }, cell: None }
    }

    /// A value that needs no identity, because it can have no gradient.
    #[inline]
    pub fn anonymous(value: Val<M>) -> Self {
        Self { value, node: NodeRef::NONE, cell: None }
    }

    /// The value without its history.
    #[inline]
    pub fn into_value(self) -> Val<M> {
        self.value
    }

    /// The same value as a leaf. It keeps its identity, so clones made before can ask for its gradient.
    ///
    /// # Panics
    ///
    /// If a recorded op made it. Allowing that would let a parameter train for one step and then freeze.
    pub fn into_leaf(mut self) -> Self {
        if let Some(op) = self.node.op() {
            panic!(
                "require_grad: this tensor of shape {:?} is the result of `{op}` on tracked tensors, so it is not a \
                 leaf. Call `detach` first to start a new graph from its value",
                self.value.shape(),
            );
        }
        self.node.origin = Origin::Leaf;
        self
    }

    /// The same value with a new identity and no history. A leaf stays a leaf.
    pub fn detached(self) -> Self {
        let was_leaf = self.node.is_leaf();
        let constant = Self::constant(self.value);
        if was_leaf { constant.into_leaf() } else { constant }
    }
}
