//! Hearing of each parameter's gradient the moment it is final.

use alloc::vec::Vec;

use backburn_backend::engine::Burn;
use backburn_core::errors;
use backburn_core::training::{Readiness, flat};
use burn_core::backend::{Dispatch, DispatchTensor};
use burn_core::module::{Module, ParamId};
use burn_core::tensor::{Gradients, Tensor};

use crate::backends::{Place, node, or_panic};
use crate::tensors::tensor;
use crate::{Error, NodeId, Pass, modules};

/// A parameter whose gradient is final. A gradient that is not taken stays among the results of the pass.
#[derive(Debug)]
pub struct Ready {
    param: ParamId,
    node: NodeId,
    gradient: Option<DispatchTensor>,
}

impl Ready {
    pub(crate) fn new(param: ParamId, node: NodeId, gradient: Option<DispatchTensor>) -> Self {
        Self { param, node, gradient }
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
    pub fn get<const D: usize>(&self) -> Option<Tensor<D>> {
        self.gradient.clone().map(tensor)
    }

    /// Like [`get`](Self::get), and the pass lets go of the gradient.
    pub fn take<const D: usize>(&mut self) -> Option<Tensor<D>> {
        self.gradient.take().map(tensor)
    }

    /// Like [`take`](Self::take), as a vector, whatever its rank.
    pub fn take_flat(&mut self) -> Option<Tensor<1>> {
        self.gradient.take().map(flat::<Burn<Dispatch>>).map(tensor)
    }
}

impl Pass {
    /// Runs the pass, and calls `ready` once for each trained parameter of `module`, as soon as its gradient is final.
    ///
    /// Parameters that the pass does not reach come first, without a gradient. The order of the others follows from
    /// the forward pass alone. A tied parameter comes once, and hooks have run by then.
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run), or if a trained parameter is on another backend than the roots. A pass that is refused
    /// calls `ready` for nothing.
    pub fn run_with(self, module: &impl Module, mut ready: impl FnMut(&mut Ready)) -> Result<Gradients, Error> {
        self.run_for(Leaves::of(module), &mut ready)
    }

    #[inline]
    pub(crate) fn run_for(self, leaves: Leaves, ready: &mut dyn FnMut(&mut Ready)) -> Result<Gradients, Error> {
        let (place, mut gradients) = (self.place()?, self.no_gradients());
        if !leaves.places.iter().all(|own| own.has_backend_of(place)) {
            return Err(errors::mismatch("backward: a parameter", "on the backend of the roots", "on another backend"));
        }
        on_backend!(place, |on| {
            let mut announce = |param, node, gradient: Option<_>| {
                let mut announced = Ready::new(param, node, gradient.map(|gradient| on.plain(gradient)));
                ready(&mut announced);
                announced.gradient.map(|gradient| or_panic(on.float("a gradient", gradient)).value)
            };
            self.run_on(on, Some(&mut Readiness::new(leaves.parameters, &mut announce)), &mut gradients)
        })?;
        Ok(gradients)
    }
}

/// The leaves of a module, in the order of its visit.
pub(crate) struct Leaves {
    parameters: Vec<(NodeId, ParamId)>,
    places: Vec<Place>,
}

impl Leaves {
    pub fn of(module: &impl Module) -> Self {
        let nodes = modules::tracked(module).into_iter().map(|(id, float)| (node(&float), id, Place::of([&float])));
        let (parameters, places) =
            nodes.filter(|(node, ..)| node.is_leaf()).map(|(node, id, place)| ((node.id, id), place)).unzip();
        Self { parameters, places }
    }
}
