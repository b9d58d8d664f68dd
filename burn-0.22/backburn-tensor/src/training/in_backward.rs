//! Updating each parameter as soon as its gradient is final, so that the gradients never all exist at once.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use backburn_core::training::Lent;
use burn_core::backend::DispatchTensor;
use burn_core::module::{Devices, Module, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn_core::tensor::{Device, Gradients, Tensor};
use burn_optim::lr_scheduler::module_lr_scheduler::ModuleLearningRate;
use burn_optim::{GradientsParams, ModuleOptimizer};

use crate::control::Leaves;
use crate::tensors::tensor;
use crate::{Error, Pass, Ready};

/// A method of the optimizers that update each parameter by itself, as all of Burn's `ModuleOptimizer`s do.
pub trait StepInBackward {
    /// Runs `pass`, and updates each parameter of `module` the moment its gradient is final, which frees that gradient.
    /// Gives the gradients of all other leaves.
    ///
    /// The parameters and the optimizer's state end as after `backward` and `step`, with the same groups and rates, and
    /// tied parameters stay tied.
    ///
    /// # Errors
    ///
    /// As [`Pass::run_with`]. A pass that is refused updates nothing. One that is cut short, by a hook or a strict
    /// budget, leaves the module whole, with the updates made until then.
    fn step_in_backward<M: Module>(
        &mut self,
        lr: impl Into<ModuleLearningRate>,
        module: &mut M,
        pass: Pass,
    ) -> Result<Gradients, Error>;
}

impl StepInBackward for ModuleOptimizer {
    fn step_in_backward<M: Module>(
        &mut self,
        lr: impl Into<ModuleLearningRate>,
        module: &mut M,
        pass: Pass,
    ) -> Result<Gradients, Error> {
        let leaves = Leaves::of(module);
        updating(self, &lr.into(), module, |_, update| pass.run_for(leaves, update))
    }
}

/// Takes the trained parameters out of `module`, and gives `work` what is left of it and a way to update each.
pub(crate) fn updating<M: Module, T>(
    optimizer: &mut ModuleOptimizer,
    lr: &ModuleLearningRate,
    module: &mut M,
    work: impl FnOnce(&M, &mut dyn FnMut(&mut Ready)) -> T,
) -> T {
    let mut step = Updater { module, taken: Taken::default() };
    *step.module = step.module.clone().map(&mut step.taken);
    work(step.module, &mut |ready| {
        let (update, path) = &step.taken.updates[&ready.param()];
        update(optimizer, lr, path, &mut step.taken.parameters, ready);
    })
}

type Update = fn(&mut ModuleOptimizer, &ModuleLearningRate, &str, &mut Lent<ParamId, DispatchTensor>, &mut Ready);

fn update<const D: usize>(
    optimizer: &mut ModuleOptimizer,
    lr: &ModuleLearningRate,
    path: &str,
    parameters: &mut Lent<ParamId, DispatchTensor>,
    ready: &mut Ready,
) {
    let (id, Some(gradient)) = (ready.param(), ready.take::<D>()) else { return };
    parameters
        .update(id, |old| step_alone(optimizer, lr.clone(), (id, path), tensor::<D>(old), gradient).into_dispatch());
}

/// Burn's own step, on a module that is just the parameter with this id and this path.
#[doc(hidden)]
pub fn step_alone<const D: usize>(
    optimizer: &mut ModuleOptimizer,
    lr: ModuleLearningRate,
    (id, path): (ParamId, &str),
    value: Tensor<D>,
    gradient: Tensor<D>,
) -> Tensor<D> {
    let mut gradients = GradientsParams::new();
    gradients.register(id, gradient);
    optimizer.step(lr, AtPath { path, param: Param::initialized(id, value) }, gradients).param.into_value()
}

/// A step that is under way. It holds the only handles to the parameters, so that each old value is freed or
/// overwritten by its update, and it gives them back when it is dropped.
struct Updater<'a, M: Module> {
    module: &'a mut M,
    taken: Taken,
}

impl<M: Module> Drop for Updater<'_, M> {
    fn drop(&mut self) {
        *self.module = self.module.clone().map(&mut Refill(self.taken.parameters.give_back()));
    }
}

/// Takes the trained parameters out of a module.
#[derive(Default)]
struct Taken {
    parameters: Lent<ParamId, DispatchTensor>,
    /// [`update`] for the rank of each parameter, and the path of its first place.
    updates: BTreeMap<ParamId, (Update, String)>,
    path: Vec<String>,
}

impl ModuleMapper for Taken {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.into());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        if !param.is_require_grad() {
            self.parameters.skip();
            return param;
        }
        self.parameters.take(param.id, param.val().into_dispatch());
        self.updates.entry(param.id).or_insert_with(|| (update::<D>, self.path.join(".")));
        param.map(|old| Tensor::empty([0; D], &old.device().without_autodiff()))
    }
}

/// Puts a value into each place that has one.
struct Refill<I>(I);

impl<I: Iterator<Item = Option<DispatchTensor>>> ModuleMapper for Refill<I> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        match self.0.next().flatten() {
            Some(value) => param.map(|_| tensor(value)),
            None => param,
        }
    }
}

/// A parameter under the path that it has in its model, by which an optimizer finds its group and its rate.
#[derive(Clone, Debug)]
struct AtPath<'a, P> {
    path: &'a str,
    param: P,
}

impl<P: Module> Module for AtPath<'_, P> {
    fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
        mapper.enter_module(self.path, "Struct");
        let param = self.param.map(mapper);
        mapper.exit_module(self.path, "Struct");
        Self { param, ..self }
    }

    fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
        visitor.enter_module(self.path, "Struct");
        self.param.visit(visitor);
        visitor.exit_module(self.path, "Struct");
    }

    fn collect_devices(&self, devices: Devices) -> Devices {
        self.param.collect_devices(devices)
    }

    fn fork(self, device: &Device) -> Self {
        Self { param: self.param.fork(device), ..self }
    }

    fn to_device(self, device: &Device) -> Self {
        Self { param: self.param.to_device(device), ..self }
    }

    fn train(self) -> Self {
        Self { param: self.param.train(), ..self }
    }

    fn valid(&self) -> Self {
        Self { param: self.param.valid(), ..*self }
    }

    fn materialize(self) -> Self {
        Self { param: self.param.materialize(), ..self }
    }
}
