//! A whole training step as one call.

#[path = "../../../../../crates/backburn/src/program/compiled/options.rs"]
mod options;
mod source;

use alloc::string::String;
use alloc::vec::Vec;
use core::any::type_name_of_val;

use backburn_backend::engine::{Burn, Concrete, Eager};
use backburn_core::engine::backward::GradientMaps;
use backburn_core::engine::graph::Tracked;
use backburn_core::program::compile::Plan;
use backburn_core::strategy::strategy_budget;
use backburn_core::transform::{Delivery, Grouping, Leaf, Parts, StepInputs, StepResults, TakeGradient, Tracing};
use burn_core::backend::{Dispatch, DispatchTensor, TensorMetadata};
use burn_core::module::{Flag, Module, ModuleVisitor, Param, ParamId};
use burn_core::tensor::{Bool, Device, Gradients, Int, Tensor};
use burn_optim::ModuleOptimizer;
use burn_optim::lr_scheduler::module_lr_scheduler::ModuleLearningRate;
pub use options::CompiledStep;
pub use source::{StepSource, Stored, Twin, compile};

use super::groups::{erase, parts, primitive};
use super::named;
use crate::backends::{On, Place, Variant, constant_like};
use crate::gradients::wrapped;
use crate::training::updating;
use crate::{Error, Ready};

impl<S: StepSource> CompiledStep<S> {
    /// The results for `batch`, and the gradients of the loss in the tracked parameters of `model`, after their hooks.
    /// It updates the model's running statistics. The results have no autodiff.
    ///
    /// # Errors
    ///
    /// If the model is not like its twin, the loss reaches none of its tracked parameters, a new trace fails, or the
    /// budget is too small. Nothing has run then.
    pub fn run(&mut self, model: &impl Module, batch: &S::Batch) -> Result<(S::Results, Gradients), Error> {
        let (given, mut maps) = (self.given(model, batch), GradientMaps::default());
        let near = given.tensors.first().map(|first| Device::new(first.device()));
        let results = on_backend!(given.place(), |on| {
            let take = &mut |leaf: &Leaf, gradient| drop(maps.of_mut::<Eager<Found>>().insert(leaf.node.id, gradient));
            self.run_on(on, given, Delivery::AtTheEnd, batch, &|| paths(model), take)
        })?;
        Ok((Self::finish(model, results), wrapped(maps, near.as_ref())))
    }

