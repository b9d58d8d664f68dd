//! Booking the gradients and temporaries of a backward pass with the budgets that its nodes were recorded under.

use alloc::sync::Arc;
use alloc::vec::Vec;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::plan::GradientMask;
use crate::NodeId;
use crate::engine::graph::{Node, NodeRef};
use crate::memory::ledger::{AnyLedger, Charge};
use crate::meta::Meta;

/// The room that the gradients of activations take. Those of parameters are not charged.
#[derive(Default)]
pub(super) struct Charges {
    gradients: HashMap<NodeId, Charge>,
    met: Vec<Arc<dyn AnyLedger>>,
}

impl Charges {
    /// Tells the node's ledger that its step begins.
    pub fn begin_step(&mut self, node: &Node, metas: &[Meta]) {
        let Some(account) = node.account() else { return };
        if !self.met.iter().any(|ledger| Arc::ptr_eq(ledger, &account.ledger)) {
            self.met.push(account.ledger.clone());
        }
        account.begin_step(node.kind(), metas);
    }

    /// Makes room for a gradient of `value`. A further one is added to the first, so its charge is given back.
    pub fn expect_gradient(&mut self, value: &NodeRef, bytes: usize) -> Option<Charge> {
        let charge = value.node()?.account()?.charge(bytes);
        match self.gradients.entry(value.id) {
            Entry::Occupied(_) => Some(charge),
            Entry::Vacant(entry) => {
                entry.insert(charge);
                None
            }
        }
    }

    /// Makes room for all that the node's rule makes. Gives the charges that end with the step.
    pub fn make_room(&mut self, node: &Arc<Node>, metas: &[Meta], mask: &GradientMask) -> Vec<Charge> {
        let results = (0..metas.len()).filter(|&arg| node.edge(arg).is_result() && mask.wants(node.edge(arg)));
        let mut passing: Vec<_> =
            results.filter_map(|arg| self.expect_gradient(&node.parent(arg), metas[arg].bytes())).collect();
        passing.extend(node.output_ids().filter_map(|id| self.gradients.remove(&id)));
        if let Some(account) = node.account() {
            passing.extend((account.scratch > 0).then(|| account.charge(account.scratch)));
            account.ledger.enforce();
        }
        passing
    }

    /// Whether any budget has a part in the pass so far.
    #[inline]
    pub fn are_needed(&self, node: &Node) -> bool {
        node.account().is_some() || !self.met.is_empty()
    }

    pub fn end_pass(self) {
        drop(self.gradients);
        self.met.iter().for_each(|ledger| ledger.end_pass());
    }
}
