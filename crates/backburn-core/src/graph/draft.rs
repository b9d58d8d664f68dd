//! Recording one op: a node is drafted before the kernel runs, and finished after it.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::mem;

use smallvec::SmallVec;
use spin::mutex::SpinMutex;

use super::keep::{self, Call, Keeper};
use super::node::Origin;
use super::watch::Watch;
use super::{Backing, Kept, KeptValues, Node, NodeId, NodeRef, Replay, Tracked};
use crate::backward::{Pass, Stash};
use crate::machine::Machine;
use crate::meta::{Meta, Metas};
use crate::ops::Op;
use crate::rule::Needs;
use crate::scope;
use crate::strategy::Policy;

/// The entry points of one op on one machine. A node points to them, so unused kernels are never compiled.
pub(super) struct Code<M: Machine> {
    pub step: fn(&Node, Needs, &mut Pass),
    pub replay: Replay<M>,
}

/// A node whose op has yet to run.
pub(super) struct Draft<M: Machine> {
    node: Node,
    kept: KeptValues<M>,
    keeper: Option<Box<dyn Keeper<M>>>,
}

impl<M: Machine> Draft<M> {
    /// Takes the history out of `args`, and keeps those values that the backward pass will read.
    pub fn begin(op: Op, args: &mut [Tracked<M>], code: Code<M>, policy: Policy) -> Self {
        let open = if policy.ignores_scopes { None } else { scope::open() };
        if open.as_ref().is_some_and(|open| open.paused) {
            args.iter_mut().for_each(|arg| arg.node = NodeRef::NONE);
        }
        let mut draft = Self {
            kept: KeptValues::new(),
            keeper: None,
            node: Node {
                id: NodeId::NONE,
                outputs: 0,
                views_parameter: matches!(op, Op::Alias(_) | Op::Reshape(_) | Op::SwapDims(_) | Op::Permute(_))
                    && args[0].node.is_parameter(),
                op,
                parents: SmallVec::new(),
                metas: Metas::new(),
                needs: Needs::NOTHING,
                stash: SpinMutex::new(None),
                step: code.step,
                account: None,
                hooks: Default::default(),
                watch: None,
                verifies: policy.verifies,
            },
        };
        let Self { node, kept, keeper } = &mut draft;
        for (index, arg) in args.iter().enumerate() {
            node.metas.push(arg.value.meta());
            if arg.node.is_tracked() {
                node.needs = node.needs | node.op.needs(index);
            }
        }
        if (open.is_some() || !policy.keeps_everything()) && args.iter().any(|arg| arg.node.is_tracked()) {
            let open = open.unwrap_or_default();
            node.watch = open.watching.then(|| Box::new(Watch::before(&node.op, args)));
            if !node.views_parameter {
                *keeper = keep::keeper(&policy, open, &args[0].value);
            }
        }
        if let Some(keeper) = keeper {
            keeper.prepare(&Call { op: &node.op, metas: &node.metas, needs: node.needs, replay: code.replay }, args);
        }
        for (index, arg) in args.iter_mut().enumerate() {
            if node.needs.meets(Needs::input(index)) {
                kept.push(match keeper {
                    Some(keeper) => keeper.keep_arg(index, arg),
                    None => Kept::Value(arg.value.clone()),
                });
            }
            arg.backing = Backing::NONE;
            node.parents.push(mem::replace(&mut arg.node, NodeRef::NONE));
        }
        if let Some(keeper) = keeper {
            keeper.release_args();
        }
        draft
    }

    /// Gives `outputs` their identities and, if any operand was tracked, their history.
    pub fn finish(self, outputs: &mut [Tracked<M>]) {
        let Self { mut node, mut kept, mut keeper } = self;
        (node.id, node.outputs) = (NodeId::reserve(outputs.len()), outputs.len() as u8);
        for (index, output) in outputs.iter_mut().enumerate() {
            output.node.id = node.id.plus(index);
        }
        if !node.parents.iter().any(NodeRef::is_tracked) {
            return;
        }
        if node.verifies && !matches!(node.op, Op::Custom(_)) {
            verify_inference(&node, outputs);
        }
        // Floats come first among the results; any others are indices.
        let floats = 1 + outputs[1..].iter().filter(|output| output.value.dtype().is_float()).count();
        for (index, output) in outputs.iter_mut().enumerate() {
            if let Some(watch) = &mut node.watch {
                watch.after(&output.value);
            }
            if let (Some(keeper), true) = (&mut keeper, index < floats) {
                keeper.back(index, output);
            }
            if node.needs.meets(Needs::output(index)) {
                kept.push(match &mut keeper {
                    Some(keeper) => keeper.keep_output(output),
                    None => Kept::Value(output.value.clone()),
                });
            }
        }
        assert!(
            kept.len() == node.needs.count(),
            "`{}` needs an input or output that it does not have",
            node.op.kind()
        );
        node.account = keeper.and_then(|mut keeper| keeper.account());
        node.stash = SpinMutex::new((!kept.is_empty()).then(|| Arc::new(kept) as Arc<dyn Stash>));
        let node = Arc::new(node);
        for output in &mut outputs[1..floats] {
            output.node.origin = Origin::Op(node.clone());
        }
        outputs[0].node.origin = Origin::Op(node);
    }
}

#[cold]
fn verify_inference<M: Machine>(node: &Node, outputs: &[Tracked<M>]) {
    let computed: Metas = outputs.iter().map(|output| output.value.meta()).collect();
    let operands: &[Meta] = &node.metas;
    assert_eq!(node.op.infer(operands), Ok(computed), "the results inferred for {:?} on {operands:?}", node.op);
}
