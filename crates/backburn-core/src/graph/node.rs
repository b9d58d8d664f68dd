//! Nodes and the edges between them. They know no value type, so one graph may span machines.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::{fmt, mem};

use portable_atomic::{AtomicU64, Ordering};
use smallvec::SmallVec;
use spin::mutex::SpinMutex;

use super::hooks::Hooks;
use super::watch::Watch;
use crate::backward::{Pass, Stash};
use crate::memory::ledger::Account;
use crate::meta::Metas;
use crate::ops::{Op, OpKind};
use crate::rule::Needs;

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
    /// A leaf has no node, and shares only its hooks among its clones.
    Leaf(Arc<Hooks>),
    Op(Arc<Node>),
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
        matches!(self.origin, Origin::Leaf(_))
    }

    /// The op that made the tensor, if that was recorded.
    pub fn op(&self) -> Option<OpKind> {
        self.node().map(|node| node.op.kind())
    }

    /// Whether the tensor is a parameter, frozen or not, or shares the memory of one.
    #[inline]
    pub(crate) fn is_parameter(&self) -> bool {
        match &self.origin {
            Origin::Constant(mark) => *mark == Mark::Frozen,
            Origin::Leaf(_) => true,
            Origin::Op(node) => node.views_parameter,
        }
    }

    pub(crate) fn result(node: &Arc<Node>, index: usize) -> Self {
        Self { id: node.id.plus(index), origin: Origin::Op(node.clone()) }
    }

    #[inline]
    pub(crate) fn hooks(&self) -> Option<&Hooks> {
        match &self.origin {
            Origin::Constant(_) => None,
            Origin::Leaf(hooks) => Some(hooks),
            Origin::Op(node) => Some(&node.hooks),
        }
    }

    pub(crate) fn is_binary(&self) -> bool {
        matches!(self.origin, Origin::Constant(Mark::Binary))
    }

    #[inline]
    pub(crate) fn node(&self) -> Option<&Arc<Node>> {
        match &self.origin {
            Origin::Op(node) => Some(node),
            Origin::Constant(_) | Origin::Leaf(_) => None,
        }
    }
}

/// Shows this node alone, however long the graph behind it is.
impl fmt::Debug for NodeRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Origin::Constant(_) => write!(f, "constant #{}", self.id.0),
            Origin::Leaf(_) => write!(f, "leaf #{}", self.id.0),
            Origin::Op(node) => write!(f, "{} #{}", node.op.kind(), self.id.0),
        }
    }
}

/// One recorded op. Only `stash` and `hooks` ever change.
pub(crate) struct Node {
    /// The id of the first result; the others follow it.
    pub id: NodeId,
    pub outputs: u8,
    pub op: Op,
    pub parents: SmallVec<[NodeRef; 2]>,
    pub metas: Metas,
    /// The values that the rule reads for the tracked parents.
    pub needs: Needs,
    /// Those values, until a backward pass takes them. The lock is held only to move the pointer.
    pub stash: SpinMutex<Option<Arc<dyn Stash>>>,
    /// The op's rule, on the machine that recorded it.
    pub step: fn(&Node, Needs, &mut Pass),
    /// Set if the op was recorded under a budget.
    pub account: Option<Box<Account>>,
    pub hooks: Hooks,
    /// Set if the op was recorded under `watch_anomalies`.
    pub watch: Option<Box<Watch>>,
    pub views_parameter: bool,
    pub verifies: bool,
}

impl Node {
    #[inline]
    pub fn output_ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        let first = self.id;
        (0..self.outputs.into()).map(move |index| first.plus(index))
    }

    #[inline]
    pub fn is_consumed(&self) -> bool {
        self.needs != Needs::NOTHING && self.stash.lock().is_none()
    }

    fn release_parents(&mut self, orphans: &mut SmallVec<[Arc<Node>; 4]>) {
        for parent in &mut self.parents {
            if let Origin::Op(node) = mem::replace(&mut parent.origin, Origin::Constant(Mark::Plain)) {
                orphans.push(node);
            }
        }
    }
}

/// Unlinks through a worklist: the derived drop would recurse once per op.
impl Drop for Node {
    fn drop(&mut self) {
        let mut orphans = SmallVec::new();
        self.release_parents(&mut orphans);
        while let Some(orphan) = orphans.pop() {
            if let Some(mut node) = Arc::into_inner(orphan) {
                node.release_parents(&mut orphans);
            }
        }
    }
}
