//! Freeing what no pass can use any more.
//!
//! No pass gets past a node whose saved values are gone, so that node lets go of its parents. Nor has a pass any use
//! for a node whose parents are all of that kind, unless a tensor still holds one of them and could ask for its
//! gradient. So a loss that is kept holds no history, and a metric that hangs off a consumed graph no activation.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cmp::Reverse;

use smallvec::SmallVec;

use super::plan::{self, Visit};
use crate::Error;
use crate::NodeId;
use crate::engine::graph::{Edge, Node, NodeRef, savers};
use crate::ops::rule::Needs;

/// What is known of the history that some nodes have let go of. It is enough to refuse a pass that would have
/// needed that history, and to let one run that asks only for other gradients.
#[derive(Default)]
pub(crate) struct Remains {
    /// The first and last id of a few ranges, in order, which cover the leaves.
    leaves: SmallVec<[[NodeId; 2]; Self::RANGES + 1]>,
    oldest_op: Option<NodeId>,
    pub(super) refusal: Option<Error>,
}

impl Remains {
    /// An optimizer step renews the parameters of one model together, so a few ranges tell models apart.
    const RANGES: usize = 4;

    pub(super) fn note_leaf(&mut self, id: NodeId) {
        self.cover([id; 2]);
    }

    /// Adds the op `node` to the history. Unless it `is_followed`, anything older may lie behind it.
    #[inline]
    pub(super) fn note(&mut self, node: &Node, is_followed: bool) {
        match node.remains() {
            Some(earlier) => self.absorb(earlier),
            None if is_followed => self.reach_back_to(node.id),
            None => {
                self.cover([NodeId::NONE, node.id]);
                self.reach_back_to(NodeId::NONE);
            }
        }
    }

    /// Whether `target` may have been behind `node`.
    pub(super) fn may_lead(&self, node: &Node, target: Edge) -> bool {
        let id = target.id();
        id < node.id
            && match target.is_leaf() {
                true => self.leaves.iter().any(|&[first, last]| (first..=last).contains(&id)),
                false => self.oldest_op.is_some_and(|oldest| oldest <= id),
            }
    }

    fn absorb(&mut self, earlier: &Self) {
        earlier.leaves.iter().for_each(|&range| self.cover(range));
        earlier.oldest_op.into_iter().for_each(|id| self.reach_back_to(id));
        self.refusal = self.refusal.take().or_else(|| earlier.refusal.clone());
    }

    #[inline]
    fn reach_back_to(&mut self, id: NodeId) {
        self.oldest_op = Some(self.oldest_op.map_or(id, |oldest| oldest.min(id)));
    }

    /// Where there would be too many ranges, the two closest become one.
    fn cover(&mut self, range: [NodeId; 2]) {
        let leaves = &mut self.leaves;
        if leaves.iter().any(|&[first, last]| first <= range[0] && range[1] <= last) {
            return;
        }
        leaves.insert(leaves.partition_point(|other| *other < range), range);
        if leaves.len() > Self::RANGES {
            let gap = |next: &usize| leaves[*next][0].max(leaves[next - 1][1]).since(leaves[next - 1][1]);
            let next = (1..leaves.len()).min_by_key(gap).expect("there are several ranges");
            leaves[next - 1][1] = leaves.remove(next)[1].max(leaves[next - 1][1]);
        }
    }
}

/// Ends a pass that has consumed `steps`, youngest first, behind which lay what `remains` says.
pub(super) fn free(steps: Vec<Visit>, mut remains: Remains) {
    let count = steps.len();
    let Some(youngest) = steps.iter().find(|step| step.needs != Needs::NOTHING) else { return };
    remains.refusal = Some(plan::consumed(&youngest.node));
    let (remains, mut passable) = (Arc::new(remains), Vec::new());
    // Once the young nodes have let go, most of the older ones have no other owner, and just end.
    for step in steps.into_iter().filter(|step| Arc::strong_count(&step.node) > 1) {
        if step.node.is_consumed() { step.node.sever(&remains) } else { passable.push(step) }
    }
    sever_dead_ends(passable);
    savers::search(count, |savers| {
        let roots: Vec<_> = savers.into_iter().map(|node| NodeRef::result(&node, 0)).collect();
        let mut branches = plan::walk(&roots, |_, node| node.remains().is_none());
        drop(roots);
        branches.sort_unstable_by_key(|step| Reverse(step.node.id));
        let visited = branches.len();
        sever_dead_ends(branches);
        visited
    });
}

/// Severs those of `steps`, which come youngest first, that lead to nothing of which a gradient can be asked.
fn sever_dead_ends(mut steps: Vec<Visit>) {
    while let Some(Visit { node, .. }) = steps.pop() {
        let mut behind: Option<SmallVec<[Arc<Remains>; 2]>> = None;
        node.record.state().with_links(&mut |links| {
            let parents = links.iter().filter_map(|link| link.node());
            behind = parents.map(|parent| parent.remains().filter(|_| !parent.is_held()).cloned()).collect();
        });
        match behind.as_deref() {
            None | Some([]) => {}
            Some([first, others @ ..]) if others.iter().all(|other| Arc::ptr_eq(first, other)) => node.sever(first),
            Some(all) => {
                let mut joined = Remains::default();
                all.iter().for_each(|one| joined.absorb(one));
                node.sever(&Arc::new(joined));
            }
        }
    }
}
