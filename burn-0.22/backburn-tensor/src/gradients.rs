//! What a [`Pass`](crate::Pass) gives. Burn's own `Gradients` can be made only by `Tensor::backward`.

use alloc::collections::BTreeMap;

use burn_core::backend::autodiff::{NodeId, grads};
use burn_core::backend::{AutodiffBackend, Dispatch, DispatchTensor};
use burn_core::module::{Module, ModuleVisitor, Param};
use burn_core::tensor::Tensor;
use burn_optim::GradientsParams;

/// The gradients that a pass reached. They are tensors without autodiff.
#[derive(Debug)]
pub struct Gradients(pub(crate) grads::Gradients);

impl Gradients {
    /// The gradient of `x`, if it is a leaf or a target that the pass reached.
    pub fn get<const D: usize>(&self, x: &Tensor<D>) -> Option<Tensor<D>> {
        Dispatch::grad(&tracked(x)?, &self.0).map(Tensor::from_dispatch)
    }

    /// Like [`get`](Self::get), and takes the gradient out.
    pub fn remove<const D: usize>(&mut self, x: &Tensor<D>) -> Option<Tensor<D>> {
        Dispatch::grad_remove(&tracked(x)?, &mut self.0).map(Tensor::from_dispatch)
    }

    /// Takes out the gradients of the parameters of `module`, for an optimizer.
    pub fn take_params(&mut self, module: &impl Module) -> GradientsParams {
        let mut taker = Taker { from: self, params: GradientsParams::new() };
        module.visit(&mut taker);
        taker.params
    }
}

fn tracked<const D: usize>(x: &Tensor<D>) -> Option<DispatchTensor> {
    x.is_tracked().then(|| x.clone().into_dispatch())
}

struct Taker<'a> {
    from: &'a mut Gradients,
    params: GradientsParams,
}

impl ModuleVisitor for Taker<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        if let Some(gradient) = self.from.remove(&param.val()) {
            self.params.register(param.id, gradient);
        }
    }
}

/// Gradients that have a graph of their own.
#[derive(Clone, Debug)]
pub struct TrackedGradients {
    pub(crate) gradients: BTreeMap<NodeId, DispatchTensor>,
    /// The identity of a tensor that is on the backend of the pass.
    pub(crate) identify: fn(&DispatchTensor) -> Option<NodeId>,
}

impl TrackedGradients {
    /// The gradient of `x`, if the pass reached it.
    pub fn get<const D: usize>(&self, x: &Tensor<D>) -> Option<Tensor<D>> {
        self.gradients.get(&(self.identify)(&tracked(x)?)?).cloned().map(Tensor::from_dispatch)
    }
}