    /// Like [`run`](Self::run), with the step of `optimizer` inside. Each parameter is updated as soon as its gradient is
    /// final, which frees that gradient. The model and the optimizer's state end as after `run` and `step`.
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run).
    pub fn update<M: Module>(
        &mut self,
        optimizer: &mut ModuleOptimizer,
        lr: impl Into<ModuleLearningRate>,
        model: &mut M,
        batch: &S::Batch,
    ) -> Result<S::Results, Error> {
        let given = self.given(model, batch);
        let results = updating(optimizer, &lr.into(), model, |model, update| {
            on_backend!(given.place(), |on| self.run_on(
                on,
                given,
                Delivery::Early,
                batch,
                &|| paths(model),
                &mut |leaf, gradient| {
                    update(&mut Ready::new(ParamId::from(leaf.parameter), leaf.node.id, Some(on.plain(gradient))))
                }
            ))
        })?;
        Ok(Self::finish(model, results))
    }

    /// The plan that [`run`](Self::run) takes for this model and a batch like this one. No kernel runs, and the arena is
    /// not allocated yet.
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run).
    pub fn plan(&mut self, model: &impl Module, batch: &S::Batch) -> Result<&Plan, Error> {
        let given = self.given(model, batch);
        let modes = given.modes.clone();
        let trace = &mut || self.source.trace(batch, &modes);
        on_backend!(given.place(), |on| self
            .compiler
            .plan(&given.on(on, Delivery::AtTheEnd)?, Tracing { trace, paths: &|| paths(model) }))
    }

    fn given(&self, model: &impl Module, batch: &S::Batch) -> Given {
        if self.first.0.has_statistics() {
            named::settle(model);
        }
        let Parts { tensors: batch, layout } = parts(batch);
        let (tensors, parameters, modes) = Default::default();
        let mut given = Given { tensors, parameters, modes, layout, model: type_name_of_val(model) };
        model.visit(&mut given);
        given.tensors.extend(batch.into_iter().map(|tensor| primitive(tensor.into_value())));
        given
    }

    fn run_on<B: Variant>(
        &mut self,
        on: On<B>,
        given: Given,
        delivery: Delivery,
        batch: &S::Batch,
        paths: &dyn Fn() -> Vec<String>,
        take: TakeGradient<Burn<B>>,
    ) -> Result<StepResults<Burn<Dispatch>>, Error> {
        let (modes, inputs) = (given.modes.clone(), given.on(on, delivery)?);
        let trace = &mut || self.source.trace(batch, &modes);
        let device = inputs.tensors.first().map(Concrete::<B>::device).unwrap_or_default();
        let StepResults { tensors, layout, statistics } =
            self.compiler.run(inputs, device, Tracing { trace, paths }, take)?;
        let statistics = statistics.into_iter().map(|(place, new)| (place, erase(on.plain(new)))).collect();
        Ok(StepResults {
            tensors: tensors.into_iter().map(|result| erase(on.plain(result))).collect(),
            layout,
            statistics,
        })
    }

    fn finish(
        model: &impl Module,
        StepResults { tensors, layout, statistics }: StepResults<Burn<Dispatch>>,
    ) -> S::Results {
        if !statistics.is_empty() {
            let (mut news, mut places) = (statistics.into_iter().peekable(), 0..);
            named::map(model.clone(), "", &mut |_, _, old| {
                let place = places.next();
                news.next_if(|(own, _)| Some(*own) == place)
                    .map(|(_, new)| constant_like(&old, new.float()))
                    .unwrap_or(old)
            });
        }
        S::results(&mut layout.into_parts(tensors))
    }
}

fn paths(model: &impl Module) -> Vec<String> {
    let mut paths = Vec::new();
    named::visit(model, "model", &mut |path, _, _| paths.push(path.into()));
    paths
}

/// The tensors of a model and then those of a batch, before their backend is known.
struct Given {
    tensors: Vec<DispatchTensor>,
    parameters: Vec<ParamId>,
    modes: Vec<bool>,
    layout: Grouping,
    model: &'static str,
}

impl Given {
    fn place(&self) -> Place {
        Place::of(self.tensors.first())
    }

    fn on<B: Variant>(self, on: On<B>, delivery: Delivery) -> Result<StepInputs<Burn<B>>, Error> {
        let (mut tensors, mut leaves, mut parameters) = (Vec::new(), Vec::new(), self.parameters.into_iter());
        for tensor in self.tensors {
            let Tracked { value, node, .. } = on.take("compile: a tensor", tensor)?;
            tensors.push(value);
            leaves.extend(parameters.next().map(|id| node.is_tracked().then(|| Leaf { node, parameter: id.val() })));
        }
        Ok(StepInputs {
            tensors,
            leaves,
            layout: self.layout,
            model: (self.model, self.modes),
            budget: strategy_budget(),
            delivery,
        })
    }

    fn push(&mut self, id: ParamId, tensor: DispatchTensor) {
        self.tensors.push(tensor);
        self.parameters.push(id);
    }
}

impl ModuleVisitor for Given {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        self.push(param.id, param.val().into_dispatch());
    }

    fn visit_int<const D: usize>(&mut self, param: &Param<Tensor<D, Int>>) {
        self.push(param.id, param.val().into_dispatch());
    }

    fn visit_bool<const D: usize>(&mut self, param: &Param<Tensor<D, Bool>>) {
        self.push(param.id, param.val().into_dispatch());
    }

    fn visit_flag(&mut self, flag: &Param<Flag>) {
        self.modes.push(flag.is_enabled());
    }
}
