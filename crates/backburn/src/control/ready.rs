//! Hearing of each parameter's gradient the moment it is final.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use backburn_core::engine::backward::{Leaf, Listener};
use backburn_core::ops::machine::Val;
use backburn_core::ops::rule::families::sum;
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;
use burn_core::module::{Module, ParamId};
use burn_tensor::Tensor;

use crate::differentiable::Inner;
use crate::runtime::{Eager, Value};
use crate::tensors::{flat, tensor};
use crate::{Differentiable, Error, Gradients, NodeId, Pass, modules};

/// A parameter whose gradient is final. A gradient that is not taken stays among the results of the pass.
#[derive(Debug)]
pub struct Ready<B: Backend> {
    param: ParamId,
    node: NodeId,
    gradient: Option<FloatTensor<B>>,
}

impl<B: Backend> Ready<B> {
    /// The id of the parameter.
    pub fn param(&self) -> ParamId {
        self.param
    }

    /// The identity of the parameter's tensor.
    pub fn node(&self) -> NodeId {
        self.node
    }

    /// The gradient, if the pass reached the parameter.
    ///
    /// # Panics
    ///
    /// If it has another rank.
    pub fn get<const D: usize>(&self) -> Option<Tensor<B, D>> {
        self.gradient.clone().map(tensor)
    }

    /// Like [`get`](Self::get), and the pass lets go of the gradient.
    pub fn take<const D: usize>(&mut self) -> Option<Tensor<B, D>> {
        self.gradient.take().map(tensor)
    }

    /// Like [`take`](Self::take), as a vector, whatever its rank.
    pub fn take_flat(&mut self) -> Option<Tensor<B, 1>> {
        self.gradient.take().map(flat::<B>).map(tensor)
    }
}

impl<A: Differentiable> Pass<A> {
    /// Runs the pass, and calls `ready` once for each trained parameter of `module`, as soon as its gradient is final.
    ///
    /// Parameters that the pass does not reach come first, without a gradient. The order of the others follows from
    /// the forward pass alone. A tied parameter comes once, and hooks have run by then.
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run). A pass that is refused calls `ready` for nothing.
    pub fn run_with(
        self,
        module: &impl Module<A>,
        mut ready: impl FnMut(&mut Ready<Inner<A>>),
    ) -> Result<Gradients, Error> {
        self.run_for(leaves_of(module), &mut ready)
    }

    pub(crate) fn run_for(
        self,
        parameters: Vec<(NodeId, ParamId)>,
        ready: &mut dyn FnMut(&mut Ready<Inner<A>>),
    ) -> Result<Gradients, Error> {
        // Of two parameters that are one leaf, the first gets the gradient, as it would from Burn's optimizers.
        let owners = parameters.iter().rev().copied().collect();
        self.run_for_listener(Some(&mut Callback { parameters, owners, pending: BTreeMap::new(), ready }))
    }
}

/// The leaves of `module` in the order of its visit, each with its parameter.
pub(crate) fn leaves_of<A: Differentiable>(module: &impl Module<A>) -> Vec<(NodeId, ParamId)> {
    let leaves = modules::tracked(module).into_iter().filter(|(_, value)| value.node.is_leaf());
    leaves.map(|(param, value)| (value.node.id, param)).collect()
}

struct Callback<'a, B: Backend> {
    /// In the order of the module.
    parameters: Vec<(NodeId, ParamId)>,
    owners: BTreeMap<NodeId, ParamId>,
    pending: BTreeMap<ParamId, Pending<B>>,
    ready: &'a mut dyn FnMut(&mut Ready<B>),
}

impl<B: Backend> Listener<Eager<B>> for Callback<'_, B> {
    fn begin(&mut self, leaves: &[Leaf]) {
        for param in leaves.iter().filter_map(|leaf| self.owners.get(&leaf.id)) {
            self.pending.entry(*param).or_default().0 += 1;
        }
        let mut announced: BTreeSet<_> = self.pending.keys().copied().collect();
        for &(node, param) in self.parameters.iter().filter(|(_, param)| announced.insert(*param)) {
            (self.ready)(&mut Ready { param, node, gradient: None });
        }
    }

    fn ready(&mut self, leaf: &Leaf, gradient: Option<Val<Eager<B>>>) -> Option<Val<Eager<B>>> {
        let Some(&param) = self.owners.get(&leaf.id) else { return gradient };
        let (left, total) = self.pending.get_mut(&param).expect("each leaf was counted");
        (*left, *total) = (*left - 1, sum([total.take(), gradient]));
        if *left > 0 {
            return None;
        }
        let mut ready = Ready { param, node: leaf.id, gradient: total.take().map(Val::for_users) };
        (self.ready)(&mut ready);
        ready.gradient.map(Value::float)
    }
}

/// How many of a parameter's leaves are yet to come, and the sum over the others. After `fork`, a tied parameter has
/// several.
type Pending<B> = (usize, Option<Val<Eager<B>>>);
