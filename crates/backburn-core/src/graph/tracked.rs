//! A value together with its history.

use alloc::sync::Arc;

use super::edge::Origin;
use super::{Backing, Hook, Label, Mark, Node, NodeId, NodeRef};
use crate::machine::{Val, Values};
use crate::ops::OpKind;
use crate::rule::Needs;

/// A value of the machine `M`, and how it came to be.
pub struct Tracked<M: Values> {
    /// The value itself.
    pub value: Val<M>,
    /// Its place in the graph.
    pub node: NodeRef,
    /// How a backward step can get it back without holding it.
    pub backing: Backing<M>,
}

impl<M: Values> Clone for Tracked<M> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), node: self.node.clone(), backing: self.backing.clone() }
    }
}

impl<M: Values> Tracked<M> {
    /// A float with a new identity and no history.
    #[inline]
    pub fn constant(value: Val<M>) -> Self {
        Self::marked(value, Mark::Plain)
    }

    /// A constant of which `mark` is known.
    #[inline]
    pub fn marked(value: Val<M>, mark: Mark) -> Self {
        Self { value, node: NodeRef { id: NodeId::reserve(1), origin: Origin::Constant(mark) }, backing: Backing::NONE }
    }

    /// What is known of the value, and so of its rearrangements, if it is a constant.
    #[inline]
    pub fn mark(&self) -> Mark {
        match self.node.origin {
            Origin::Constant(mark) => mark,
            Origin::Node(_) => Mark::Plain,
        }
    }

    /// The same value as a constant with a new identity. Burn's modules freeze a parameter this way, so one that no
    /// recorded op made is taken for a parameter.
    pub fn frozen(self) -> Self {
        let mark = match self.mark() {
            Mark::Binary => Mark::Binary,
            _ if self.node.node().is_some() => Mark::Plain,
            _ => Mark::Frozen,
        };
        self.renewed(mark)
    }

    /// The same leaf or constant with a label, by which a [`Listener`](crate::backward::Listener) knows its gradient.
    /// Freezing, detaching and becoming a leaf keep the label.
    pub fn labelled(mut self, label: Label) -> Self {
        debug_assert!(self.node.op().is_none(), "no pass announces the gradient of an op's result");
        self.backing = Backing::labelled(label.clone());
        Hook::labelling(label).attach(&self);
        self
    }

    /// What [`labelled`](Self::labelled) gave it.
    #[inline]
    pub fn label(&self) -> Option<&Label> {
        self.backing.label()
    }

    /// A constant with a new identity, and the same label.
    #[inline]
    fn renewed(self, mark: Mark) -> Self {
        let backing = if self.label().is_some() { self.backing } else { Backing::NONE };
        Self { backing, ..Self::marked(self.value, mark) }
    }

    /// A value that needs no identity, because it can have no gradient.
    #[inline]
    pub fn anonymous(value: Val<M>) -> Self {
        Self { value, node: NodeRef::NONE, backing: Backing::NONE }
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
                 leaf. Call `retain_grad` to read its gradient, or `detach` first to start a new graph from its value",
                self.value.shape(),
            );
        }
        if !self.node.is_leaf() {
            self.node.origin = Origin::Node(Node::leaf(self.node.id));
            if let Some(label) = self.label() {
                Hook::labelling(label.clone()).attach(&self);
            }
        }
        self
    }

    /// Makes this a constant if it is the sigmoid of `x`, and nothing else can see its history. Tells whether it did.
    #[inline]
    pub fn dissolve_sigmoid_of(&mut self, x: &Self) -> bool {
        let is_gate = self.node.node().is_some_and(|node| {
            node.needs == Needs::OUTPUT
                && Arc::strong_count(node) == 1
                && x.node.is_tracked()
                && node.parent(0).id == x.node.id
                && node.kind() == OpKind::Sigmoid
                && !node.has_hooks()
                && !node.is_consumed()
        });
        if is_gate {
            self.node.origin = Origin::Constant(Mark::Plain);
        }
        is_gate
    }

    /// The same value with a new identity and no history. A leaf stays a leaf.
    pub fn detached(self) -> Self {
        let (was_leaf, mark) = (self.node.is_leaf(), self.mark());
        let constant = self.renewed(mark);
        if was_leaf { constant.into_leaf() } else { constant }
    }
}
