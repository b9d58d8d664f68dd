//! A pass that is written down as a program instead of being run.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use hashbrown::HashMap;

use super::Request;
use super::charges::Charges;
use super::plan::{self, Plan};
use super::recorded::{read, refuse_replacing_hooks};
use super::{Graph, History};
use crate::Error;
use crate::NodeId;
use crate::engine::graph::{Edge, Tracked};
use crate::ops::machine::{Machine, Val};
use crate::ops::rule::{Needs, Role};
use crate::ops::{Alias, Op, OpKind};
use crate::program::{Builder, Program, ProgramError, Sweep, Symbol, SymbolicOp};
use crate::strategy::CheckpointStrategy;

/// A backward pass as a program, and the saved values that it reads.
pub struct Captured<M: Machine> {
    /// Its first feeds are the seeds, and its outputs the gradients.
    pub program: Program,
    /// The value for each feed after the seeds.
    pub saved: Vec<(String, Tracked<M>)>,
    /// Whether the program does all that the pass would. It calls no observer and moves nothing between devices.
    pub is_whole: bool,
}

/// The pass from `roots` to `targets`, each of which comes with the name of its seed or its gradient. The gradients of
/// targets with one name are added. The graph is retained.
pub fn capture<M: Machine, S: CheckpointStrategy>(
    roots: &[(String, Tracked<M>)],
    targets: &[(String, Tracked<M>)],
    history: History,
) -> Result<Captured<M>, Error> {
    let mut request = Request::<M>::new(Vec::new());
    request.target(targets.iter().map(|(_, target)| target));
    request.validate()?;
    let nodes: Vec<_> = roots.iter().map(|(_, root)| root.node.clone()).collect();
    let plan = Plan::new(&nodes, &request);
    refuse_replacing_hooks(&plan)?;
    let Plan { steps, mask, ends, .. } = plan;
    let is_whole =
        ends.is_empty() && !steps.iter().any(|step| step.node.has_hooks() || step.node.kind() == OpKind::ToDevice);
    let ops = steps.iter().map(|step| written(step.node.record.op().clone())).collect::<Result<Vec<_>, _>>()?;
    let mut charges = Charges::new();
    let mut stores = plan::claim(&steps, Graph::Retain)?;

    let (mut builder, mut sweep, mut saved) = (Builder::default(), Sweep::new(), Vec::new());
    builder.begin_backward();
    for (name, root) in roots {
        let seed = Symbol::placeholder(root.value.meta(), None);
        builder.feeds.push((name.clone(), seed.clone()));
        if mask.wants(root.node.edge()) {
            sweep.seed(root.node.id, seed);
        }
    }
    // A target may lie on the way to another, and its own step takes its gradient.
    let mut gradients: HashMap<NodeId, Symbol> = HashMap::new();
    let metas: HashMap<NodeId, _> = targets.iter().map(|(_, target)| (target.node.id, target.value.meta())).collect();
    let mut feeds: HashMap<NodeId, Symbol> = HashMap::new();
    for (step, op) in steps.into_iter().zip(ops) {
        let node = &step.node;
        let passed = node.output_ids().filter_map(|id| Some((id, sweep.gradient(id, metas.get(&id)?.clone()))));
        gradients.extend(passed);

        let mut feed = |(role, value): (Role, Option<Val<_>>)| {
            let value: Tracked<M> = value?.0;
            let id = match role {
                Role::Input(arg) => Some(node.edge(arg)).filter(|edge| edge.is_tracked()).map(Edge::id),
                Role::Output(index) => Some(node.id.plus(index)),
            };
            let known = id.and_then(|id| feeds.get(&id).cloned());
            Some(known.unwrap_or_else(|| {
                let name = format!("saved.{}.{}", saved.len(), node.kind());
                let feed = Symbol::placeholder(value.value.meta(), None);
                builder.feeds.push((name.clone(), feed.clone()));
                saved.push((name, value));
                feeds.extend(id.map(|id| (id, feed.clone())));
                feed
            }))
        };
        let values = step
            .needs
            .each()
            .map(Needs::role)
            .zip(read::<M, S>(&step, &mut stores, &mut charges, history))
            .map(&mut feed)
            .collect();
        let ids: Vec<_> = node.edges().map(|edge| mask.wants(edge).then_some(edge.id())).collect();
        let unbounded = node.edges().any(Edge::is_unbounded);
        let (results, metas) = ((node.id, node.outputs.into()), node.metas());
        sweep.step(SymbolicOp { op: &op, results, ids: &ids, metas: &metas, unbounded }, step.needs, values);
    }
    for (name, Tracked { node, value, .. }) in targets {
        let gradient = gradients.entry(node.id).or_insert_with(|| sweep.gradient(node.id, value.meta()));
        match builder.outputs.iter_mut().rev().find(|(own, _)| own == name) {
            Some((_, sum)) => *sum = sum.clone() + gradient.clone(),
            None => builder.outputs.push((name.clone(), gradient.clone())),
        }
    }
    Ok(Captured { program: builder.assemble()?, saved, is_whole })
}

/// The op whose rule stands for that of `op` in a program, which runs on one device.
fn written(op: Op) -> Result<Op, ProgramError> {
    const REMEDY: &str = "Trace the step with its backward pass, which records what the op's own rule computes";
    match op {
        Op::Custom(op) => Err(ProgramError::unsupported(op.0.name, REMEDY)),
        Op::ToDevice(_) => Ok(Alias.into()),
        op => Ok(op),
    }
}
