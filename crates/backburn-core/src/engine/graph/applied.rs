//! The typed part of a node.

use alloc::sync::Arc;

use super::node::Record;
use super::{Link, Node, Operand};
use crate::engine::backward::{self, AnySavedState, RunningPass, SavedState, Task};
use crate::ops::machine::{Arity, Machine, Signature};
use crate::ops::rule::{Needs, Rule};
use crate::ops::{Op, Recorded};

pub(super) type Summaries<O> = <<O as Signature>::Args as Arity>::Shared<Operand>;
pub(super) type Links<O> = <<O as Signature>::Args as Arity>::Shared<Link>;

/// The record of the op `O` on the machine `M`. A node reaches its rule through this, so unused rules and their
/// kernels are never compiled.
pub(super) struct Applied<M: Machine, O: Recorded> {
    pub op: O,
    pub operands: Summaries<O>,
    pub state: SavedState<M, Links<O>>,
}

impl<M: Machine, O: Recorded> Record for Applied<M, O> {
    fn op(&self) -> Op {
        self.op.clone().into()
    }

    fn operands(&self) -> &[Operand] {
        self.operands.as_ref()
    }

    fn state(&self) -> &dyn AnySavedState {
        &self.state
    }

    fn step(&self, node: &Arc<Node>, needs: Needs, pass: &mut RunningPass) {
        let task = Task { node, operands: self.operands(), needs, elementwise: O::FACTS.is_elementwise };
        backward::step::<M>(task, pass, &|at, grads| Rule::<O::Family>::vjp(&self.op, at, grads));
    }
}
