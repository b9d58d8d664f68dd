//! Passes whose results can be differentiated again.
//!
//! They run the same rules on the machine that records, with each saved value joined to its node again. The graph is
//! retained, since the new one points into it. These passes reach rules through [`Op`], so calling one compiles all.

use alloc::vec::Vec;

use hashbrown::HashMap;

use super::Graph;
use super::charges::Charges;
use super::plan::{self, Plan, Visit};
use super::step::{Parents, Task};
use super::stores::Stores;
use super::{Request, Root};
use crate::NodeId;
use crate::engine::graph::{Edge, HookChain, NodeRef, Recording, Tracked};
use crate::engine::jvp::{self, push_forward};
use crate::ops::machine::{Machine, Val};
use crate::ops::rule::Sums;
use crate::ops::rule::{Needs, Role, Slots, Vjp};
use crate::ops::{Op, Order};
use crate::scope::autocast;
use crate::strategy::CheckpointStrategy;
use crate::{Error, errors};

type Live<M, S> = Val<Recording<M, S>>;

/// What a pass takes the saved values for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum History {
    /// Tensors with the histories that they had in the forward pass, so that results can be differentiated again.
    Joined,
    /// Constants, for which nothing is recorded.
    Detached,
}

/// The gradients that `request` asks for, as tracked values.
pub fn differentiate<M: Machine, S: CheckpointStrategy>(
    request: Request<M>,
    history: History,
) -> Result<HashMap<NodeId, Tracked<M>>, Error> {
    let _as_recorded = autocast::suspend();
    request.validate()?;
    let roots: Vec<_> = request.roots.iter().map(|root| root.tensor.node.clone()).collect();
    let plan = Plan::new(&roots, &request);
    refuse_replacing_hooks(&plan)?;
    let Plan { steps, mask, ends, .. } = plan;
    if let Some(step) =
        steps.iter().find(|step| matches!(step.node.record.op(), Op::Custom(op) if op.0.order == Order::First))
    {
        return Err(Error::MissingRule { op: step.node.kind(), forward: false });
    }
    if let Some(audit) = request.audit {
        audit(&steps, &request.roots)?;
    }
    let (mut charges, anomalies) = (Charges::new(), request.anomalies());
    let mut stores = plan::claim(&steps, Graph::Retain)?;

    let (mut sums, mut retained) = (Sums::<Recording<M, S>>::new(), Vec::new());
    for Root { tensor, seed } in request.roots.into_iter().filter(|root| mask.wants(root.tensor.node.edge())) {
        let (id, meta) = (tensor.node.id, tensor.value.meta());
        let seed = seed.unwrap_or_else(|| Tracked::constant(tensor.value.full(&meta.shape, 1.0)));
        sums.add(id, &meta, Val(seed).into());
    }
    for step in steps {
        let (node, mut values) = (&step.node, read::<M, S>(&step, &mut stores, &mut charges, history));
        let task = Task { node, operands: node.record.operands(), needs: step.needs, elementwise: false };
        let vjp: Vjp<_> = &|at, grads| node.record.op().vjp(at, grads);
        // No hook replaces a gradient here, so each sees just the value.
        let run_hooks = |hooks: HookChain, grad: Live<M, S>| hooks.run(grad.0.value.clone()).map(|_| grad);
        Parents::new(task, &node.metas(), &mask, &mut sums, anomalies)
            .pull_back(&mut values, vjp, &mut retained, run_hooks)
            .map_err(|error| *error)?;
    }
    let gradients: HashMap<_, _> = sums.finish().into_iter().chain(retained).map(|(id, grad)| (id, grad.0)).collect();
    for (id, hooks) in ends {
        gradients.get(&id).map(|grad| hooks.run(grad.value.clone())).transpose()?;
    }
    Ok(gradients)
}

