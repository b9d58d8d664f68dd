//! One step of a backward pass: a node's rule, between the sums of its results and those of its operands.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::charges::Charges;
use super::plan::{Course, Ends};
use super::stores::{Store, Stores};
use super::sum::Sums;
use super::unpacked::Unpacked;
use super::{GradientMaps, Root, anomaly, transposed};
use crate::Error;
use crate::graph::{Nature, Node, NodeId, Operand};
use crate::machine::{Machine, Severity, Signature, Val};
use crate::memory::Phase;
use crate::meta::Meta;
use crate::ops::{Full, Op};
use crate::rule::{Gradient, Needs, Piece, Saved, Sink, Slots};

/// An op's rule on the machine `M`.
type Vjp<'a, M> = &'a dyn Fn(&mut Saved<M>, &mut [Option<Val<M>>]);

/// The node whose rule is to run.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub node: &'a Arc<Node>,
    pub operands: &'a [Operand],
    /// The saved values that this pass reads there.
    pub needs: Needs,
    /// If set, the result is empty only if an operand is.
    pub elementwise: bool,
}

/// A backward pass that is under way.
pub(crate) struct Pass {
    pub(super) failure: Option<Box<Error>>,
    stores: Stores,
    course: Course,
    charges: Charges,
    /// Whether every gradient is checked for NaN and infinity.
    inspects: bool,
    unpacked: Unpacked,
}

impl Pass {
    pub(super) fn new(stores: Stores, course: Course, inspects: bool) -> Self {
        Self { stores, failure: None, course, charges: Charges::default(), inspects, unpacked: Unpacked::default() }
    }

    pub(crate) fn seed<M: Machine>(&mut self, Root { tensor, seed }: Root<M>) {
        if self.course.wants(tensor.node.edge()) {
            let meta = tensor.value.meta();
            self.charges.expect_gradient(&tensor.node, meta.bytes());
            let seed = seed.map_or_else(|| tensor.value.full(&meta.shape, 1.0), |seed| seed.value);
            self.stores.of::<M>().sums.add(tensor.node.id, &meta, seed.into());
        }
    }

    pub(super) fn store<M: Machine>(&mut self) -> &mut Store<M> {
        self.stores.of::<M>()
    }

    /// Runs the hooks on the values at which the pass ended.
    pub(super) fn finish<M: Machine>(mut self, ends: Ends) -> Result<GradientMaps, Error> {
        let store = self.stores.of::<M>();
        for (id, hooks) in ends {
            if let Some(grad) = store.sums.take(id) {
                store.retained.push((id, hooks.run(grad)?));
            }
        }
        self.charges.end_pass();
        Ok(self.stores.finish())
    }
}

pub(crate) fn step<M: Machine>(task: Task, pass: &mut Pass, vjp: Vjp<M>) {
    let (Task { node, operands, needs, .. }, Pass { stores, failure, course, charges, inspects, unpacked }) =
        (task, pass);
    let store = stores.of::<M>();
    let metas = unpacked.metas(node, operands);

    let budgeted = charges.are_needed(node);
    if budgeted {
        charges.begin_step(node, metas);
    }
    let values = &mut Slots::new();
    store.states.next(needs, values);
    let mut _room = Vec::new();
    if budgeted {
        _room = charges.make_room(node, metas, course);
        store.states.end_reads();
    }

    let worst = inspects.then_some(Severity::Finite);
    let mut parents = Parents { task, metas, course, sums: &mut store.sums, worst };
    let intercepted = node.has_hooks() || course.has_targets() && node.output_ids().any(|id| course.is_target(id));
    if parents.sums.has_pieces() && !intercepted && !*inspects && parents.pass_piece_on(values) {
        return;
    }

    // Most ops have one result, and a list would cost its gradient a copy.
    let (mut only, mut several): ([_; 1], Vec<_>);
    let grads: &mut [_] = if node.outputs == 1 {
        only = [parents.sums.take(node.id)];
        &mut only
    } else {
        several = node.output_ids().map(|id| parents.sums.take(id)).collect();
        &mut several
    };
    if intercepted && let Err(error) = intercept(node, course, grads, &mut store.retained) {
        *failure = Some(Box::new(error));
        return;
    }
    parents.pull_back(values, grads, vjp);
    if let Some(worst) = parents.worst.filter(|&worst| worst > Severity::Finite) {
        *failure = Some(Box::new(anomaly::blame(node, Phase::Backward, worst, true)));
    }
}

