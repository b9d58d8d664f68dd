//! A value together with its history.

use alloc::sync::Arc;

use super::edge::Origin;
use super::{Backing, Hook, Label, Mark, Node, NodeRef};
use crate::NodeId;
use crate::ops::OpKind;
use crate::ops::machine::{Val, Values};
use crate::ops::rule::Needs;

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

    /// The same value as a constant with a new identity. Burn's modules freeze a parameter this way, so one that no
    /// recorded op made is taken for a parameter. Under `no_grad` it only stops a gradient, and stays the step's.
    pub fn frozen(mut self) -> Self {
        if !crate::scope::is_paused() {
            self.backing = self.backing.for_parameter();
        }
        let mark = if self.node.node().is_some() { self.node.mark() } else { Mark::Frozen };
        self.renewed(mark)
    }

    /// The same leaf or constant with a label, by which a [`Listener`](crate::engine::backward::Listener) knows its
    /// gradient. Freezing, detaching and becoming a leaf keep the label.
    ///
    /// # Panics
    ///
    /// If a recorded op made it.
    pub fn labelled(mut self, label: Label) -> Self {
        if let Some(op) = self.node.op() {
            panic!(
                "set_distributed: this tensor of shape {:?} is the result of `{op}`, and only the gradients of leaves \
                 are reduced. Mark the parameter itself, and move a module to its device with `fork`",
                self.value.shape(),
            );
        }
        self.backing = Backing::labelled(label.clone());
        Hook::labelling(label).attach(&self);
        self
    }

    /// What [`labelled`](Self::labelled) gave it.
    #[inline]
    pub fn label(&self) -> Option<&Label> {
        self.backing.label()
    }

    /// A constant with a new identity, and the same label. A budget goes on counting it.
    #[inline]
    fn renewed(self, mark: Mark) -> Self {
        Self { backing: self.backing.renewed(), ..Self::marked(self.value, mark) }
    }

    /// A value that needs no identity, because it can have no gradient.
    #[inline]
    pub fn anonymous(value: Val<M>) -> Self {
        Self { value, node: NodeRef::NONE, backing: Backing::NONE }
    }

    /// The same value as a leaf. A constant gets a new identity, so that two parameters made from one stay two. Its
    /// earlier clones can still ask for the gradient, and get the sum over all leaves made from it.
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
            (self.node, self.backing) = (NodeRef::result(&Node::leaf(self.node.id), 0), self.backing.for_parameter());
            if let Some(label) = self.label() {
                Hook::labelling(label.clone()).attach(&self);
            }
        }
        self
    }

    /// Makes this a constant if it is [only the sigmoid](NodeRef::is_only_sigmoid_of) of `x`. Tells whether it did.
    #[inline]
    pub fn dissolve_sigmoid_of(&mut self, x: &Self) -> bool {
        let is_gate = self.node.is_only_sigmoid_of(&x.node);
        if is_gate {
            self.node.origin = Origin::Constant(Mark::Plain);
        }
        is_gate
    }

    /// The same value with a new identity and no history. A leaf stays a leaf.
    pub fn detached(self) -> Self {
        let (was_leaf, mark) = (self.node.is_leaf(), self.node.mark());
        let constant = self.renewed(mark);
        if was_leaf { constant.into_leaf() } else { constant }
    }
}

impl NodeRef {
    /// Whether this is the sigmoid of `x`, perhaps in a wider type, and nothing else can see its history.
    #[inline]
    pub fn is_only_sigmoid_of(&self, x: &Self) -> bool {
        // A cast's owners are the sigmoid, and the handle that is taken here.
        let is_unseen = |node: &Arc<Node>, kind, owners| {
            Arc::strong_count(node) == owners && node.kind() == kind && !node.has_hooks() && !node.is_consumed()
        };
        let is_cast = |cast: Arc<Node>| is_unseen(&cast, OpKind::Cast, 2) && cast.edge(0).id() == x.id;
        self.node().filter(|node| node.needs == Needs::OUTPUT && x.is_tracked()).is_some_and(|node| {
            is_unseen(node, OpKind::Sigmoid, 1)
                && (node.edge(0).id() == x.id || node.edge(0).is_result() && node.parent_node(0).is_some_and(is_cast))
        })
    }
}
