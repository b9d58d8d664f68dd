//! The edges that lead from a tensor or an operand to its node.

use alloc::sync::Arc;
use core::fmt;

use super::node::{Nature, Node};
use crate::NodeId;
use crate::ops::OpKind;

/// A tensor's place in the graph.
#[derive(Clone)]
pub struct NodeRef {
    /// The tensor's identity.
    pub id: NodeId,
    pub(crate) origin: Origin,
}

/// What is known of an untracked tensor, beyond its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// A whole word, so that an edge is copied in words.
#[repr(usize)]
pub enum Mark {
    /// Nothing.
    Plain,
    /// A frozen parameter: its module holds it, so keeping it costs nothing.
    Frozen,
    /// An op that can turn numbers into infinities took part in it.
    Unbounded,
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

    /// Whether the tensor is untracked, and came from no op that can make an infinity.
    #[inline]
    pub fn is_bounded_constant(&self) -> bool {
        matches!(self.origin, Origin::Constant(mark) if mark != Mark::Unbounded)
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
            Origin::Node(node) => node.nature.is_parameter(),
        }
    }

    /// Whether an op that can turn numbers into infinities took part in the tensor.
    #[inline]
    pub fn is_unbounded(&self) -> bool {
        match &self.origin {
            Origin::Constant(mark) => *mark == Mark::Unbounded,
            Origin::Node(node) => node.nature == Nature::Unbounded,
        }
    }

    /// What is known of the tensor as a constant, and so of its rearrangements.
    #[inline]
    pub fn mark(&self) -> Mark {
        match &self.origin {
            Origin::Constant(mark) => *mark,
            Origin::Node(node) if node.nature == Nature::Unbounded => Mark::Unbounded,
            Origin::Node(_) => Mark::Plain,
        }
    }

    /// Notes `mark` if the tensor is a constant.
    #[inline]
    pub fn set_mark(&mut self, mark: Mark) {
        if let Origin::Constant(own) = &mut self.origin {
            *own = mark;
        }
    }

    #[inline]
    pub(crate) fn edge(&self) -> Edge {
        let kind = match &self.origin {
            Origin::Constant(mark) => *mark as u64,
            Origin::Node(node) => Edge::LEAF + node.nature as u64,
        };
        Edge(self.id.0 << Edge::KIND_BITS | kind)
    }

    pub(crate) fn result(node: &Arc<Node>, index: usize) -> Self {
        Self { id: node.id.plus(index), origin: Origin::Node(node.clone()) }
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

/// What a node knows of the tensor that an operand was, without following the link to its node: its id, and below
/// that its [`Mark`] or [`Nature`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Edge(u64);

impl Edge {
    const KIND_BITS: u32 = 3;
    const MARKS: [Mark; 3] = [Mark::Plain, Mark::Frozen, Mark::Unbounded];
    const LEAF: u64 = Self::MARKS.len() as u64;
    const VIEW_OF_PARAMETER: u64 = Self::LEAF + Nature::ViewOfParameter as u64;
    const UNBOUNDED_RESULT: u64 = Self::LEAF + Nature::Unbounded as u64;

    #[inline]
    pub fn id(self) -> NodeId {
        NodeId(self.0 >> Self::KIND_BITS)
    }

    #[inline]
    pub fn is_tracked(self) -> bool {
        self.kind() >= Self::LEAF
    }

    #[inline]
    pub fn is_leaf(self) -> bool {
        self.kind() == Self::LEAF
    }

    /// Whether a recorded op made the tensor.
    #[inline]
    pub fn is_result(self) -> bool {
        self.kind() > Self::LEAF
    }

    #[inline]
    pub fn is_view_of_parameter(self) -> bool {
        self.kind() == Self::VIEW_OF_PARAMETER
    }

    #[inline]
    pub fn is_unbounded(self) -> bool {
        self.kind() == Self::UNBOUNDED_RESULT || self.mark() == Some(Mark::Unbounded)
    }

    /// `None` if the tensor is tracked.
    #[inline]
    pub fn mark(self) -> Option<Mark> {
        Self::MARKS.get(self.kind() as usize).copied()
    }

    #[inline]
    fn kind(self) -> u64 {
        self.0 & ((1 << Self::KIND_BITS) - 1)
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
