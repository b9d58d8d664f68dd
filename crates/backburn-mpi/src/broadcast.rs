//! Giving every rank the model of rank 0.

use std::collections::HashMap;

use backburn::Differentiable;
use burn_core::module::{AutodiffModule, ModuleMapper, Param, ParamId};
use burn_tensor::{BasicOps, Bool, Int, Tensor, TensorPrimitive};

use crate::census::census;
use crate::{Error, Job};

impl Job {
    /// `module` with the values that rank 0 has in all its tensors, frozen ones and running statistics included.
    /// Each rank keeps its own devices and `ParamId`s, and tied parameters stay tied.
    ///
    /// # Errors
    ///
    /// If the modules differ in anything but their values.
    pub fn broadcast<A: Differentiable, M: AutodiffModule<A>>(&self, module: M) -> Result<M, Error> {
        self.world.agree_to(census(&module).broadcast())?;
        let _abort = self.world.abort_on_panic();
        Ok(module.map(&mut Broadcast::<A> { job: self, copied: HashMap::new() }))
    }
}

struct Broadcast<'j, A: Differentiable> {
    job: &'j Job,
    /// The first place of each parameter.
    copied: HashMap<ParamId, TensorPrimitive<A>>,
}

impl<A: Differentiable> Broadcast<'_, A> {
    fn copy<const D: usize, K: BasicOps<A>>(&self, own: Tensor<A, D, K>) -> Tensor<A, D, K> {
        let (mut data, dtype) = (own.to_data(), own.dtype());
        self.job.world.copy_from(0, &mut data.bytes);
        if self.job.rank() == 0 { own } else { Tensor::from_data(data, (&own.device(), dtype)) }
    }
}

impl<A: Differentiable> ModuleMapper<A> for Broadcast<'_, A> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<A, D>>) -> Param<Tensor<A, D>> {
        let id = param.id;
        param.map(|own| {
            // Two parameters that share a leaf on one rank may not on another, so each gets a new one on all.
            let new =
                Tensor::<A, D>::from_inner(self.copy(own.clone()).inner()).set_require_grad(own.is_require_grad());
            let Some(first) = self.copied.get(&id).cloned().map(Tensor::<A, D>::from_primitive) else {
                self.copied.insert(id, new.clone().into_primitive());
                return new;
            };
            // Burn's optimizers move only the first place of a tied parameter, so the places may have come apart.
            let state = |place: &Tensor<A, D>| (place.to_data(), place.device(), place.is_require_grad());
            if state(&first) == state(&new) { first } else { new }
        })
    }

    fn map_int<const D: usize>(&mut self, param: Param<Tensor<A, D, Int>>) -> Param<Tensor<A, D, Int>> {
        param.map(|own| self.copy(own))
    }

    fn map_bool<const D: usize>(&mut self, param: Param<Tensor<A, D, Bool>>) -> Param<Tensor<A, D, Bool>> {
        param.map(|own| self.copy(own))
    }
}
