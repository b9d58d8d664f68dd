//! Recording one op: a node is drafted before the kernel runs, and finished after it.
//!
//! This is the part that is compiled once for all ops.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;

use spin::once::Once;

use super::edge::Origin;
use super::keep::{self, Call, Keeper};
use super::node::{Extras, Nature, Record};
use super::watch::Watch;
use super::{Backing, Kept, Node, NodeId, NodeRef, Operand, Replay, Tracked};
use crate::backward::Shelf;
use crate::machine::Machine;
use crate::meta::{Metas, PackedMeta};
use crate::ops::Op;
use crate::rule::Needs;
use crate::scope::Open;
use crate::strategy::Policy;

/// A node whose op has yet to run.
pub(super) struct Draft<M: Machine> {
    needs: Needs,
    nature: Nature,
    stash: Vec<Option<Kept<M>>>,
    keeper: Option<Box<dyn Keeper<M>>>,
    extras: Option<Box<Extras>>,
}

impl<M: Machine> Draft<M> {
    #[inline]
    pub fn new(needs: Needs) -> Self {
        Self { needs, nature: Nature::Activation, stash: Vec::with_capacity(needs.count()), keeper: None, extras: None }
    }

    /// Notes whether `op`, which rearranges `operand`, gives a view of a parameter.
    pub fn note_view(&mut self, op: &Op, operand: &Tracked<M>) {
        let shares = matches!(op, Op::Alias(_) | Op::Reshape(_) | Op::SwapDims(_) | Op::Permute(_));
        if shares && operand.node.is_parameter() && !M::copies(op, &operand.value.meta()) {
            self.nature = Nature::ViewOfParameter;
        }
    }

    /// Lets the open scopes and the strategy have their say. Without this, everything is kept as it is.
    pub fn consult(&mut self, op: &Op, args: &[Tracked<M>], replay: Replay<M>, policy: &Policy, open: Open) {
        if open.watching {
            self.extras().watch = Some(Box::new(Watch::before(op, args)));
        }
        if policy.verifies {
            self.extras().verifies = true;
        }
        if self.nature == Nature::Activation {
            self.keeper = keep::keeper(policy, open, &args[0].value);
        }
        if let Some(keeper) = &mut self.keeper {
            keeper.prepare(&Call { op, metas: &metas_of(args), needs: self.needs, replay }, args);
        }
    }

    /// Moves the history of `args` into `operands`, and keeps those values that the backward pass will read.
    pub fn take_args(&mut self, args: &mut [Tracked<M>], operands: &mut [Operand]) {
        let mut all_packed = true;
        for (index, (arg, operand)) in args.iter_mut().zip(operands).enumerate() {
            if self.needs.meets(Needs::input(index)) {
                self.stash.push(Some(match &mut self.keeper {
                    Some(keeper) => keeper.keep_arg(index, arg),
                    None => Kept::Value(arg.value.clone()),
                }));
            }
            arg.backing = Backing::NONE;
            mem::swap(&mut arg.node, &mut operand.edge);
            match PackedMeta::new(&arg.value.meta()) {
                Some(meta) => operand.meta = meta,
                None => all_packed = false,
            }
        }
        if !all_packed {
            self.extras().metas = Some(Box::new(metas_of(args)));
        }
        if let Some(keeper) = &mut self.keeper {
            keeper.release_args();
        }
    }

    /// Gives `outputs` their identities, and keeps those that the backward pass will read.
    pub fn take_outputs(&mut self, outputs: &mut [Tracked<M>]) {
        let (first, floats) = (NodeId::reserve(outputs.len()), count_floats(outputs));
        for (index, output) in outputs.iter_mut().enumerate() {
            output.node.id = first.plus(index);
            if let Some(watch) = self.extras.as_mut().and_then(|extras| extras.watch.as_mut()) {
                watch.after(&output.value);
            }
            if let (Some(keeper), true) = (&mut self.keeper, index < floats) {
                keeper.back(index, output);
            }
            if self.needs.meets(Needs::output(index)) {
                self.stash.push(Some(match &mut self.keeper {
                    Some(keeper) => keeper.keep_output(output),
                    None => Kept::Value(output.value.clone()),
                }));
            }
        }
        if let Some(account) = self.keeper.take().and_then(|mut keeper| keeper.account()) {
            self.extras().account = Some(account);
        }
    }

    /// All the values that were kept.
    #[inline]
    pub fn shelve(&mut self) -> Shelf<M> {
        Shelf::new((!self.stash.is_empty()).then(|| mem::take(&mut self.stash).into_boxed_slice()))
    }

    /// Makes `record` the history of `outputs`.
    #[inline]
    pub fn finish(self, record: impl Record + 'static, outputs: &mut [Tracked<M>]) {
        let Self { needs, nature, extras, .. } = self;
        let (id, extras) = (outputs[0].node.id, extras.map_or_else(Once::new, Once::initialized));
        let arity = record.operands().len();
        link(Arc::new(Node { id, outputs: outputs.len() as u8, nature, needs, extras, record }), arity, outputs);
    }

    fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }
}

#[inline]
fn link<M: Machine>(node: Arc<Node>, arity: usize, outputs: &mut [Tracked<M>]) {
    assert!(
        node.needs.lie_within(arity, outputs.len()),
        "`{}` needs an input or output that it does not have",
        node.kind()
    );
    if node.verifies() {
        verify_inference(&node, outputs);
    }
    for index in 1..count_floats(outputs) {
        outputs[index].node = NodeRef::result(&node, index);
    }
    outputs[0].node.origin = Origin::Node(node);
}

/// Floats come first among the results; any others are indices.
#[inline]
fn count_floats<M: Machine>(outputs: &[Tracked<M>]) -> usize {
    1 + outputs[1..].iter().filter(|output| output.value.dtype().is_float()).count()
}

fn metas_of<M: Machine>(values: &[Tracked<M>]) -> Metas {
    values.iter().map(|tracked| tracked.value.meta()).collect()
}

#[cold]
fn verify_inference<M: Machine>(node: &Node, outputs: &[Tracked<M>]) {
    let (op, operands) = (node.record.op(), node.metas());
    if !matches!(op, Op::Custom(_)) {
        assert_eq!(op.infer(&operands), Ok(metas_of(outputs)), "the results inferred for {op:?} on {operands:?}");
    }
}
