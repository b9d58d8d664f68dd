//! One step of a backward pass: a node's rule, between the sums of its results and those of its operands.

use alloc::vec::Vec;

use smallvec::SmallVec;

use super::Stores;
use super::sum::Sums;
use crate::graph::Node;
use crate::machine::{Machine, Signature, Val};
use crate::meta::Meta;
use crate::ops::{Full, Op};
use crate::rule::{Gradient, Saved, SavedValues, Sink};

/// An op's rule on the machine `M`.
type Vjp<M> = fn(&Op, &mut Saved<M>, &mut [Option<Val<M>>]);

pub(crate) fn step<M: Machine>(node: &Node, stores: &mut Stores, vjp: Vjp<M>) {
    let budgeted = stores.charges.are_needed(node);
    if budgeted {
        stores.charges.begin_step(node);
    }
    let mut store = stores.of::<M>();
    let mut values = SavedValues::new();
    for _ in 0..node.needs.count() {
        values.push(Some(store.states.next()));
    }
    let mut _room = Vec::new();
    if budgeted {
        _room = stores.charges.make_room(node);
        store = stores.of::<M>();
        store.states.end_reads();
    }
    let mut grads = SmallVec::<[_; 2]>::new();
    for output in 0..node.outputs.into() {
        grads.push(store.sums.take(node.id.plus(output)));
    }
    let mut parents = Parents { node, sums: &mut store.sums };
    match grads.iter().flatten().next() {
        Some(grad) if is_void(node, grad) => parents.give_zeros(grad),
        _ => {
            vjp(&node.op, &mut Saved::new(&node.metas, node.needs, &mut values, &mut parents), &mut grads);
            assert!(!node.verifies || values.iter().all(Option::is_none), "{:?} saves a value in vain", node.op);
        }
    }
}

/// Whether nothing can flow through the op, because its result or all its tracked operands are empty. Many kernels
/// refuse empty tensors, so such an op's rule does not run. A transfer's must, to reach the right device.
fn is_void<M: Machine>(node: &Node, grad: &Val<M>) -> bool {
    let is_empty = |meta: &Meta| meta.shape.contains(&0);
    let mut tracked = node.parents.iter().zip(&node.metas).filter(|(parent, _)| parent.is_tracked());
    (tracked.all(|(_, meta)| is_empty(meta)) || is_empty(&grad.meta())) && !matches!(node.op, Op::ToDevice(_))
}

struct Parents<'a, M: Machine> {
    node: &'a Node,
    sums: &'a mut Sums<M>,
}

impl<M: Machine> Parents<'_, M> {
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
        self.node.parents[arg].is_tracked()
    }

    fn give(&mut self, arg: usize, gradient: Gradient<M>) {
        let meta = &self.node.metas[arg];
        if let (true, Gradient::Dense(dense)) = (self.node.verifies, &gradient) {
            assert_eq!(&dense.meta(), meta, "the gradient of operand {arg} of {:?}", self.node.op);
        }
        self.sums.add(self.node.parents[arg].id, meta, gradient);
    }
}
