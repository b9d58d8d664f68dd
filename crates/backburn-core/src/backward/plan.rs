//! Finding the steps of a backward pass, and claiming their saved values.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cmp::Reverse;

use hashbrown::HashSet;

use super::Stash;
use crate::Error;
use crate::graph::{Node, NodeRef};
use crate::rule::Needs;

/// The nodes behind `root`, youngest first. The order depends on the forward pass alone, so sums are repeatable.
pub fn order(root: &NodeRef) -> Vec<&Node> {
    let mut nodes: Vec<&Node> = root.node().map(|node| &**node).into_iter().collect();
    let mut seen = HashSet::new();
    let mut next = 0;
    while let Some(&node) = nodes.get(next) {
        next += 1;
        for parent in node.parents.iter().filter_map(NodeRef::node) {
            // A node with one owner can be reached through this edge only.
            if Arc::strong_count(parent) == 1 || seen.insert(parent.id) {
                nodes.push(parent);
            }
        }
    }
    nodes.sort_unstable_by_key(|node| Reverse(node.id));
    nodes
}

/// Takes the saved values of all `steps`, in their order, or of none.
pub fn claim(steps: &[&Node]) -> Result<Vec<Box<dyn Stash>>, Error> {
    let savers = || steps.iter().filter(|node| node.needs != Needs::NOTHING);
    // Looking first keeps a pass that must fail from disturbing one on another thread.
    if let Some(node) = savers().find(|node| node.stash.lock().is_none()) {
        return Err(consumed(node));
    }
    let mut stashes = Vec::new();
    for node in savers() {
        let stash = node.stash.lock().take();
        let Some(stash) = stash else {
            savers().zip(stashes).for_each(|(node, stash)| *node.stash.lock() = Some(stash));
            return Err(consumed(node));
        };
        stashes.push(stash);
    }
    Ok(stashes)
}

fn consumed(node: &Node) -> Error {
    Error::Consumed { op: node.op.kind(), shapes: node.metas.iter().map(|meta| meta.shape.to_vec()).collect() }
}
