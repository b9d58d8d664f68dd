//! Giving every rank the model of rank 0.

use std::collections::HashMap;

use burn_core::backend::DispatchTensor;
use burn_core::module::{Module, ModuleMapper, Param, ParamId};
use burn_core::tensor::kind::Basic;
use burn_core::tensor::{Bool, Int, Tensor, TensorData};

use crate::census::census;
use crate::{Error, Job};

impl Job {
    /// `module` with the values that rank 0 has in all its tensors, frozen ones and running statistics included.
    /// Each rank keeps its own devices and `ParamId`s, and tied parameters stay tied.
    ///
    /// # Errors
    ///
    /// If the modules differ in anything but their values.
    pub fn broadcast<M: Module>(&self, module: M) -> Result<M, Error> {
        self.world.agree_to(census(&module).broadcast())?;
        let _abort = self.world.abort_on_panic();
        Ok(module.map(&mut Broadcast { job: self, copied: HashMap::new() }))
    }
}

struct Broadcast<'j> {
    job: &'j Job,
    /// The first place of each parameter.
    copied: HashMap<ParamId, DispatchTensor>,
}

impl Broadcast<'_> {
    fn copy<const D: usize, K: Basic>(&self, own: &Tensor<D, K>) -> Tensor<D, K> {
        let (mut bytes, shape, dtype) = own.to_data().into_parts();
        self.job.world.copy_from(0, &mut bytes);
        Tensor::from_data(TensorData::from_bytes(bytes, shape, dtype), (&own.device(), own.dtype()))
    }
}

impl ModuleMapper for Broadcast<'_> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        let id = param.id;
        param.map(|own| {
            let new = self.copy(&own).set_require_grad(own.is_require_grad());
            let Some(first) = self.copied.get(&id).cloned().map(Tensor::from_dispatch) else {
                self.copied.insert(id, new.clone().into_dispatch());
                return new;
            };
            // The places of a tied parameter may have come apart.
            let state = |place: &Tensor<D>| (place.to_data(), place.device(), place.is_require_grad());
            if state(&first) == state(&new) { first } else { new }
        })
    }

    fn map_int<const D: usize>(&mut self, param: Param<Tensor<D, Int>>) -> Param<Tensor<D, Int>> {
        param.map(|own| self.copy(&own))
    }

    fn map_bool<const D: usize>(&mut self, param: Param<Tensor<D, Bool>>) -> Param<Tensor<D, Bool>> {
        param.map(|own| self.copy(&own))
    }
}
