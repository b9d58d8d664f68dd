//! The links by which a node owns its parents.

use alloc::sync::Arc;

use portable_atomic::Ordering::Relaxed;
use smallvec::SmallVec;

use super::edge::Origin;
use super::{Nature, Node, NodeRef};

/// An operand's hold on its node. It is empty if the operand is a constant, or the link was cut.
#[derive(Default)]
pub(crate) struct Link(Option<Arc<Node>>);

impl Link {
    #[inline]
    pub fn to(parent: NodeRef) -> Self {
        let Origin::Node(node) = parent.origin else { return Self(None) };
        match node.nature {
            // Nothing asks whether a tensor holds a leaf, and threads that share one would contend for its count.
            Nature::Leaf => {}
            // No other link exists or can be made meanwhile, which spares most ops a locked instruction.
            _ if Arc::strong_count(&node) == 1 => node.links.store(1, Relaxed),
            _ => _ = node.links.fetch_add(1, Relaxed),
        }
        Self(Some(node))
    }

    #[inline]
    pub fn node(&self) -> Option<&Arc<Node>> {
        self.0.as_ref()
    }

    #[inline]
    fn unlink(&mut self) -> Option<Arc<Node>> {
        let node = self.0.take()?;
        if node.nature != Nature::Leaf && Arc::strong_count(&node) > 1 {
            node.links.fetch_sub(1, Relaxed);
        }
        Some(node)
    }
}

impl Drop for Link {
    #[inline]
    fn drop(&mut self) {
        if let Some(node) = self.unlink().filter(is_last_of_an_op) {
            release(node);
        }
    }
}

#[inline]
fn is_last_of_an_op(node: &Arc<Node>) -> bool {
    node.nature != Nature::Leaf && Arc::strong_count(node) == 1
}

/// Unlinks through a worklist: the derived drop would recurse once per op.
fn release(node: Arc<Node>) {
    let mut orphans: SmallVec<[Arc<Node>; 4]> = SmallVec::new();
    orphans.push(node);
    while let Some(orphan) = orphans.pop() {
        if is_last_of_an_op(&orphan) {
            orphan.record.state().with_links(&mut |links| orphans.extend(links.iter_mut().filter_map(Link::unlink)));
        }
    }
}
