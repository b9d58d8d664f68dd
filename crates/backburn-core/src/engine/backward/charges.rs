//! Booking the gradients and temporaries of a backward pass with the budgets that its nodes were recorded under.
//!
//! Before a step, room is made for what its rule is expected to make. After it, the charge is what the sums really hold:
//! a buffer that several gradients share counts once, and a piece counts as a piece.

use alloc::sync::Arc;
use alloc::vec::Vec;

use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashSet};

use super::plan::GradientMask;
use crate::engine::graph::{Edge, Node, NodeRef};
use crate::memory::ledger::{AnyLedger, Charge, PassEnd, SMALL};
use crate::memory::{Open, Site};
use crate::meta::Meta;
use crate::ops::Op;
use crate::ops::machine::{Machine, Val};
use crate::ops::rule::Sums;
use crate::scope::Modes;
use crate::{NodeId, Phase};

/// The room that the gradients of activations take. Those of parameters are only reported.
///
/// Dropping it ends the step of each budget, however the pass has ended.
pub(super) struct Charges {
    /// One for each ledger that the pass has met, and the one of the running step.
    tabs: Vec<Tab>,
    current: Option<usize>,
    gradients: HashMap<NodeId, Booked>,
    /// How many gradients lie in each buffer that shows.
    sharers: HashMap<usize, usize>,
    parameters: HashSet<NodeId>,
    pub end: PassEnd,
}

struct Tab {
    charge: Charge,
    gradient_bytes: usize,
}

/// What is charged for one gradient.
struct Booked {
    tab: usize,
    /// The address and the size of its buffer, if that shows.
    buffer: Option<(usize, usize)>,
    other_bytes: usize,
}

impl Charges {
    pub fn new() -> Self {
        let (tabs, gradients, sharers, parameters) = Default::default();
        Self { tabs, current: None, gradients, sharers, parameters, end: PassEnd::Unfinished }
    }

    /// Puts the steps that were recorded under no budget under the open one, for a pass from `root`.
    pub fn seed<M: Machine>(&mut self, root: &Val<M>) {
        if let Some(budget) = Open::under(Modes::current()).budget {
            self.current = Some(self.tab(&(budget.ledger(root) as _)));
        }
    }

    /// Whether any budget has a part in the pass so far.
    #[inline]
    pub fn are_needed(&self, node: &Node) -> bool {
        self.current.is_some() || node.account().is_some()
    }

    /// Tells the node's ledger that its step begins. Tells whether the step is large enough to be booked.
    pub fn begin_step(&mut self, node: &Node, metas: &[Meta]) -> bool {
        let account = node.account();
        self.current = account.map(|account| self.tab(&account.ledger)).or(self.current);
        let tab = self.current.filter(|_| account.is_some() || metas.iter().any(|meta| meta.bytes() >= SMALL));
        tab.inspect(|&tab| self.ledger(tab).begin_step(Site::new(node.kind(), Phase::Backward, metas), account))
            .is_some()
    }

    /// Makes room for all that the node's rule makes.
    pub fn make_room<M: Machine>(&mut self, node: &Node, metas: &[Meta], mask: &GradientMask, sums: &Sums<M>) {
        let (Some(tab), op) = (self.current, node.record.op()) else { return };
        let is_dense = sums.dense(node.id).and_then(|grad| M::storage(&grad.0)).is_none_or(|storage| storage.is_dense);
        // An assignment takes the piece that the next one gave as it is.
        let joins = node.output_ids().filter(|_| !matches!(op, Op::SliceAssign(_))).map(|id| sums.piece_bytes(id)[1]);
        let workspace = op.step_workspace(M::processor(metas[0].dtype), metas);
        let (mut room, mut of_parameters) = (workspace + joins.sum::<usize>(), 0);
        for (arg, edge) in node.edges().enumerate().filter(|(_, edge)| mask.wants(*edge)) {
            let bytes = metas[arg].bytes();
            if edge.is_leaf() && self.parameters.insert(edge.id()) {
                of_parameters += bytes;
            }
            if (!is_of_parameter(edge) || sums.has_dense(edge.id())) && op.makes_gradient(arg, metas, is_dense) {
                room += bytes;
            }
        }
        if workspace + of_parameters > 0 {
            self.ledger(tab).note_step(workspace, of_parameters);
        }
        let Tab { charge, gradient_bytes } = &mut self.tabs[tab];
        charge.resize(*gradient_bytes + room);
        charge.ledger.enforce();
    }

