//! Nodes. Only their records know a value type, so one graph may span machines.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use once_cell::race::OnceBox;
use portable_atomic::AtomicU8;
use portable_atomic::Ordering::{Acquire, Relaxed, Release};

use super::edge::{Edge, Origin};
use super::hooks::{HookChain, Hooks};
use super::watch::Watch;
use super::{NodeRef, savers};
use crate::NodeId;
use crate::engine::backward::{AnySavedState, Remains, RunningPass};
use crate::memory::ledger::Account;
use crate::meta::{Meta, Metas, PackedMeta};
use crate::ops::rule::Needs;
use crate::ops::{Op, OpKind};

/// A leaf or a recorded op, in one allocation of just the size that the op needs.
pub(crate) struct Node<R: ?Sized = dyn Record> {
    /// The id of the first result; the others follow it.
    pub id: NodeId,
    pub outputs: u8,
    pub nature: Nature,
    pub flags: Flags,
    /// The values that the rule reads for the tracked operands.
    pub needs: Needs,
    /// How many of its owners are other nodes. A count that wraps only makes the node seem [held](Node::is_held).
    pub(super) links: AtomicU8,
    pub(super) extras: OnceBox<Extras>,
    pub record: R,
}

/// What has happened to a node.
#[derive(Default)]
pub(crate) struct Flags(AtomicU8);

impl Flags {
    /// Its saved values are gone, or no pass can get past it.
    const CONSUMED: u8 = 1;
    /// It is among the [`savers`].
    const LISTED: u8 = 2;

    pub(super) fn new(listed: bool) -> Self {
        Self(AtomicU8::new(if listed { Self::LISTED } else { 0 }))
    }

    /// To be called under the lock of the node's saved state.
    #[inline]
    pub fn set_consumed(&self, consumed: bool) {
        self.0.store(self.0.load(Relaxed) & !Self::CONSUMED | if consumed { Self::CONSUMED } else { 0 }, Release);
    }
}

impl Drop for Flags {
    #[inline]
    fn drop(&mut self) {
        if *self.0.get_mut() & Self::LISTED != 0 {
            savers::forget_dropped();
        }
    }
}

/// Whose memory a node's results take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nature {
    Leaf,
    ViewOfParameter,
    Activation,
    /// An activation in which an op took part that can turn numbers into infinities.
    Unbounded,
}

impl Nature {
    #[inline]
    pub(super) fn of_activation(is_unbounded: bool) -> Self {
        if is_unbounded { Self::Unbounded } else { Self::Activation }
    }

    #[inline]
    pub fn is_parameter(self) -> bool {
        matches!(self, Self::Leaf | Self::ViewOfParameter)
    }
}

/// The part of a node whose type depends on the op and the machine.
pub(crate) trait Record: Send + Sync {
    fn op(&self) -> Op;
    fn operands(&self) -> &[Operand];
    /// Where the links to the parents are, and the saved values wait for a backward pass.
    fn state(&self) -> &dyn AnySavedState;
    /// Runs the op's rule, on the machine that recorded it.
    fn step(&self, node: &Arc<Node>, needs: Needs, pass: &mut RunningPass);

    /// The constant that a leaf was made from.
    fn constant(&self) -> NodeId {
        NodeId::NONE
    }
}

/// What a node knows of one operand.
#[derive(Clone, Copy, Default)]
pub(crate) struct Operand {
    pub edge: Edge,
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
    /// Set once the links to the parents are cut.
    pub remains: OnceBox<Arc<Remains>>,
}

impl Node {
    /// A leaf with a new identity, made from the tensor `constant`.
    pub(super) fn leaf(constant: NodeId) -> Arc<Self> {
        Arc::new(Node {
            id: NodeId::reserve(1),
            outputs: 1,
            nature: Nature::Leaf,
            flags: Flags::default(),
            needs: Needs::NOTHING,
            links: AtomicU8::new(0),
            extras: OnceBox::new(),
            record: Leaf { constant },
        })
    }

    pub fn kind(&self) -> OpKind {
        self.record.op().kind()
    }

    #[inline]
    pub fn edges(&self) -> impl DoubleEndedIterator<Item = Edge> + ExactSizeIterator {
        self.record.operands().iter().map(|operand| operand.edge)
    }

    pub fn edge(&self, arg: usize) -> Edge {
        self.record.operands()[arg].edge
    }

    /// The node of operand `arg`, unless that is a constant or the link was cut.
    pub fn parent_node(&self, arg: usize) -> Option<Arc<Self>> {
        let mut parent = None;
        self.record.state().with_links(&mut |links| parent = links[arg].node().cloned());
        parent
    }

    /// The place of operand `arg` in the graph. If another pass has just cut the link, this consumed node stands in.
    pub fn parent(self: &Arc<Self>, arg: usize) -> NodeRef {
        let edge = self.edge(arg);
        let linked = || Origin::Node(self.parent_node(arg).unwrap_or_else(|| self.clone()));
        NodeRef { id: edge.id(), origin: edge.mark().map_or_else(linked, Origin::Constant) }
    }

    /// Whether anything but other nodes owns it, as a tensor does.
    pub fn is_held(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) > self.links.load(Relaxed) as usize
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
        self.flags.0.load(Acquire) & Flags::CONSUMED != 0
    }

    /// What is still known of its history, if the links to its parents are cut.
    #[inline]
    pub fn remains(&self) -> Option<&Arc<Remains>> {
        self.extras()?.remains.get()
    }

    /// Lets go of the saved values and the parents. No pass gets past the node from now on.
    pub fn sever(&self, remains: &Arc<Remains>) {
        self.extras.get_or_init(Box::default).remains.get_or_init(|| Box::new(remains.clone()));
        self.record.state().clear(&self.flags);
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
    pub fn hooks_on(&self, id: NodeId) -> HookChain {
        self.extras().map(|extras| extras.hooks.on(id)).unwrap_or_default()
    }

    pub(super) fn hooks(&self) -> &Hooks {
        &self.extras.get_or_init(Box::default).hooks
    }
}

/// A leaf's node only lets its clones share hooks. Passes end at it.
struct Leaf {
    constant: NodeId,
}

impl Record for Leaf {
    fn op(&self) -> Op {
        unreachable!("no op made a leaf")
    }

    fn operands(&self) -> &[Operand] {
        &[]
    }

    fn state(&self) -> &dyn AnySavedState {
        unreachable!("a leaf needs nothing")
    }

    fn step(&self, _: &Arc<Node>, _: Needs, _: &mut RunningPass) {
        unreachable!("a leaf has no step")
    }

    fn constant(&self) -> NodeId {
        self.constant
    }
}
