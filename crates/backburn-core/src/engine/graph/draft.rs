//! Recording one op: a node is drafted before the kernel runs, and finished after it.
//!
//! What is inlined here is compiled once per op, so all that is rare or long is not.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use once_cell::race::OnceBox;
use portable_atomic::AtomicU8;

use super::applied::{Applied, Links, Summaries};
use super::edge::Origin;
use super::keep::{self, Call, Keeper, Runner};
use super::node::{Extras, Flags, Nature};
use super::watch::Watch;
use super::{Kept, Link, Node, NodeRef, Operand, Tracked, savers};
use crate::NodeId;
use crate::engine::backward::SavedState;
use crate::meta::{Meta, Metas, PackedMeta};
use crate::ops::machine::{Machine, Val};
use crate::ops::rule::Needs;
use crate::ops::{Op, Recorded};
use crate::scope::{Mode, Modes};
use crate::strategy::Policy;

/// A node whose op has yet to run.
pub(super) struct Draft<M: Machine> {
    needs: Needs,
    nature: Nature,
    has_large_operand: bool,
    saved: Vec<Option<Kept<M>>>,
    keeper: Option<Box<dyn Keeper<M>>>,
    extras: Option<Box<Extras>>,
}

impl<M: Machine> Draft<M> {
    #[inline]
    pub fn new(needs: Needs, unbounded: bool) -> Self {
        let (nature, saved) = (Nature::of_activation(unbounded), Vec::with_capacity(needs.count()));
        Self { needs, nature, has_large_operand: false, saved, keeper: None, extras: None }
    }

    /// Notes whether `op`, which rearranges `operand`, gives a view of a parameter.
    pub fn note_view(&mut self, op: &Op, operand: &Tracked<M>) {
        if operand.node.is_parameter() && !M::copies(op) {
            self.nature = Nature::ViewOfParameter;
        }
    }

    /// Lets the open scopes and the strategy have their say. Without this, everything is kept as it is.
    pub fn consult(&mut self, op: &Op, args: &[Tracked<M>], runner: Runner<M>, policy: &Policy, modes: Modes) {
        if modes.has(Mode::WatchAnomalies) {
            self.extras().watch = Some(Box::new(Watch::before(op, args)));
        }
        if policy.verifies {
            self.extras().verifies = true;
        }
        self.keeper = keep::keeper(op, &args[0].value, (policy, modes), self.nature.is_parameter());
        if let Some(keeper) = &mut self.keeper {
            keeper.prepare(&Call::tracked(op, &metas_of(args), runner, self.needs), args);
        }
    }

    /// Moves the history of operand `index` into `operand` and `link`, and keeps its value if the backward pass will
    /// read it.
    #[inline]
    pub fn take_arg(&mut self, index: usize, arg: Tracked<M>, operand: &mut Operand, link: &mut Link) -> Val<M> {
        self.note_arg(index, &arg, &mut operand.meta);
        operand.edge = arg.node.edge();
        *link = Link::to(arg.node);
        arg.value
    }

    fn note_arg(&mut self, index: usize, arg: &Tracked<M>, packed: &mut PackedMeta) {
        if self.needs.has_input(index) {
            self.saved.push(Some(match &mut self.keeper {
                Some(keeper) => keeper.keep_arg(index, arg),
                None => arg.keep(),
            }));
        }
        let pack = |shape: &[usize], dtype| {
            self.has_large_operand |= shape.iter().product::<usize>() >= savers::LARGE;
            PackedMeta::new(shape, dtype)
        };
        match M::with_meta(&arg.value.0, pack) {
            Some(meta) => *packed = meta,
            None => self.extras().large_metas.push((index, arg.value.meta())),
        }
    }

    /// The kernel runs next.
    #[inline]
    pub fn release_args(&mut self) {
        if let Some(keeper) = &mut self.keeper {
            keeper.release_args();
        }
    }

