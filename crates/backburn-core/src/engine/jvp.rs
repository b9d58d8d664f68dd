//! Running rules in the forward direction.

use alloc::vec::Vec;

use super::backward::{Request, Root, backward};
use super::graph::{Recording, Tracked};
use crate::NodeId;
use crate::meta::Meta;
use crate::ops::machine::{Signature, Val, Values};
use crate::ops::rule::families::one;
use crate::ops::rule::{Gradient, Needs, Saved, Sink, Slots, Sums};
use crate::ops::*;
use crate::strategy::Internal;

/// In the forward direction, an operand is wanted if it moves.
struct Moving {
    operands: smallvec::SmallVec<[bool; 8]>,
    unbounded: bool,
}

impl<M: Values> Sink<M> for Moving {
    fn wants(&self, arg: usize) -> bool {
        self.operands[arg]
    }

    fn has_unbounded_operand(&self) -> bool {
        self.unbounded
    }

    fn give(&mut self, _: usize, _: Gradient<M>) {
        unreachable!("a forward rule returns its results")
    }
}

/// Calls `jvp` with the `values` that `needs` names. An empty tangent counts as none, since many kernels refuse it.
pub(crate) fn push_forward<M: Machine>(
    metas: &[Meta],
    needs: Needs,
    mut values: Slots<M>,
    mut tangents: Slots<M>,
    has_unbounded_operand: bool,
    jvp: impl FnOnce(&mut Saved<M>, &mut [Option<Val<M>>]) -> Option<Slots<M>>,
) -> Option<Slots<M>> {
    tangents.iter_mut().zip(metas).filter(|(_, meta)| meta.shape.contains(&0)).for_each(|(tangent, _)| *tangent = None);
    let mut moving =
        Moving { operands: tangents.iter().map(Option::is_some).collect(), unbounded: has_unbounded_operand };
    if !moving.operands.contains(&true) {
        return Some(Slots::new());
    }
    jvp(&mut Saved::new(metas, needs, &mut values, &mut moving).reusable(), &mut tangents)
}

/// The forward rule of `op`: its own, or else the one that follows from its backward rule.
pub(crate) fn of<M: Machine, O: Recorded>(
    op: &O,
    at: &mut Saved<M>,
    tangents: &mut [Option<Val<M>>],
) -> Option<Slots<M>> {
    match op.jvp(at, tangents) {
        None if O::TRANSPOSABLE => one(by_transposition(op, at, tangents)),
        stated => stated,
    }
}

macro_rules! dispatch {
    ($($op:ident)+) => {
        /// Like [`of`], for an op that is known only at run time. It compiles every rule.
        pub(crate) fn of_any<M: Machine>(
            op: &Op,
            at: &mut Saved<M>,
            tangents: &mut [Option<Val<M>>],
        ) -> Option<Slots<M>> {
            match op {
                $(Op::$op(op) => of(op, at, tangents),)+
                other => unreachable!("`{}` has no rule", other.name()),
            }
        }
    };
}

each_rule!(dispatch);

struct Collector<'a, M: Machine> {
    sums: Sums<Recording<M, Internal>>,
    first_id: NodeId,
    metas: &'a [Meta],
    tangents: &'a [Option<Val<M>>],
    unbounded: bool,
}

impl<M: Machine> Sink<Recording<M, Internal>> for Collector<'_, M> {
    fn wants(&self, arg: usize) -> bool {
        self.tangents[arg].is_some()
    }

    fn has_unbounded_operand(&self) -> bool {
        self.unbounded
    }

    fn give(&mut self, arg: usize, gradient: Gradient<Recording<M, Internal>>) {
        self.sums.add(self.first_id.plus(arg), &self.metas[arg], gradient);
    }
}

/// The tangent of an op's result, from its backward rule alone.
///
/// That rule is linear in the gradient, and its matrix is the transposed Jacobian. So recording it on a placeholder of
/// ones, which no rule takes for masked, and going backward through the record, seeded with the tangents, applies the
/// Jacobian itself.
fn by_transposition<M: Machine, O: Recorded>(
    op: &O,
    at: &mut Saved<M>,
    tangents: &mut [Option<Val<M>>],
) -> Option<Val<M>> {
    let unbounded = at.has_unbounded_operand();
    let (metas, needs, values) = at.parts();
    let output = op.infer(metas).expect("the forward pass ran").remove(0);
    let beside = tangents.iter().flatten().next()?.clone();
    let placeholder = Tracked::constant(Full { meta: output, value: 1.0 }.of([beside])).into_leaf();
    let (id, first_id) = (placeholder.node.id, NodeId::reserve(metas.len()));

    let mut values = values.iter().map(|value| value.clone().map(|value| Val(Tracked::constant(value)))).collect();
    let mut collector = Collector { sums: Sums::new(), first_id, metas, tangents, unbounded };
    op.vjp(&mut Saved::new(metas, needs, &mut values, &mut collector), &mut [Some(Val(placeholder))]);

    let mut sums = collector.sums;
    let root = |(arg, tangent): (usize, &mut Option<Val<M>>)| {
        Some(Root { tensor: sums.take(first_id.plus(arg))?.0, seed: tangent.take().map(Tracked::constant) })
    };
    let roots: Vec<_> =
        tangents.iter_mut().enumerate().filter_map(root).filter(|root| root.tensor.node.is_tracked()).collect();
    if roots.is_empty() {
        return None;
    }
    backward(Request::new(roots)).expect("the record is new, and its seeds fit").of_mut::<M>().remove(&id)
}
