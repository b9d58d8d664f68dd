//! Giving every rank the model of rank 0.

use std::collections::HashMap;

use backburn::{Differentiable, NodeId};
use burn_core::module::{AutodiffModule, ModuleMapper, Param};
use burn_tensor::{BasicOps, Bool, Int, Tensor, TensorPrimitive};

use crate::agreement::Intent;
use crate::census::{Census, plain};
use crate::{Error, Job};

impl Job {
    /// `module` with the values that rank 0 has in all its tensors, frozen ones and running statistics included.
    /// Each rank keeps its own devices and `ParamId`s, and tied parameters stay tied.
    ///
    /// # Errors
    ///
    /// If the modules differ in anything but their values.
    pub fn broadcast<A: Differentiable, M: AutodiffModule<A>>(&self, module: M) -> Result<M, Error> {
        self.agree(&Intent::to(format!("broadcasts a model{}", Census::of(&module).description)))?;
        let _abort = self.abort_on_panic();
        Ok(module.map(&mut Broadcast::<A> { job: self, copied: HashMap::new() }))
    }
}

struct Broadcast<'j, A: Differentiable> {
    job: &'j Job,
    copied: HashMap<NodeId, TensorPrimitive<A>>,
}

impl<A: Differentiable> Broadcast<'_, A> {
    fn copy<const D: usize, K: BasicOps<A>>(&self, own: Tensor<A, D, K>) -> Tensor<A, D, K> {
        let (mut data, dtype) = (own.to_data(), own.dtype());
        self.job.copy_from(0, &mut data.bytes);
        if self.job.rank() == 0 { own } else { Tensor::from_data(data, (&own.device(), dtype)) }
    }
}

impl<A: Differentiable> ModuleMapper<A> for Broadcast<'_, A> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<A, D>>) -> Param<Tensor<A, D>> {
        let Some(id) = plain(&param).map(|float| float.node.id) else { return param.map(|own| self.copy(own)) };
        param.map(|own| {
            if !self.copied.contains_key(&id) {
                let is_trained = own.is_require_grad();
                self.copied.insert(id, self.copy(own).set_require_grad(is_trained).into_primitive());
            }
            Tensor::from_primitive(self.copied[&id].clone())
        })
    }

    fn map_int<const D: usize>(&mut self, param: Param<Tensor<A, D, Int>>) -> Param<Tensor<A, D, Int>> {
        param.map(|own| self.copy(own))
    }

    fn map_bool<const D: usize>(&mut self, param: Param<Tensor<A, D, Bool>>) -> Param<Tensor<A, D, Bool>> {
        param.map(|own| self.copy(own))
    }
}
