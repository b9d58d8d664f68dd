//! The backward step of one op: its rule, between the sums of its results and those of its operands.
//!
//! Plain passes, recorded passes and the gradients of programs all run this one step.

use alloc::vec::Vec;
use core::ops::ControlFlow;

use super::{Needs, Saved, Sink, Slots, Sums};
use crate::NodeId;
use crate::meta::Meta;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::{Full, Op};

/// An op's rule on the machine `M`. It is given apart from the op, so that a pass compiles only the rules it meets.
pub(crate) type Vjp<'a, M> = &'a dyn Fn(&mut Saved<M>, &mut [Option<Val<M>>]);

/// Sees the whole gradients of an op's results before its rule does. It may replace them, or end the step.
pub(crate) type Observer<'a, M> = &'a mut dyn FnMut(&mut [Option<Val<M>>]) -> ControlFlow<()>;

/// An op in some kind of graph, as the sink for the gradients of its operands.
pub(crate) trait Operands<M: Machine>: Sink<M> + Sized {
    fn op(&self) -> Op;

    /// Whether the result is known to be empty only if an operand is, which spares a look at it.
    fn is_elementwise(&self) -> bool;

    /// The id of the first result, and the number of results.
    fn results(&self) -> (NodeId, usize);

    fn sums(&mut self) -> &mut Sums<M>;

    /// Runs the step, for operands like `metas` and the saved `values` that `needs` names. Tells whether the rule ran
    /// on dense gradients.
    #[inline]
    fn step(
        &mut self,
        metas: &[Meta],
        needs: Needs,
        values: &mut Slots<M>,
        vjp: Vjp<M>,
        observer: Option<Observer<M>>,
    ) -> bool {
        if self.sums().has_pieces() && observer.is_none() {
            pass_piece_on(self, metas, needs, values);
        }

        // Most ops have one result, and a list would cost its gradient a copy.
        let (first, count) = self.results();
        let (mut only, mut several): ([_; 1], Vec<_>);
        let grads: &mut [_] = if count == 1 {
            only = [self.sums().take(first)];
            &mut only
        } else {
            several = (0..count).map(|index| self.sums().take(first.plus(index))).collect();
            &mut several
        };
        if observer.is_some_and(|observe| observe(grads).is_break()) {
            return false;
        }
        let Some(grad) = grads.iter().flatten().next() else { return false };
        if is_void(self, metas, grad) {
            give_zeros(self, metas, grad);
            return false;
        }
        vjp(&mut Saved::new(metas, needs, values, self), grads);
        true
    }
}

/// Gives a piece of the result's gradient to an op that can take it as it is.
#[inline(never)]
fn pass_piece_on<M: Machine>(step: &mut impl Operands<M>, metas: &[Meta], needs: Needs, values: &mut Slots<M>) {
    let (result, _) = step.results();
    if !step.sums().has_piece(result) {
        return;
    }
    let op = step.op();
    let Some(piece) = step.sums().take_piece(result, |piece| op.takes_piece(metas, piece)) else { return };
    let has_more = step.sums().has_dense(result);
    let at = Saved::new(metas, needs, values, step);
    op.pull_back_piece(&mut if has_more { at.reusable() } else { at }, piece);
}

/// Whether nothing can flow through the op, because its result or all its wanted operands are empty. Many kernels
/// refuse empty tensors, so such an op's rule does not run. A transfer's must, to reach the right device, and a custom
/// op's other results need not be empty.
#[inline]
fn is_void<M: Machine>(step: &impl Operands<M>, metas: &[Meta], grad: &Val<M>) -> bool {
    let is_empty = |meta: &Meta| meta.shape.contains(&0);
    if step.is_elementwise() && !metas.iter().any(is_empty) {
        return false;
    }
    let all_empty = metas.iter().enumerate().all(|(arg, meta)| is_empty(meta) || !step.wants(arg));
    (all_empty || M::with_meta(&grad.0, |shape, _| shape.contains(&0)))
        && !matches!(step.op(), Op::ToDevice(_) | Op::Custom(_))
}

#[cold]
fn give_zeros<M: Machine>(step: &mut impl Operands<M>, metas: &[Meta], beside: &Val<M>) {
    for (arg, meta) in metas.iter().enumerate() {
        if step.wants(arg) {
            step.give(arg, Full { meta: meta.clone(), value: 0.0 }.of([beside.clone()]).into());
        }
    }
}
