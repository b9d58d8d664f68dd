//! Identities, and the edges that lead from a tensor or an operand to its node.

use alloc::sync::Arc;
use core::fmt;

use portable_atomic::{AtomicU64, Ordering};

use super::node::{Nature, Node};
use crate::ops::OpKind;

/// The identity of a tensor, shared by its clones. Gradients are filed under it.
///
/// Ids rise with time and operands are older than results, so falling ids are a valid order for a backward pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u64);

impl NodeId {
    /// The id of values that never have a gradient: integers, masks and the like.
    pub(crate) const NONE: Self = Self(0);

    /// The first of `count` new, consecutive ids.
    #[inline]
    pub(crate) fn reserve(count: usize) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        // Relaxed is enough: whatever hands a tensor to another thread also orders the two increments.
        Self(NEXT.fetch_add(count as u64, Ordering::Relaxed))
    }

    #[inline]
    pub(crate) fn plus(self, offset: usize) -> Self {
        Self(self.0 + offset as u64)
    }
}

/// A tensor's place in the graph.
#[derive(Clone)]
pub struct NodeRef {
    /// The tensor's identity.
    pub id: NodeId,
    pub(crate) origin: Origin,
}

/// What is known of an untracked tensor, beyond its value. It affects only how the tensor is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// A whole word, so that an edge is copied in words.
#[repr(usize)]
pub enum Mark {
    /// Nothing.
    Plain,
    /// A frozen parameter: its module holds it, so keeping it costs nothing.
    Frozen,
    /// Every element is zero or one.
    Binary,
}

#[derive(Clone)]
pub(crate) enum Origin {
    Constant(Mark),
    Node(Arc<Node>),
}

impl NodeRef {
    pub(crate) const NONE: Self = Self { id: NodeId::NONE, origin: Origin::Constant(Mark::Plain) };

    /// Whether the tensor is a leaf that requires a gradient, or was computed from one.
    #[inline]
    pub fn is_tracked(&self) -> bool {
        !matches!(self.origin, Origin::Constant(_))
    }

    /// Whether the tensor was marked by `require_grad`.
    #[inline]
    pub fn is_leaf(&self) -> bool {
        self.source().is_some_and(|node| node.nature == Nature::Leaf)
    }

    /// The op that made the tensor, if that was recorded.
    pub fn op(&self) -> Option<OpKind> {
        self.node().map(|node| node.kind())
    }

    /// Whether the tensor is a parameter, frozen or not, or shares the memory of one.
    #[inline]
    pub fn is_parameter(&self) -> bool {
        match &self.origin {
            Origin::Constant(mark) => *mark == Mark::Frozen,
            Origin::Node(node) => node.nature != Nature::Activation,
        }
    }

    pub(crate) fn result(node: &Arc<Node>, index: usize) -> Self {
        Self { id: node.id.plus(index), origin: Origin::Node(node.clone()) }
    }

    pub(crate) fn is_binary(&self) -> bool {
        matches!(self.origin, Origin::Constant(Mark::Binary))
    }

    /// The node of the leaf, or of the op that made the tensor.
    #[inline]
    pub(crate) fn source(&self) -> Option<&Arc<Node>> {
        match &self.origin {
            Origin::Node(node) => Some(node),
            Origin::Constant(_) => None,
        }
    }

    /// The node of the op that made the tensor.
    #[inline]
    pub(crate) fn node(&self) -> Option<&Arc<Node>> {
        self.source().filter(|node| node.nature != Nature::Leaf)
    }
}

/// Shows this node alone, however long the graph behind it is.
impl fmt::Debug for NodeRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.op() {
            Some(op) => write!(f, "{op} #{}", self.id.0),
            None if self.is_leaf() => write!(f, "leaf #{}", self.id.0),
            None => write!(f, "constant #{}", self.id.0),
        }
    }
}
