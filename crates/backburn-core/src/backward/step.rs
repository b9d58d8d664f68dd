//! One step of a backward pass: a node's rule, between the sums of its results and those of its operands.

use alloc::vec::Vec;

use super::charges::Charges;
use super::plan::{Course, Ends};
use super::stores::Stores;
use super::sum::Sums;
use super::{GradientMaps, Root, anomaly};
use crate::Error;
use crate::graph::{Node, NodeId};
use crate::machine::{Machine, Severity, Signature, Val};
use crate::memory::Phase;
use crate::meta::Meta;
use crate::ops::{Full, Op};
use crate::rule::{Gradient, Needs, Saved, Sink, Slots};

/// An op's rule on the machine `M`.
type Vjp<M> = fn(&Op, &mut Saved<M>, &mut [Option<Val<M>>]);

/// A backward pass that is under way.
pub(crate) struct Pass {
    pub(super) stores: Stores,
    pub(super) failure: Option<Error>,
    course: Course,
    charges: Charges,
    /// Whether every gradient is checked for NaN and infinity.
    inspects: bool,
}

impl Pass {
    pub(super) fn new(course: Course, inspects: bool) -> Self {
        Self { stores: Stores::default(), failure: None, course, charges: Charges::default(), inspects }
    }

    pub(super) fn seed<M: Machine>(&mut self, Root { tensor, seed }: Root<M>) {
        if self.course.wants(&tensor.node) {
            let meta = tensor.value.meta();
            self.charges.expect_gradient(&tensor.node, meta.bytes());
            let seed = seed.map_or_else(|| tensor.value.full(&meta.shape, 1.0), |seed| seed.value);
            self.stores.of::<M>().sums.add(tensor.node.id, &meta, seed.into());
        }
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

pub(crate) fn step<M: Machine>(node: &Node, needs: Needs, pass: &mut Pass, vjp: Vjp<M>) {
    let Pass { stores, failure, course, charges, inspects } = pass;
    let store = stores.of::<M>();
    let budgeted = charges.are_needed(node);
    if budgeted {
        charges.begin_step(node);
    }
    let mut values = Slots::new();
    for _ in 0..needs.count() {
        values.push(Some(store.states.next()));
    }
    let mut _room = Vec::new();
    if budgeted {
        _room = charges.make_room(node, course);
        store.states.end_reads();
    }
    let mut grads = Slots::new();
    for id in node.output_ids() {
        grads.push(store.sums.take(id));
    }
    if node.hooks.any() || course.has_targets() {
        *failure = intercept(node, course, &mut grads, &mut store.retained).err();
    }
    if failure.is_none() {
        let mut parents = Parents { node, course, sums: &mut store.sums, worst: inspects.then_some(Severity::Finite) };
        parents.pull_back(needs, &mut values, &mut grads, vjp);
        if let Some(worst) = parents.worst.filter(|&worst| worst > Severity::Finite) {
            *failure = Some(anomaly::blame(node, Phase::Backward, worst, true));
        }
    }
}

/// Runs the hooks on the gradients of the node's results, and keeps those that were asked for.
#[cold]
fn intercept<M: Machine>(
    node: &Node,
    course: &Course,
    grads: &mut Slots<M>,
    retained: &mut Vec<(NodeId, Val<M>)>,
) -> Result<(), Error> {
    for (id, slot) in node.output_ids().zip(grads) {
        let (hooks, Some(grad)) = (node.hooks.on(id), slot.take()) else { continue };
        let keeps = hooks.retains() || course.is_target(id);
        let grad = slot.insert(hooks.run(grad)?);
        retained.extend(keeps.then(|| (id, grad.clone())));
    }
    Ok(())
}

/// Where the gradients of a node's operands go.
pub(super) struct Parents<'a, M: Machine> {
    pub node: &'a Node,
    pub course: &'a Course,
    pub sums: &'a mut Sums<M>,
    /// The worst that was given so far, if that is being looked for.
    pub worst: Option<Severity>,
}

impl<M: Machine> Parents<'_, M> {
    #[inline]
    pub fn pull_back(&mut self, needs: Needs, values: &mut Slots<M>, grads: &mut Slots<M>, vjp: Vjp<M>) {
        let node = self.node;
        match grads.iter().flatten().next() {
            Some(grad) if self.is_void(grad) => self.give_zeros(grad),
            _ => {
                vjp(&node.op, &mut Saved::new(&node.metas, needs, values, self), grads);
                assert!(!node.verifies || values.iter().all(Option::is_none), "{:?} saves a value in vain", node.op);
            }
        }
    }

    /// Whether nothing can flow through the op, because its result or all its wanted operands are empty. Many kernels
    /// refuse empty tensors, so such an op's rule does not run. A transfer's must, to reach the right device, and a
    /// custom op's other results need not be empty.
    fn is_void(&self, grad: &Val<M>) -> bool {
        let is_empty = |meta: &Meta| meta.shape.contains(&0);
        let all_empty = self.node.metas.iter().enumerate().all(|(arg, meta)| is_empty(meta) || !self.wants(arg));
        (all_empty || is_empty(&grad.meta())) && !matches!(self.node.op, Op::ToDevice(_) | Op::Custom(_))
    }

    #[cold]
    fn give_zeros(&mut self, beside: &Val<M>) {
        for (arg, meta) in self.node.metas.iter().enumerate() {
            if self.wants(arg) {
                self.give(arg, Full { meta: meta.clone(), value: 0.0 }.of([beside.clone()]).into());
            }
        }
    }
}

impl<M: Machine> Sink<M> for Parents<'_, M> {
    fn wants(&self, arg: usize) -> bool {
        self.course.wants(&self.node.parents[arg])
    }

    fn give(&mut self, arg: usize, gradient: Gradient<M>) {
        let meta = &self.node.metas[arg];
        if let (true, Gradient::Dense(dense)) = (self.node.verifies, &gradient) {
            assert_eq!(&dense.meta(), meta, "the gradient of operand {arg} of {:?}", self.node.op);
        }
        if let Some(worst) = &mut self.worst {
            *worst = M::severity(&gradient.values().0).max(*worst);
        }
        self.sums.add(self.node.parents[arg].id, meta, gradient);
    }
}