    /// Gives `outputs` their identities, and keeps those that the backward pass will read.
    #[inline]
    pub fn take_outputs(&mut self, outputs: &mut [Tracked<M>]) {
        let first = NodeId::reserve(outputs.len());
        outputs.iter_mut().enumerate().for_each(|(index, output)| output.node.id = first.plus(index));
        if self.keeper.is_some() || self.extras.is_some() || self.saved.len() < self.needs.count() {
            self.note_outputs(outputs);
        }
    }

    fn note_outputs(&mut self, outputs: &mut [Tracked<M>]) {
        let floats = count_floats(outputs);
        for (index, output) in outputs.iter_mut().enumerate() {
            if let Some(watch) = self.extras.as_mut().and_then(|extras| extras.watch.as_mut()) {
                watch.after(&output.value);
            }
            if let (Some(keeper), true) = (&mut self.keeper, index < floats) {
                keeper.back(index, output);
            }
            if self.needs.has_output(index) {
                self.saved.push(Some(match &mut self.keeper {
                    Some(keeper) => keeper.keep_output(output),
                    None => Kept::Value(output.value.clone()),
                }));
            }
        }
        if let Some(account) = self.keeper.take().and_then(|mut keeper| keeper.account()) {
            self.extras().account = Some(account);
        }
    }

    /// Makes the node, as the history of `outputs`.
    #[inline(always)]
    pub fn finish<O: Recorded>(self, op: &O, operands: Summaries<O>, links: Links<O>, outputs: &mut [Tracked<M>]) {
        let Self { needs, nature, has_large_operand, saved, extras, .. } = self;
        if saved.len() != needs.count() {
            refuse_needs(op.clone().into());
        }
        let listed = has_large_operand && !saved.is_empty();
        let state = SavedState::new(links, (!saved.is_empty()).then(|| saved.into_boxed_slice()));
        let (id, verifies) = (outputs[0].node.id, extras.as_ref().is_some_and(|extras| extras.verifies));
        let (extras, record) =
            (extras.map_or_else(OnceBox::new, OnceBox::with_value), Applied { op: op.clone(), operands, state });
        let (count, flags, links) = (outputs.len() as u8, Flags::new(listed), AtomicU8::new(0));
        let node: Arc<Node> = Arc::new(Node { id, outputs: count, nature, flags, needs, links, extras, record });
        if listed {
            savers::add(&node);
        }
        if verifies {
            verify_inference(&node, outputs);
        }
        for index in 1..count_floats(outputs) {
            outputs[index].node = NodeRef::result(&node, index);
        }
        outputs[0].node.origin = Origin::Node(node);
    }

    fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }
}

#[cold]
fn refuse_needs(op: Op) -> ! {
    panic!("`{}` needs an input or output that it does not have", op.kind())
}

/// Floats come first among the results; any others are indices.
#[inline]
fn count_floats<M: Machine>(outputs: &[Tracked<M>]) -> usize {
    1 + outputs[1..].iter().filter(|output| output.value.dtype().is_float()).count()
}

pub(super) fn metas_of<M: Machine>(values: &[Tracked<M>]) -> Metas {
    values.iter().map(|tracked| tracked.value.meta()).collect()
}

#[cold]
fn verify_inference<M: Machine>(node: &Node, outputs: &[Tracked<M>]) {
    let (op, operands) = (node.record.op(), node.metas());
    if !matches!(op, Op::Custom(_)) {
        let (inferred, actual) = (op.infer(&operands).unwrap_or_default(), metas_of(outputs));
        let agree = |(one, other): (&Meta, &Meta)| one.shape == other.shape && one.dtype.is_like(other.dtype);
        let is_right = inferred.len() == actual.len() && inferred.iter().zip(&actual).all(agree);
        assert!(is_right, "{op:?} on {operands:?} gave {actual:?}, and {inferred:?} was inferred");
    }
}
