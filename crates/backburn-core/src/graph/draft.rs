//! Recording one op.
//!
//! What to keep is settled before the kernel runs, and everything else is let go, so that the kernel finds its
//! operands unshared and can work in place.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::mem;

use smallvec::SmallVec;
use spin::mutex::SpinMutex;

use super::node::Origin;
use super::{Cell, Kept, KeptValues, Node, NodeId, NodeRef, Replay, Source, Tracked};
use crate::backward::{Stash, Stores};
use crate::machine::Machine;
use crate::meta::{Meta, Metas};
use crate::ops::Op;
use crate::rule::Needs;
use crate::strategy::{Candidate, Footprint, Policy};

/// The entry points of one op on one machine. A node points to them, so unused kernels are never compiled.
pub(super) struct Code<M: Machine> {
    pub step: fn(&Node, &mut Stores),
    pub replay: Replay<M>,
}

/// A node whose op has yet to run.
pub(super) struct Draft<M: Machine> {
    op: Op,
    step: fn(&Node, &mut Stores),
    policy: Policy,
    parents: SmallVec<[NodeRef; 2]>,
    metas: Metas,
    needs: Needs,
    kept: Option<Box<KeptValues<M>>>,
    recipe: Option<Box<(Source<M>, Footprint)>>,
}

impl<M: Machine> Draft<M> {
    /// Takes the history out of `args`, and shares those values that the backward pass will read.
    pub fn begin(op: Op, args: &mut [Tracked<M>], code: Code<M>, policy: Policy) -> Self {
        let (parents, metas) = (SmallVec::new(), Metas::new());
        let mut draft =
            Self { op, step: code.step, policy, parents, metas, needs: Needs::NOTHING, kept: None, recipe: None };
        for (index, arg) in args.iter().enumerate() {
            draft.metas.push(arg.value.meta());
            if arg.node.is_tracked() {
                draft.needs = draft.needs | draft.op.needs(index);
            }
        }
        for (index, arg) in args.iter().enumerate() {
            draft.keep_if_needed(Needs::input(index), arg);
        }
        if policy.ever_recomputes() && args.iter().any(|arg| arg.node.is_tracked()) {
            draft.recipe = draft.choose_recipe(args, code.replay);
        }
        for arg in args {
            arg.cell = None;
            draft.parents.push(mem::replace(&mut arg.node, NodeRef::NONE));
        }
        draft
    }

    /// Gives `outputs` their identities and, if any operand was tracked, their history.
    pub fn finish(mut self, outputs: &mut [Tracked<M>]) {
        let id = NodeId::reserve(outputs.len());
        for (index, output) in outputs.iter_mut().enumerate() {
            output.node.id = id.plus(index);
        }
        if !self.parents.iter().any(NodeRef::is_tracked) {
            return;
        }
        if self.policy.verifies {
            self.verify_inference(outputs);
        }
        if self.policy.ever_recomputes() {
            outputs[0].cell = self.cell_for(&outputs[0]);
        }
        for (index, output) in outputs.iter().enumerate() {
            self.keep_if_needed(Needs::output(index), output);
        }
        let node = Arc::new(Node {
            id,
            outputs: outputs.len() as u8,
            op: self.op,
            parents: self.parents,
            metas: self.metas,
            needs: self.needs,
            stash: SpinMutex::new(self.kept.map(|kept| kept as Box<dyn Stash>)),
            step: self.step,
            verifies: self.policy.verifies,
        });
        // The first result of a differentiable op is a float; others may be indices.
        for output in outputs[1..].iter_mut().filter(|output| output.value.dtype().is_float()) {
            output.node.origin = Origin::Op(node.clone());
        }
        outputs[0].node.origin = Origin::Op(node);
    }

    #[inline]
    fn keep_if_needed(&mut self, role: Needs, tracked: &Tracked<M>) {
        if self.needs.meets(role) {
            if let Some(cell) = &tracked.cell {
                cell.pin();
            }
            self.kept.get_or_insert_default().push(share(tracked));
        }
    }

    fn choose_recipe(&self, args: &[Tracked<M>], replay: Replay<M>) -> Option<Box<(Source<M>, Footprint)>> {
        // Operands that do not fit are for the kernel to report, as under any other strategy.
        let [output] = &self.op.infer(&self.metas).ok()?[..] else { return None };
        let output_bytes = output.bytes();
        if output_bytes < self.policy.min_bytes {
            return None;
        }
        let footprint = self.footprint(args);
        (self.policy.recomputes)(&Candidate { kind: self.op.kind(), output_bytes, footprint }).then(|| {
            let inputs = args.iter().map(share).collect();
            Box::new((Source::Recipe { op: self.op.clone(), replay, inputs }, footprint))
        })
    }

    /// Ancestors that two operands share are counted twice, which errs toward keeping.
    fn footprint(&self, args: &[Tracked<M>]) -> Footprint {
        let mut total = Footprint { replay_len: 1, ..Footprint::default() };
        for (index, arg) in args.iter().enumerate() {
            let repeats = index > 0 && arg.node.id != NodeId::NONE && arg.node.id == args[index - 1].node.id;
            let part = match &arg.cell {
                _ if repeats || arg.node.is_leaf() => continue,
                Some(cell) => cell.footprint(Arc::strong_count(cell) == 1),
                None if self.needs.meets(Needs::input(index)) => continue,
                None => Footprint { pinned_bytes: self.metas[index].bytes(), ..Footprint::default() },
            };
            total.pinned_bytes = total.pinned_bytes.saturating_add(part.pinned_bytes);
            total.exclusive_bytes = total.exclusive_bytes.saturating_add(part.exclusive_bytes);
            total.replay_len = total.replay_len.saturating_add(part.replay_len);
        }
        total
    }

    fn cell_for(&mut self, output: &Tracked<M>) -> Option<Arc<Cell<M>>> {
        if let Some(recipe) = self.recipe.take() {
            let (source, footprint) = *recipe;
            return Some(Cell::new(output.node.id, source, footprint));
        }
        let bytes = output.value.meta().bytes();
        (bytes >= self.policy.min_bytes).then(|| Cell::stored(output.node.id, output.value.clone(), bytes))
    }

    #[cold]
    fn verify_inference(&self, outputs: &[Tracked<M>]) {
        let computed: Metas = outputs.iter().map(|output| output.value.meta()).collect();
        let operands: &[Meta] = &self.metas;
        assert_eq!(self.op.infer(operands), Ok(computed), "the results inferred for {:?} on {operands:?}", self.op);
    }
}

fn share<M: Machine>(tracked: &Tracked<M>) -> Kept<M> {
    match &tracked.cell {
        Some(cell) => Kept::Cell(cell.clone()),
        None => Kept::Value(tracked.value.clone()),
    }
}
