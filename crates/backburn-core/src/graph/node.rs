//! Nodes. Only their records know a value type, so one graph may span machines.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;

use once_cell::race::OnceBox;
use smallvec::SmallVec;

use super::edge::Origin;
use super::hooks::{Chain, Hooks};
use super::watch::Watch;
use super::{Mark, NodeId, NodeRef};
use crate::backward::{Claim, Pass};
use crate::memory::ledger::Account;
use crate::meta::{Meta, Metas, PackedMeta};
use crate::ops::{Op, OpKind};
use crate::rule::Needs;

/// A leaf or a recorded op, in one allocation of just the size that the op needs.
pub(crate) struct Node<R: ?Sized = dyn Record> {
    /// The id of the first result; the others follow it.
    pub id: NodeId,
    pub outputs: u8,
    pub nature: Nature,
    /// The values that the rule reads for the tracked operands.
    pub needs: Needs,
    pub(super) extras: OnceBox<Extras>,
    pub record: R,
}

/// Whose memory a node's results take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nature {
    Leaf,
    ViewOfParameter,
    Activation,
}

/// The part of a node whose type depends on the op and the machine.
pub(crate) trait Record: Send + Sync {
    fn op(&self) -> Op;
    fn operands(&self) -> &[Operand];
    fn operands_mut(&mut self) -> &mut [Operand];
    /// Where the saved values wait for a backward pass.
    fn shelf(&self) -> &dyn Claim;
    /// Runs the op's rule, on the machine that recorded it.
    fn step(&self, node: &Node, needs: Needs, pass: &mut Pass);
}

/// What a node knows of one operand.
pub(crate) struct Operand {
    pub edge: NodeRef,
    pub meta: PackedMeta,
}

/// What few nodes have.
#[derive(Default)]
pub(crate) struct Extras {
    pub hooks: Hooks,
    /// Set if the op was recorded under a budget.
    pub account: Option<Box<Account>>,
    /// Set if the op was recorded under `watch_anomalies`.
    pub watch: Option<Box<Watch>>,
    /// The operands whose metas cannot be packed.
    pub large_metas: Vec<(usize, Meta)>,
    pub verifies: bool,
}

impl Node {
    pub(super) fn leaf(id: NodeId) -> Arc<Self> {
        Arc::new(Node {
            id,
            outputs: 1,
            nature: Nature::Leaf,
            needs: Needs::NOTHING,
            extras: OnceBox::new(),
            record: Leaf,
        })
    }

    pub fn kind(&self) -> OpKind {
        self.record.op().kind()
    }

    #[inline]
    pub fn parents(&self) -> impl Iterator<Item = &NodeRef> {
        self.record.operands().iter().map(|operand| &operand.edge)
    }

    pub fn parent(&self, arg: usize) -> &NodeRef {
        &self.record.operands()[arg].edge
    }

    /// The metas of the operands.
    pub fn metas(&self) -> Metas {
        let mut metas: Metas = self.record.operands().iter().map(|operand| operand.meta.unpack()).collect();
        for (arg, meta) in self.extras().iter().flat_map(|extras| &extras.large_metas) {
            metas[*arg] = meta.clone();
        }
        metas
    }

    #[inline]
    pub fn output_ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        let first = self.id;
        (0..self.outputs.into()).map(move |index| first.plus(index))
    }

    #[inline]
    pub fn is_consumed(&self) -> bool {
        self.needs != Needs::NOTHING && self.record.shelf().is_empty()
    }

    #[inline]
    pub fn extras(&self) -> Option<&Extras> {
        self.extras.get()
    }

    #[inline]
    pub fn account(&self) -> Option<&Account> {
        self.extras()?.account.as_deref()
    }

    pub fn watch(&self) -> Option<&Watch> {
        self.extras()?.watch.as_deref()
    }

    #[inline]
    pub fn verifies(&self) -> bool {
        self.extras().is_some_and(|extras| extras.verifies)
    }

    #[inline]
    pub fn has_hooks(&self) -> bool {
        self.extras().is_some_and(|extras| extras.hooks.any())
    }

    /// The hooks on the result `id` at this moment.
    pub fn hooks_on(&self, id: NodeId) -> Chain {
        self.extras().map(|extras| extras.hooks.on(id)).unwrap_or_default()
    }

    pub(super) fn hooks(&self) -> &Hooks {
        &self.extras.get_or_init(Box::default).hooks
    }
}

/// A leaf's node only lets its clones share hooks. Passes end at it.
struct Leaf;

impl Record for Leaf {
    fn op(&self) -> Op {
        unreachable!("no op made a leaf")
    }

    fn operands(&self) -> &[Operand] {
        &[]
    }

    fn operands_mut(&mut self) -> &mut [Operand] {
        &mut []
    }

    fn shelf(&self) -> &dyn Claim {
        unreachable!("a leaf needs nothing")
    }

    fn step(&self, _: &Node, _: Needs, _: &mut Pass) {
        unreachable!("a leaf has no step")
    }
}

impl Operand {
    #[inline]
    fn unlink(&mut self) -> Option<Arc<Node>> {
        match mem::replace(&mut self.edge.origin, Origin::Constant(Mark::Plain)) {
            Origin::Node(node) => Some(node),
            Origin::Constant(_) => None,
        }
    }
}

impl Default for Operand {
    #[inline]
    fn default() -> Self {
        Self { edge: NodeRef::NONE, meta: PackedMeta::default() }
    }
}

impl Drop for Operand {
    #[inline]
    fn drop(&mut self) {
        if let Some(node) = self.unlink() {
            release(node);
        }
    }
}

/// Unlinks through a worklist: the derived drop would recurse once per op.
fn release(node: Arc<Node>) {
    let mut orphans: SmallVec<[Arc<Node>; 4]> = SmallVec::new();
    orphans.push(node);
    while let Some(mut orphan) = orphans.pop() {
        if Arc::strong_count(&orphan) == 1
            && let Some(node) = Arc::get_mut(&mut orphan)
        {
            node.record.operands_mut().iter_mut().filter_map(Operand::unlink).for_each(|parent| orphans.push(parent));
        }
    }
}
