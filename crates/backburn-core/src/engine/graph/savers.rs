//! The nodes that this thread recorded and that save something large.
//!
//! Links lead only from a node to its parents. This list is how a pass finds the branches that hang off what it has
//! consumed. It owns no node, and takes no memory while none is alive.

use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;

use super::Node;

/// The elements of an operand from which a saved value outweighs the nodes that would stay anyway.
pub(super) const LARGE: usize = 256;

#[derive(Default)]
struct Savers {
    nodes: Vec<Weak<Node>>,
    /// How many steps passes must run before another search is worth its time.
    debt: usize,
}

pub(super) fn add(node: &Arc<Node>) {
    with(|Savers { nodes, .. }| {
        if nodes.len() == nodes.capacity() {
            nodes.retain(|node| node.strong_count() > 0);
            nodes.reserve(nodes.len());
        }
        nodes.push(Arc::downgrade(node));
    });
}

/// Graphs are dropped from their young end, so looking there is enough to empty the list with its last node.
pub(super) fn forget_dropped() {
    with(|savers| {
        while savers.nodes.pop_if(|node| node.strong_count() == 0).is_some() {}
        if savers.nodes.is_empty() {
            *savers = Savers::default();
        }
    });
}

/// Shows the nodes that still hold their values to `search`, after a pass of so many `steps`.
///
/// `search` tells how many nodes it visited, and is not called again until passes have run as many steps. So a long
/// history that stays alive costs each pass no more than its own length.
pub(crate) fn search(steps: usize, search: impl FnOnce(Vec<Arc<Node>>) -> usize) {
    let listed = with(|savers| {
        savers.debt = savers.debt.saturating_sub(steps);
        if savers.debt > 0 { Vec::new() } else { core::mem::take(&mut savers.nodes) }
    });
    let unconsumed = |node: &Weak<Node>| node.upgrade().filter(|node| !node.is_consumed());
    let nodes: Vec<_> = listed.iter().flatten().filter_map(unconsumed).collect();
    if !nodes.is_empty() {
        let visited = search(nodes);
        let staying: Vec<_> = listed.into_iter().flatten().filter(|node| unconsumed(node).is_some()).collect();
        with(|savers| {
            savers.nodes.extend(staying);
            savers.debt = visited;
        });
    }
}

/// `work` must drop no node. It does not run once the thread's storage is gone.
#[cfg(feature = "std")]
fn with<T>(work: impl FnOnce(&mut Savers) -> T) -> Option<T> {
    std::thread_local!(static SAVERS: core::cell::RefCell<Savers> = core::cell::RefCell::default());
    SAVERS.try_with(|savers| work(&mut savers.borrow_mut())).ok()
}

/// A list that all threads shared would put a lock on each op's path, so without `std` there is none.
#[cfg(not(feature = "std"))]
fn with<T>(_: impl FnOnce(&mut Savers) -> T) -> Option<T> {
    None
}
