//! Finding the steps of a pass, and claiming their saved values.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cmp::Reverse;

use hashbrown::HashSet;

use super::AtConsumed;
use super::stores::Stores;
use super::{Graph, Remains, Request};
use crate::NodeId;
use crate::engine::graph::{Edge, HookChain, Nature, Node, NodeRef, Tracked};
use crate::ops::OpKind;
use crate::ops::machine::{Machine, Values};
use crate::ops::rule::{Needs, Role};
use crate::{Error, error};

/// A node to visit, and the saved values that this pass reads there.
#[derive(Clone)]
pub struct Visit {
    pub node: Arc<Node>,
    pub needs: Needs,
}

/// Which values get a gradient in a pass.
#[derive(Default)]
pub struct GradientMask {
    /// The values that get a gradient, if not all tracked ones do.
    wanted: Option<HashSet<NodeId>>,
    targets: HashSet<NodeId>,
}

impl GradientMask {
    #[inline]
    pub fn wants(&self, value: Edge) -> bool {
        value.is_tracked() && self.wanted.as_ref().is_none_or(|wanted| wanted.contains(&value.id()))
    }

    #[inline]
    pub fn has_targets(&self) -> bool {
        !self.targets.is_empty()
    }

    pub fn is_target(&self, id: NodeId) -> bool {
        self.targets.contains(&id)
    }
}

/// The hooks on the values at which the pass ends, in order of id.
pub type Ends = BTreeMap<NodeId, HookChain>;

pub struct Plan {
    /// Youngest first. The order depends on the forward pass alone, so sums are repeatable.
    pub steps: Vec<Visit>,
    pub mask: GradientMask,
    pub ends: Ends,
    /// Each leaf behind the roots, after the constant that it was made from. A leaf may come more than once.
    pub leaves: Vec<(NodeId, NodeId)>,
    /// What is to be known of the history of the nodes that the pass consumes.
    pub remains: Remains,
}

impl Plan {
    pub fn new<M: Values>(roots: &[NodeRef], request: &Request<M>) -> Self {
        let targets = request.targets.as_deref().unwrap_or_default();
        // Operands are older than results, so nothing at or before the oldest target leads to one. Stopping there
        // keeps a derivative inside a long loop from costing as much as the loop so far.
        let horizon = targets.iter().map(|target| target.id()).min().unwrap_or(NodeId::NONE);
        let (mut hooked, mut leaves, mut remains) = (Vec::new(), Vec::new(), Remains::default());
        let mut steps = walk(roots, |id, node| {
            if node.has_hooks() {
                hooked.push(NodeRef::result(node, id.since(node.id) as usize));
            }
            if node.nature == Nature::Leaf {
                add_leaf(&mut leaves, (node.record.constant(), id));
                return false;
            }
            let goes_on = node.id > horizon && !(request.at_consumed == AtConsumed::Stop && node.is_consumed());
            remains.note(node, goes_on);
            goes_on
        });
        leaves.iter().for_each(|&(_, leaf)| remains.note_leaf(leaf));
        steps.sort_unstable_by_key(|step| Reverse(step.node.id));
        let mut mask = GradientMask { wanted: None, targets: targets.iter().map(|target| target.id()).collect() };
        if request.targets.is_some() {
            let lay_behind = |node: &Node, remains: &Remains| targets.iter().any(|&to| remains.may_lead(node, to));
            mask.wanted = Some(prune(&mut steps, roots, |value| mask.is_target(value.id()), lay_behind));
        } else if request.at_consumed == AtConsumed::Stop {
            mask.wanted = Some(prune(&mut steps, roots, Edge::is_leaf, |_, _| false));
        }

        let runs =
            |node: &Arc<Node>| steps.binary_search_by_key(&Reverse(node.id), |step| Reverse(step.node.id)).is_ok();
        let mut ends = Ends::new();
        for end in hooked.into_iter().filter(|end| mask.wants(end.edge()) && !end.node().is_some_and(runs)) {
            ends.entry(end.id).or_insert_with(|| end.source().map(|node| node.hooks_on(end.id)).unwrap_or_default());
        }
        Self { steps, mask, ends, leaves, remains }
    }
}

/// A weight that a long loop uses in every turn must not make the list as long as the loop.
#[inline]
fn add_leaf(leaves: &mut Vec<(NodeId, NodeId)>, leaf: (NodeId, NodeId)) {
    if leaves.last() == Some(&leaf) {
        return;
    }
    if leaves.len() == leaves.capacity() {
        leaves.sort_unstable();
        leaves.dedup();
        leaves.reserve(leaves.len().max(8));
    }
    leaves.push(leaf);
}