/// Runs the hooks on the gradients of the node's results, and keeps those that were asked for.
#[cold]
fn intercept<M: Machine>(
    node: &Node,
    course: &Course,
    grads: &mut [Option<Val<M>>],
    retained: &mut Vec<(NodeId, Val<M>)>,
) -> Result<(), Error> {
    for (id, slot) in node.output_ids().zip(grads) {
        let (hooks, Some(grad)) = (node.hooks_on(id), slot.take()) else { continue };
        let keeps = hooks.retains() || course.is_target(id);
        let grad = slot.insert(hooks.run(grad)?);
        retained.extend(keeps.then(|| (id, grad.clone())));
    }
    Ok(())
}

/// Where the gradients of a node's operands go.
pub(super) struct Parents<'a, M: Machine> {
    pub task: Task<'a>,
    pub metas: &'a [Meta],
    pub course: &'a Course,
    pub sums: &'a mut Sums<M>,
    /// The worst that was given so far, if that is being looked for.
    pub worst: Option<Severity>,
}

impl<M: Machine> Parents<'_, M> {
    #[inline]
    pub fn pull_back(&mut self, values: &mut Slots<M>, grads: &mut [Option<Val<M>>], vjp: Vjp<M>) {
        let Task { node, needs, .. } = self.task;
        match grads.iter().flatten().next() {
            Some(grad) if self.is_void(grad) => self.give_zeros(grad),
            // All of its gradient went straight to the weight.
            None if node.nature == Nature::ViewOfParameter => {}
            _ => {
                vjp(&mut Saved::new(self.metas, needs, values, self), grads);
                assert!(
                    !node.verifies() || values.iter().all(Option::is_none),
                    "`{}` saves a value in vain",
                    node.kind()
                );
            }
        }
    }

    /// Gives a piece of the result's gradient to an op that can take it as it is. Tells whether that was all of it.
    #[inline(never)]
    fn pass_piece_on(&mut self, values: &mut Slots<M>) -> bool {
        let (Task { node, needs, .. }, metas) = (self.task, self.metas);
        let welcome = |piece: &Piece<M>| node.record.op().takes_piece(metas, piece);
        let Some(piece) = self.sums.take_piece(node.id, welcome) else { return false };
        let has_more = self.sums.has_dense(node.id);
        let at = Saved::new(metas, needs, values, self);
        node.record.op().pull_back_piece(&mut if has_more { at.reusable() } else { at }, piece);
        !has_more
    }

    /// Whether nothing can flow through the op, because its result or all its wanted operands are empty. Many kernels
    /// refuse empty tensors, so such an op's rule does not run. A transfer's must, to reach the right device, and a
    /// custom op's other results need not be empty.
    #[inline]
    fn is_void(&self, grad: &Val<M>) -> bool {
        let is_empty = |meta: &Meta| meta.shape.contains(&0);
        if self.task.elementwise && !self.metas.iter().any(is_empty) {
            return false;
        }
        let all_empty = self.metas.iter().enumerate().all(|(arg, meta)| is_empty(meta) || !self.wants(arg));
        (all_empty || is_empty(&grad.meta())) && !matches!(self.task.node.record.op(), Op::ToDevice(_) | Op::Custom(_))
    }

    #[cold]
    fn give_zeros(&mut self, beside: &Val<M>) {
        for (arg, meta) in self.metas.iter().enumerate() {
            if self.wants(arg) {
                self.give(arg, Full { meta: meta.clone(), value: 0.0 }.of([beside.clone()]).into());
            }
        }
    }

    #[cold]
    fn inspect(&mut self, arg: usize, gradient: &Gradient<M>) {
        let node = self.task.node;
        if let (true, Gradient::Dense(dense)) = (node.verifies(), gradient) {
            assert_eq!(dense.meta(), self.metas[arg], "the gradient of operand {arg} of {:?}", node.record.op());
        }
        if let Some(worst) = &mut self.worst {
            *worst = (*worst).max(anomaly::severity(gradient));
        }
    }
}

impl<M: Machine> Sink<M> for Parents<'_, M> {
    fn wants(&self, arg: usize) -> bool {
        self.course.wants(self.task.operands[arg].edge)
    }

    fn has_unbounded_operand(&self) -> bool {
        self.task.operands.iter().any(|operand| operand.edge.is_unbounded())
    }

    fn give(&mut self, arg: usize, gradient: Gradient<M>) {
        if self.worst.is_some() || self.task.node.verifies() {
            self.inspect(arg, &gradient);
        }
        let (edge, meta) = (self.task.operands[arg].edge, &self.metas[arg]);
        match gradient {
            Gradient::Piece(piece) if edge.is_view_of_parameter() => {
                transposed::add_piece(self.sums, self.course, &self.task.node.parent(arg), meta, *piece);
            }
            gradient => self.sums.add(edge.id(), meta, gradient),
        }
    }
}
