//! Hearing of each parameter's gradient the moment it is final.

use alloc::vec::Vec;

use backburn_core::training::{Readiness, flat};
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;
use burn_core::module::{Module, ParamId};
use burn_tensor::Tensor;

use crate::differentiable::Inner;
use crate::runtime::{Burn, Concrete, Value};
use crate::tensors::tensor;
use crate::{Differentiable, Error, Gradients, NodeId, Pass, modules};

/// A parameter whose gradient is final. A gradient that is not taken stays among the results of the pass.
#[derive(Debug)]
pub struct Ready<B: Backend> {
    param: ParamId,
    node: NodeId,
    gradient: Option<FloatTensor<B>>,
}

impl<B: Backend> Ready<B> {
    pub(crate) fn new(param: ParamId, node: NodeId, gradient: Option<Concrete<B>>) -> Self {
        Self { param, node, gradient: gradient.map(Concrete::for_users) }
    }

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
        self.gradient.take().map(flat::<Burn<B>>).map(tensor)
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
        let mut announce = |param, node, gradient: Option<Concrete<Inner<A>>>| {
            let mut announced = Ready::new(param, node, gradient);
            ready(&mut announced);
            announced.gradient.map(Value::float)
        };
        self.run_for_listener(Some(&mut Readiness::new(parameters, &mut announce)))
    }
}

/// The leaves of `module` in the order of its visit, each with its parameter.
pub(crate) fn leaves_of<A: Differentiable>(module: &impl Module<A>) -> Vec<(NodeId, ParamId)> {
    let leaves = modules::tracked(module).into_iter().filter(|(_, value)| value.node.is_leaf());
    leaves.map(|(param, value)| (value.node.id, param)).collect()
}
