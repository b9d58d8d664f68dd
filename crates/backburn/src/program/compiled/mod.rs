//! A whole training step as one call.

mod options;
mod source;

use alloc::string::String;
use alloc::vec::Vec;
use core::any::type_name_of_val;

use backburn_core::program::compile::Plan;
use backburn_core::transform::{Delivery, Leaf, Parts, StepInputs, StepResults, TakeGradient, Tracing};
use burn_core::module::{AutodiffModule, Module, ModuleVisitor, Param, ParamId};
use burn_optim::adaptor::OptimizerAdaptor;
use burn_optim::{LearningRate, SimpleOptimizer};
use burn_tensor::{Bool, Int, Tensor, TensorPrimitive};
pub use options::CompiledStep;
pub use source::{StepSource, Stored, Twin, compile};

use super::groups::{Group, parts};
use super::named;
use crate::runtime::{Burn, Concrete, Eager, Value};
use crate::training::updating;
use crate::{AutodiffTensor, CheckpointStrategy, Differentiable, Error, Gradients, Ready, modules};

/// The backend that a step runs on.
type Plain<S> = <<S as StepSource>::Batch as Group>::Backend;

impl<S: StepSource> CompiledStep<S> {
    /// The results for `batch`, and the gradients of the loss in the tracked parameters of `model`, after their hooks.
    /// It updates the model's running statistics.
    ///
    /// # Errors
    ///
    /// If the model is not like its twin, the loss reaches none of its tracked parameters, a new trace fails, or the
    /// budget is too small. Nothing has run then.
    pub fn run<A: Differentiable<InnerBackend = Plain<S>>>(
        &mut self,
        model: &impl Module<A>,
        batch: &S::Batch,
    ) -> Result<(S::Results, Gradients), Error> {
        let (inputs, mut gradients) = (self.inputs(model, batch, Delivery::AtTheEnd), Gradients::default());
        let all = gradients.0.of_mut::<Eager<Plain<S>>>();
        all.reserve(inputs.leaves.len());
        let results = self
            .run_on(inputs, batch, &|| paths(model), &mut |leaf, gradient| drop(all.insert(leaf.node.id, gradient)))?;
        Ok((Self::finish(model, results), gradients))
    }

    /// Like [`run`](Self::run), with the step of `optimizer` inside. Each parameter is updated as soon as its gradient is
    /// final, which frees that gradient. The model and the optimizer's state end as after `run` and `step`.
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run).
    pub fn update<A: Differentiable<InnerBackend = Plain<S>>, M: AutodiffModule<A>, O: SimpleOptimizer<Plain<S>>>(
        &mut self,
        optimizer: &mut OptimizerAdaptor<O, M, A>,
        lr: LearningRate,
        model: &mut M,
        batch: &S::Batch,
    ) -> Result<S::Results, Error> {
        let inputs = self.inputs(model, batch, Delivery::Early);
        let results = updating(optimizer, lr, model, |model, update| {
            self.run_on(inputs, batch, &|| paths(model), &mut |leaf, gradient| {
                update(&mut Ready::new(ParamId::from(leaf.parameter), leaf.node.id, Some(gradient)))
            })
        })?;
        Ok(Self::finish(model, results))
    }

    /// The plan that [`run`](Self::run) takes for this model and a batch like this one. No kernel runs, and the arena is
    /// not allocated yet.
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run).
    pub fn plan<A: Differentiable<InnerBackend = Plain<S>>>(
        &mut self,
        model: &impl Module<A>,
        batch: &S::Batch,
    ) -> Result<&Plan, Error> {
        let inputs = self.inputs(model, batch, Delivery::AtTheEnd);
        let trace = &mut || self.source.trace(batch);
        self.compiler.plan(&inputs, Tracing { trace, paths: &|| paths(model) })
    }

    fn inputs<A: Differentiable<InnerBackend = Plain<S>>>(
        &self,
        model: &impl Module<A>,
        batch: &S::Batch,
        delivery: Delivery,
    ) -> StepInputs<Burn<Plain<S>>> {
        if self.first.0.has_statistics() {
            named::settle(model);
            // A loaded record leaves running statistics tracked, and they would be taken for parameters.
            drop(modules::tracked(model));
        }
        let (Parts { tensors: batch, layout }, count) = (parts(batch), self.first.0.feeds().len());
        let (tensors, leaves, budget) = (Vec::with_capacity(count), Vec::with_capacity(count), A::Strategy::budget());
        let mut inputs = Collect::<A>(StepInputs {
            tensors,
            leaves,
            layout,
            model: (type_name_of_val(model), Vec::new()),
            budget,
            delivery,
        });
        model.visit(&mut inputs);
        inputs.0.tensors.extend(batch.into_iter().map(|tensor| tensor.into_value()));
        inputs.0
    }

    fn run_on(
        &mut self,
        inputs: StepInputs<Burn<Plain<S>>>,
        batch: &S::Batch,
        paths: &dyn Fn() -> Vec<String>,
        take: TakeGradient<Burn<Plain<S>>>,
    ) -> Result<StepResults<Burn<Plain<S>>>, Error> {
        let trace = &mut || self.source.trace(batch);
        let device = inputs.tensors.first().map(Concrete::<Plain<S>>::device).unwrap_or_default();
        self.compiler.run(inputs, device, Tracing { trace, paths }, take)
    }

    fn finish<A: Differentiable<InnerBackend = Plain<S>>>(
        model: &impl Module<A>,
        StepResults { tensors, layout, statistics }: StepResults<Burn<Plain<S>>>,
    ) -> S::Results {
        if !statistics.is_empty() {
            let (mut news, mut places) = (statistics.into_iter().peekable(), 0..);
            named::map(model.clone(), "", &mut |_, _, old| {
                let place = places.next();
                news.next_if(|(own, _)| Some(*own) == place)
                    .map_or(old, |(_, new)| Value::float(AutodiffTensor::new(new.for_users())))
            });
        }
        S::results(&mut layout.into_parts(tensors))
    }
}

fn paths<A: Differentiable>(model: &impl Module<A>) -> Vec<String> {
    let mut paths = Vec::new();
    named::visit(model, "model", &mut |path, _, _| paths.push(path.into()));
    paths
}

struct Collect<A: Differentiable>(StepInputs<Burn<A::InnerBackend>>);

impl<A: Differentiable> Collect<A> {
    fn push(&mut self, tensor: Concrete<A::InnerBackend>, leaf: Option<Leaf>) {
        self.0.tensors.push(tensor);
        self.0.leaves.push(leaf);
    }
}

impl<A: Differentiable> ModuleVisitor<A> for Collect<A> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<A, D>>) {
        match param.val().into_primitive() {
            TensorPrimitive::Float(AutodiffTensor { primitive, node, .. }) => {
                self.push(Value::float(primitive), node.is_tracked().then(|| Leaf { node, parameter: param.id.val() }))
            }
            TensorPrimitive::QFloat(quantized) => self.push(Value::quantized(A::q_inner(quantized)), None),
        }
    }

    fn visit_int<const D: usize>(&mut self, param: &Param<Tensor<A, D, Int>>) {
        self.push(Value::int(A::int_inner(param.val().into_primitive())), None);
    }

    fn visit_bool<const D: usize>(&mut self, param: &Param<Tensor<A, D, Bool>>) {
        self.push(Value::mask(A::bool_inner(param.val().into_primitive())), None);
    }
}