/// The ops behind `roots`, in no order. `follow` is shown each tracked value on the way, the roots included, with its
/// node, and says whether to go through that.
pub(super) fn walk(roots: &[NodeRef], mut follow: impl FnMut(NodeId, &Arc<Node>) -> bool) -> Vec<Visit> {
    let (mut steps, mut found, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    let mut visit = |id: NodeId, node: &Arc<Node>, found: &mut Vec<Visit>| {
        // A node with one owner can be reached through this edge only.
        if follow(id, node) && node.nature != Nature::Leaf && (Arc::strong_count(node) == 1 || seen.insert(node.id)) {
            found.push(Visit { node: node.clone(), needs: node.needs });
        }
    };
    roots.iter().filter_map(|root| Some((root.id, root.source()?))).for_each(|(id, node)| visit(id, node, &mut found));
    while let Some(step) = found.pop() {
        step.node.record.state().with_links(&mut |links| {
            for (edge, link) in step.node.edges().zip(links) {
                link.node().into_iter().for_each(|parent| visit(edge.id(), parent, &mut found));
            }
        });
        steps.push(step);
    }
    steps
}

/// Keeps the steps that lead to a goal, each with only the values that those paths read. Gives what gets a gradient.
///
/// `lay_behind` tells whether a goal may have been in the history of a node that has let go of it.
fn prune(
    steps: &mut Vec<Visit>,
    roots: &[NodeRef],
    is_goal: impl Fn(Edge) -> bool,
    lay_behind: impl Fn(&Node, &Remains) -> bool,
) -> HashSet<NodeId> {
    let mut wanted: HashSet<NodeId> = roots.iter().filter(|root| is_goal(root.edge())).map(|root| root.id).collect();
    steps.reverse();
    steps.retain_mut(|Visit { node, needs }| {
        let (op, mut leads_to_goal) = (node.record.op(), node.remains().is_some_and(|known| lay_behind(node, known)));
        *needs = Needs::NOTHING;
        for (arg, edge) in node.edges().enumerate() {
            if edge.is_tracked() && (is_goal(edge) || wanted.contains(&edge.id())) {
                wanted.insert(edge.id());
                (leads_to_goal, *needs) = (true, *needs | op.needs(arg));
            }
        }
        wanted.extend(node.output_ids().filter(|_| leads_to_goal));
        leads_to_goal
    });
    steps.reverse();
    wanted
}

/// Whether every leaf behind `roots` is one of `leaves`.
pub fn depends_only_on(roots: &[NodeRef], leaves: &[NodeId]) -> bool {
    let oldest = leaves.iter().min().copied();
    let (leaves, mut only): (HashSet<_>, _) = (leaves.iter().collect(), true);
    walk(roots, |id, node| {
        // What is older than all of them has some other leaf behind it.
        only &=
            if node.nature == Nature::Leaf { leaves.contains(&id) } else { oldest.is_some_and(|oldest| id > oldest) };
        only
    });
    only
}

/// Stores with the saved values of all `steps`, which are to run in this order, or an error and nothing changed.
/// Unless the graph is retained, the values leave it.
pub fn claim(steps: &[Visit], graph: Graph) -> Result<Stores, Error> {
    let is_barred =
        |Visit { node, needs }: &&Visit| node.is_consumed() && (*needs != Needs::NOTHING || node.remains().is_some());
    // Looking first keeps a pass that must fail from disturbing one on another thread.
    if let Some(step) = steps.iter().find(is_barred) {
        return Err(refusal(&step.node));
    }
    let mut stores = Stores::default();
    for (index, Visit { node, needs }) in steps.iter().enumerate() {
        if *needs != Needs::NOTHING && !node.record.state().claim(&node.flags, node.needs, *needs, graph, &mut stores) {
            for Visit { node, .. } in
                steps[..index].iter().rev().filter(|step| graph == Graph::Consume && step.needs != Needs::NOTHING)
            {
                node.record.state().restore(&node.flags, &mut stores);
            }
            return Err(refusal(node));
        }
    }
    stores.count_reads();
    Ok(stores)
}

/// A node that saved nothing is barred only because of one behind it, so that one is named.
fn refusal(node: &Node) -> Error {
    let behind = node.remains().filter(|_| node.needs == Needs::NOTHING).and_then(|remains| remains.refusal.clone());
    behind.unwrap_or_else(|| consumed(node))
}

pub(super) fn consumed(node: &Node) -> Error {
    Error::Consumed { op: node.kind(), shapes: error::shapes(&node.metas()) }
}

/// The steps between `inputs` and `outputs`, each as its op and whether its rule reads a value that moves with the inputs.
pub fn steps_between<M: Machine>(inputs: &[Tracked<M>], outputs: &[Tracked<M>]) -> Vec<(OpKind, bool)> {
    let mut request = Request::<M>::new(Vec::new());
    request.target(inputs);
    let Plan { steps, mask, .. } =
        Plan::new(&Vec::from_iter(outputs.iter().map(|output| output.node.clone())), &request);
    let describe = |Visit { node, needs }: &Visit| {
        let moves = |role| if let Role::Input(arg) = role { mask.wants(node.parent(arg).edge()) } else { true };
        (node.kind(), needs.each().map(Needs::role).any(moves))
    };
    steps.iter().map(describe).collect()
}
