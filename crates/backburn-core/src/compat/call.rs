//! A custom kernel on its way into the graph.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::type_name;

use super::{BackwardStates, Checkpointer, RetroForward};
use crate::engine::backward::GradientMaps;
use crate::engine::graph::{NodeRef, Tracked};
use crate::engine::once::{Again, Once, Pullback, label};
use crate::lower::{Concrete, Eager, Kernels, Value};
use crate::ops::machine::Val;
use crate::strategy::CheckpointStrategy;
use crate::{NodeId, scope};

/// What is known of an op with `N` inputs before it is recorded.
pub struct KernelCall<K: Kernels, const N: usize> {
    /// The inputs.
    pub nodes: [NodeRef; N],
    /// What its rule reads.
    pub saved: Vec<Tracked<Eager<K>>>,
    /// How its result is computed again, if it can be.
    pub retro: Option<Box<dyn RetroForward>>,
    /// What that reads.
    pub sources: Vec<Tracked<Eager<K>>>,
}

/// The inputs that need a gradient, and the result. They carry an id and no history.
pub type Edges<const N: usize> = ([Option<NodeRef>; N], NodeRef);

/// Is given the gradient of the result, and gives those of the inputs.
pub trait KernelRule<const N: usize>:
    FnOnce(Edges<N>, GradientMaps, &mut Checkpointer) -> GradientMaps + Send + 'static
{
}

impl<F: FnOnce(Edges<N>, GradientMaps, &mut Checkpointer) -> GradientMaps + Send + 'static, const N: usize>
    KernelRule<N> for F
{
}

impl<K: Kernels, const N: usize> KernelCall<K, N> {
    /// An op of these inputs that saves nothing.
    pub fn new(nodes: [NodeRef; N]) -> Self {
        Self { nodes, saved: Vec::new(), retro: None, sources: Vec::new() }
    }

    /// Whether the op will have a backward step.
    pub fn is_tracked(&self) -> bool {
        self.nodes.iter().any(NodeRef::is_tracked) && !scope::is_paused()
    }

    /// Records the op under the strategy `S` and the name of the type `Name`, and gives its `output` a history.
    pub fn record<S: CheckpointStrategy, Name>(self, output: K::Float, rule: impl KernelRule<N>) -> Tracked<Eager<K>> {
        let name = short_name(type_name::<Name>());
        let (id, rule) = self.pullback(rule);
        let Self { nodes, saved, retro, sources } = self;
        let again = retro.map(|retro| again(name, retro, sources, id));
        Once { name, parents: nodes.into(), saved, output: Value::float(output), again, rule }.record::<S>()
    }

    /// `rule` as the engine calls it, and the id by which it knows the result. The real one is not known before the op
    /// is recorded.
    pub(super) fn pullback(&self, rule: impl KernelRule<N>) -> (NodeId, Box<Pullback<Eager<K>>>) {
        let (id, saved_ids) = (NodeId::reserve(1), ids(&self.saved));
        let edges = (self.nodes.each_ref().map(|node| node.is_tracked().then(|| label(node.id))), label(id));
        let pullback = move |grad: Concrete<K>, saved| {
            let mut grads = GradientMaps::default();
            grads.register(id, Value::<K>::float(grad.for_users()));
            rule(edges, grads, &mut Checkpointer(states::<K>(&saved_ids, saved))).registered(id)
        };
        (id, Box::new(pullback))
    }
}

fn again<K: Kernels>(
    name: &'static str,
    retro: Box<dyn RetroForward>,
    sources: Vec<Tracked<Eager<K>>>,
    result: NodeId,
) -> Again<Eager<K>> {
    let ids = ids(&sources);
    let compute = Box::new(move |values| {
        let mut states = states::<K>(&ids, values);
        retro.forward(&mut states, result);
        Value::float(states.take(result).unwrap_or_else(|| {
            panic!("the `RetroForward` of the custom op `{name}` gave no result. Save it as `out_node`")
        }))
    });
    Again { sources, compute }
}

fn ids<K: Kernels>(tensors: &[Tracked<Eager<K>>]) -> Vec<NodeId> {
    tensors.iter().map(|tensor| tensor.node.id).collect()
}

fn states<K: Kernels>(ids: &[NodeId], values: Vec<Concrete<K>>) -> BackwardStates {
    BackwardStates::of(ids, values.into_iter().map(Val::for_users))
}

/// The name of a type without its path and its parameters. The path may have parameters of its own.
fn short_name(name: &str) -> &str {
    let mut depth = 0;
    let opens_parameters = |letter| {
        depth += i32::from(letter == '>') - i32::from(letter == '<');
        depth == 0
    };
    let end = if name.ends_with('>') { name.rfind(opens_parameters) } else { None };
    let path = &name[..end.unwrap_or(name.len())];
    path.rsplit("::").next().unwrap_or(path)
}
