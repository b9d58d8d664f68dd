//! The step of a node in a backward pass, with its saved values, its hooks and its budget.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::ControlFlow;

use super::charges::Charges;
use super::plan::{Ends, GradientMask};
use super::stores::{Store, Stores};
use super::unpacked::Unpacked;
use super::{GradientMaps, Root, anomaly, transposed};
use crate::Error;
use crate::NodeId;
use crate::Phase;
use crate::engine::graph::{HookChain, Node, Operand};
use crate::memory::ledger::PassEnd;
use crate::meta::Meta;
use crate::ops::Op;
use crate::ops::machine::{Machine, Severity, Val};
use crate::ops::rule::Sums;
use crate::ops::rule::{Gradient, Needs, Observer, Operands, Sink, Slots, Vjp};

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

/// Whether every gradient is checked for NaN and infinity.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Anomalies {
    Ignore,
    Detect,
}

/// A backward pass that is under way.
pub(crate) struct RunningPass {
    pub(super) failure: Option<Box<Error>>,
    stores: Stores,
    mask: GradientMask,
    charges: Charges,
    anomalies: Anomalies,
    unpacked: Unpacked,
}

impl RunningPass {
    pub(super) fn new(stores: Stores, mask: GradientMask, anomalies: Anomalies) -> Self {
        Self { stores, failure: None, mask, charges: Charges::new(), anomalies, unpacked: Unpacked::default() }
    }

    pub(crate) fn seed<M: Machine>(&mut self, Root { tensor, seed }: Root<M>) {
        if self.mask.wants(tensor.node.edge()) {
            let meta = tensor.value.meta();
            self.charges.seed(&tensor.value);
            let seed = seed.map_or_else(|| tensor.value.full(&meta.shape, 1.0), |seed| seed.value);
            let sums = &mut self.stores.of::<M>().sums;
            sums.add(tensor.node.id, &meta, seed.into());
            self.charges.book_seed(&tensor.node, sums);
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
        self.charges.end = PassEnd::Gradients;
        Ok(self.stores.finish())
    }
}

pub(crate) fn step<M: Machine>(task: Task, pass: &mut RunningPass, vjp: Vjp<M>) {
    let (Task { node, operands, needs, .. }, RunningPass { stores, failure, mask, charges, anomalies, unpacked }) =
        (task, pass);
    let store = stores.of::<M>();
    let metas = unpacked.metas(node, operands);

    let is_budgeted = charges.are_needed(node);
    let is_booked = is_budgeted && charges.begin_step(node, metas);
    let values = &mut Slots::new();
    store.states.next(needs, values);
    if is_booked {
        charges.make_room(node, metas, mask, &store.sums);
    }
    if is_budgeted {
        store.states.end_reads();
    }

    let parents = Parents::new(task, metas, mask, &mut store.sums, *anomalies);
    if let Err(error) = parents.pull_back(values, vjp, &mut store.retained, HookChain::run) {
        *failure = Some(error);
    }
    if is_budgeted {
        charges.end_step(node, is_booked, &store.sums);
    }
}

/// Where the gradients of a node's operands go.
pub(super) struct Parents<'a, M: Machine> {
    task: Task<'a>,
    metas: &'a [Meta],
    mask: &'a GradientMask,
    sums: &'a mut Sums<M>,
    /// The worst that was given so far, if that is being looked for.
    worst: Option<Severity>,
    /// Why the rule has failed.
    failure: Option<Box<Error>>,
}

impl<'a, M: Machine> Parents<'a, M> {
    #[inline]
    pub fn new(
        task: Task<'a>,
        metas: &'a [Meta],
        mask: &'a GradientMask,
        sums: &'a mut Sums<M>,
        anomalies: Anomalies,
    ) -> Self {
        Self {
            task,
            metas,
            mask,
            sums,
            worst: (anomalies == Anomalies::Detect).then_some(Severity::Finite),
            failure: None,
        }
    }

    /// Runs the node's hooks and then its rule. The gradients of results that were asked for go into `retained`.
    #[inline]
    pub fn pull_back(
        mut self,
        values: &mut Slots<M>,
        vjp: Vjp<M>,
        retained: &mut Vec<(NodeId, Val<M>)>,
        run_hooks: fn(HookChain, Val<M>) -> Result<Val<M>, Error>,
    ) -> Result<(), Box<Error>> {
        let (Task { node, needs, .. }, mask, mut failure) = (self.task, self.mask, None);
        let mut observe = |grads: &mut [Option<Val<M>>]| {
            for (id, slot) in node.output_ids().zip(grads) {
                let (hooks, Some(grad)) = (node.hooks_on(id), slot.take()) else { continue };
                let is_kept = hooks.retains() || mask.is_target(id);
                match run_hooks(hooks, grad) {
                    Ok(grad) => *slot = Some(grad),
                    Err(error) => {
                        failure = Some(Box::new(error));
                        return ControlFlow::Break(());
                    }
                }
                retained.extend(slot.iter().filter(|_| is_kept).map(|grad| (id, grad.clone())));
            }
            ControlFlow::Continue(())
        };
        let is_observed = node.has_hooks()
            || self.worst.is_some()
            || mask.has_targets() && node.output_ids().any(|id| mask.is_target(id));
        let has_run = self.step(self.metas, needs, values, vjp, is_observed.then_some(&mut observe as Observer<M>));
        if has_run && node.verifies() {
            assert!(values.iter().all(Option::is_none), "`{}` saves a value in vain", node.kind());
        }
        if let Some(worst) = self.worst.filter(|&worst| worst > Severity::Finite) {
            failure = Some(Box::new(anomaly::blame(node, Phase::Backward, worst, true)));
        }
        self.failure.or(failure).map_or(Ok(()), Err)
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

impl<M: Machine> Operands<M> for Parents<'_, M> {
    fn op(&self) -> Op {
        self.task.node.record.op()
    }

    #[inline]
    fn is_elementwise(&self) -> bool {
        self.task.elementwise
    }

    #[inline]
    fn results(&self) -> (NodeId, usize) {
        (self.task.node.id, self.task.node.outputs.into())
    }

    #[inline]
    fn sums(&mut self) -> &mut Sums<M> {
        self.sums
    }
}

impl<M: Machine> Sink<M> for Parents<'_, M> {
    fn wants(&self, arg: usize) -> bool {
        self.mask.wants(self.task.operands[arg].edge)
    }

    fn has_unbounded_operand(&self) -> bool {
        self.task.operands.iter().any(|operand| operand.edge.is_unbounded())
    }

    fn fail(&mut self, error: Box<dyn core::any::Any>) {
        self.failure = error.downcast().ok();
    }

    fn give(&mut self, arg: usize, gradient: Gradient<M>) {
        if self.worst.is_some() || self.task.node.verifies() {
            self.inspect(arg, &gradient);
        }
        let (edge, meta) = (self.task.operands[arg].edge, &self.metas[arg]);
        match gradient {
            Gradient::Piece(piece) if edge.is_view_of_parameter() => {
                transposed::add_piece(self.sums, self.mask, &self.task.node.parent(arg), meta, *piece);
            }
            gradient => self.sums.add(edge.id(), meta, gradient),
        }
    }
}