    /// Charges what the sums hold now that the node's step has run, if that `was_booked`.
    pub fn end_step<M: Machine>(&mut self, node: &Arc<Node>, was_booked: bool, sums: &Sums<M>) {
        node.output_ids().for_each(|id| self.release(id));
        if let Some(tab) = self.current.filter(|_| was_booked) {
            let changes_ledger = self.tabs.len() > 1 || matches!(node.record.op(), Op::ToDevice(_));
            // All go first, since a new buffer may have the address of one that the step has freed.
            node.edges().for_each(|edge| self.release(edge.id()));
            for (arg, edge) in node.edges().enumerate().filter(|(_, edge)| edge.is_tracked()) {
                let tab = changes_ledger.then(|| self.tab_of(&node.parent(arg))).flatten().unwrap_or(tab);
                self.book(edge, tab, sums);
            }
        }
        self.tabs.iter_mut().for_each(|Tab { charge, gradient_bytes }| charge.resize(*gradient_bytes));
    }

    /// Charges the gradient that a pass starts with.
    pub fn book_seed<M: Machine>(&mut self, root: &NodeRef, sums: &Sums<M>) {
        self.current = self.tab_of(root).or(self.current);
        self.current.into_iter().for_each(|tab| self.book(root.edge(), tab, sums));
    }

    fn book<M: Machine>(&mut self, edge: Edge, tab: usize, sums: &Sums<M>) {
        self.release(edge.id());
        let dense = sums.dense(edge.id()).filter(|_| !is_of_parameter(edge));
        let buffer = dense.and_then(|dense| M::storage(&dense.0)).map(|storage| (storage.address, storage.bytes));
        let unseen = dense.filter(|_| buffer.is_none()).map_or(0, |dense| M::bytes(&dense.0));
        let other_bytes = unseen + if is_of_parameter(edge) { 0 } else { sums.piece_bytes(edge.id())[0] };
        self.tabs[tab].gradient_bytes += other_bytes;
        if let Some((address, bytes)) = buffer {
            let sharers = self.sharers.entry(address).or_default();
            self.tabs[tab].gradient_bytes += if *sharers == 0 { bytes } else { 0 };
            *sharers += 1;
        }
        if buffer.is_some() || other_bytes > 0 {
            self.gradients.insert(edge.id(), Booked { tab, buffer, other_bytes });
        }
    }

    fn release(&mut self, id: NodeId) {
        let Some(Booked { tab, buffer, mut other_bytes }) = self.gradients.remove(&id) else { return };
        if let Some((address, bytes)) = buffer
            && let Entry::Occupied(sharers) = self.sharers.entry(address)
            && let Entry::Vacant(_) = sharers.replace_entry_with(|_, count| Some(count - 1).filter(|&left| left > 0))
        {
            other_bytes += bytes;
        }
        self.tabs[tab].gradient_bytes = self.tabs[tab].gradient_bytes.saturating_sub(other_bytes);
    }

    fn tab_of(&mut self, value: &NodeRef) -> Option<usize> {
        Some(self.tab(&value.node()?.account()?.ledger))
    }

    fn tab(&mut self, ledger: &Arc<dyn AnyLedger>) -> usize {
        self.tabs.iter().position(|tab| Arc::ptr_eq(&tab.charge.ledger, ledger)).unwrap_or_else(|| {
            self.tabs.push(Tab { charge: Charge::new(ledger.clone()), gradient_bytes: 0 });
            self.tabs.len() - 1
        })
    }

    fn ledger(&self, tab: usize) -> &dyn AnyLedger {
        &*self.tabs[tab].charge.ledger
    }
}

fn is_of_parameter(edge: Edge) -> bool {
    edge.is_leaf() || edge.is_view_of_parameter()
}

impl Drop for Charges {
    fn drop(&mut self) {
        for Tab { charge, .. } in &mut self.tabs {
            charge.resize(0);
            charge.ledger.end_pass(self.end);
        }
    }
}