/// The derivatives of `outputs` when each of `inputs` moves along its direction; `None` stands for zeros.
pub fn sweep_forward<M: Machine, S: CheckpointStrategy>(
    inputs: Vec<(Tracked<M>, Tracked<M>)>,
    outputs: &[NodeRef],
    history: History,
) -> Result<Vec<Option<Tracked<M>>>, Error> {
    let _as_recorded = autocast::suspend();
    let mut request = Request::<M>::new(Vec::new());
    request.target(inputs.iter().map(|(input, _)| input));
    let mut tangents: HashMap<NodeId, Live<M, S>> = HashMap::new();
    for (input, direction) in inputs {
        errors::expect_like("jvp: the direction", &input.value.meta(), &direction.value.meta())?;
        tangents.insert(input.node.id, Val(direction));
    }
    let plan = Plan::new(outputs, &request);
    refuse_replacing_hooks(&plan)?;
    let Plan { mut steps, mask, .. } = plan;
    steps.reverse();
    let mut charges = Charges::new();
    let mut stores = plan::claim(&steps, Graph::Retain)?;

    // A tangent goes at its last use, so that kernels work in place and memory follows the width of the graph.
    let mut uses: HashMap<NodeId, usize> = HashMap::new();
    let edges = steps.iter().flat_map(|step| step.node.edges()).chain(outputs.iter().map(NodeRef::edge));
    for edge in edges.filter(|&edge| mask.wants(edge)) {
        *uses.entry(edge.id()).or_default() += 1;
    }
    let mut take = |tangents: &mut HashMap<NodeId, Live<M, S>>, edge: Edge| {
        let left = uses.get_mut(&edge.id()).filter(|_| mask.wants(edge))?;
        *left -= 1;
        if *left == 0 { tangents.remove(&edge.id()) } else { tangents.get(&edge.id()).cloned() }
    };
    for step in steps {
        let (node, values) = (&step.node, read::<M, S>(&step, &mut stores, &mut charges, history));
        let directions = node.edges().map(|edge| take(&mut tangents, edge)).collect();
        let unbounded = node.edges().any(Edge::is_unbounded);
        let results = push_forward(&node.metas(), step.needs, values, directions, unbounded, |at, directions| {
            jvp::of_any(&node.record.op(), at, directions)
        });
        let results = results.ok_or_else(|| forward_failure(&node.record.op()))?;
        tangents.extend(node.output_ids().zip(results).filter_map(|(id, tangent)| Some((id, tangent?))));
    }
    Ok(outputs.iter().map(|output| take(&mut tangents, output.edge()).map(Val::into_repr)).collect())
}

/// Why the forward rule of `op` gave nothing.
fn forward_failure(op: &Op) -> Error {
    let own = if let Op::Custom(custom) = op { custom.0.schema.take_failure() } else { None };
    own.and_then(|error| error.downcast().ok())
        .map_or(Error::MissingRule { op: op.kind(), forward: true }, |error| *error)
}

pub(super) fn refuse_replacing_hooks(plan: &Plan) -> Result<(), Error> {
    let replaces =
        |step: &&Visit| step.node.has_hooks() && step.node.output_ids().any(|id| step.node.hooks_on(id).replaces());
    match plan.steps.iter().find(replaces) {
        Some(step) => Err(Error::ReplacingHook { op: Some(step.node.kind()) }),
        None if plan.ends.values().any(|hooks| hooks.replaces()) => Err(Error::ReplacingHook { op: None }),
        None => Ok(()),
    }
}

/// The saved values of the next step.
pub(super) fn read<M: Machine, S: CheckpointStrategy>(
    &Visit { ref node, needs }: &Visit,
    stores: &mut Stores,
    charges: &mut Charges,
    history: History,
) -> Slots<Recording<M, S>> {
    if node.account().is_some() {
        charges.begin_step(node, &node.metas());
    }
    let joined = history == History::Joined;
    let rejoin = |(role, mut tracked): (Role, Tracked<M>)| {
        match role {
            Role::Input(arg) if joined => tracked.node = node.parent(arg),
            Role::Output(index) if joined && tracked.value.dtype().is_float() => {
                tracked.node = NodeRef::result(node, index)
            }
            _ => {}
        }
        Some(Val(tracked))
    };
    needs.each().map(Needs::role).zip(stores.of::<M>().states.next_backed(needs)).map(rejoin).collect()
}
