//! Functions of one sample, applied to a batch: any function, and the gradient of each sample's own loss.

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;

use backburn_backend::engine::{Burn, Eager};
use backburn_core::engine::graph::{Hook, Tracked};
use backburn_core::errors;
use backburn_core::ops::Lane;
use backburn_core::transform::{self, Grouping, Parts, SampleGradients, Samples};
use burn_core::backend::{Dispatch, TensorMetadata};
use burn_core::module::{Module, ParamId};
use burn_core::tensor::{Gradients, Tensor};

use super::eval::{evaluating, live};
use super::groups::{Erased, Group, erase, parts, primitive};
use super::tracer::device_of;
use super::twin::Tracking;
use super::{Feeds, Tracer, named};
use crate::backends::{On, Place, Variant, node, or_panic};
use crate::gradients::gradient;
use crate::tensors::tensor;
use crate::{DifferentiableTensor, Error, GradientStore, Parameters, modules};

/// `f` on each sample of `inputs`, with the results joined along their first axis. Most ops run once for all samples.
///
/// Samples lie along the first axis, and `f` sees each as a batch of one. It sees what is within a
/// [`Shared`](super::Shared) whole. Each sample draws its own random numbers. The results have autodiff if an input has.
///
/// # Errors
///
/// If the inputs differ in their number of samples, or as [`Tracer::capture`].
pub fn vmap<X: Group, Y: Group>(f: impl FnOnce(X::Unmarked) -> Y, inputs: X) -> Result<Y::Unmarked, Error> {
    let (Parts { tensors, layout }, mut results) = (parts(&inputs), Grouping::default());
    let (values, batch) = (Vec::from_iter(tensors.iter().map(Lane::value)), Samples::of(tensors)?);
    let program = Tracer::capture(&device_of(values.iter().cloned()), |tracer| {
        let sample = X::put_together(&mut layout.with(tracer.sample(&batch)));
        results = tracer.group("output", &f(sample));
    })?;
    let place = program.place_for(values.into_iter(), &primitive(batch.first()), &program.0.all_outputs())?;
    let joined = on_backend!(place, |on, S| evaluating(place, || {
        let joined = batch.converted(|input| live::<_, S>(on, input))?.map(&program.0)?;
        Ok(Vec::from_iter(joined.into_iter().map(|result| erase(on.give(result.0)))))
    }))?;
    Ok(Y::put_together(&mut results.with(joined)))
}

/// Traces `loss` on one sample like those of `example`, to take its gradient for each sample of any batch.
///
/// `twin` is the model, or any like it. Dropout, custom ops and hooks act as in training, unless it is from `valid()`.
/// `loss` sees a sample as a batch of one.
///
/// # Errors
///
/// If the model updates running statistics, which mix the samples, or as [`vmap`].
pub fn per_sample_grad<M: Module + 'static, X: Group>(
    twin: M,
    loss: impl FnOnce(&M, X::Unmarked) -> Tensor<1>,
    example: &X,
) -> Result<PerSampleGrad, Error> {
    let (Parts { tensors, layout }, mut outcome) = (parts(example), Ok(()));
    let batch = Samples::of(tensors)?;
    let program = Tracer::capture(&device_of([batch.first()].into_iter()).without_autodiff().autodiff(), |tracer| {
        // Which parameters are frozen is for the model to say, each time.
        let twin = tracer.twin("model", &twin, Tracking::All);
        let loss = loss(&twin, X::put_together(&mut layout.with(tracer.sample(&batch))));
        let loss = if loss.dims() == [1] { loss } else { loss.sum() };
        tracer.output("loss", loss.clone());
        let gradients = if loss.is_tracked() { loss.pass().run() } else { Ok(<Gradients as GradientStore>::default()) };
        outcome = gradients.map(|gradients| tracer.all_gradients("model", &twin, &gradients));
    })?;
    outcome?;
    Ok(PerSampleGrad(transform::PerSampleGrad::new(program.0)?))
}

impl Tracer {
    /// The feeds for one of `samples`.
    fn sample(&mut self, samples: &Samples<Eager<Dispatch>>) -> Vec<Erased> {
        samples.examples().map(|(name, like, shape)| self.like(name, like, &shape)).collect()
    }

    /// Like [`gradients`](Self::gradients), with zeros for a float that has none.
    fn all_gradients(&mut self, name: &str, twin: &impl Module, gradients: &Gradients) {
        named::visit(twin, &format!("grad.{name}"), &mut |path, _, own| {
            if own.dtype().is_float() {
                let zeros = || primitive(erase(own.clone()).zeros_like());
                self.name(path, gradient(gradients, own.clone()).unwrap_or_else(zeros));
            }
        });
    }
}

/// A traced loss. Made by [`per_sample_grad`].
#[derive(Clone, Debug)]
pub struct PerSampleGrad(transform::PerSampleGrad);

impl PerSampleGrad {
    /// The gradients of the tracked parameters of `model` for each sample of `batch`.
    ///
    /// # Errors
    ///
    /// If the model is not like its twin, the samples are not like the example's, or a hook replaces the gradient of
    /// a parameter of `model`. Put such a hook on a twin that is no clone of the model.
    pub fn of(&mut self, model: &impl Module, batch: &impl Group) -> Result<PerSampleGradients, Error> {
        let (batch, parameters) = (Samples::of(parts(batch).tensors)?, Parameters::of(model));
        if modules::tracked(model).iter().any(|(_, float)| Hook::any_replaces(&node(float))) {
            return Err(errors::replacing_hook_on_a_leaf());
        }
        let mut tracked: Vec<(ParamId, String)> = Vec::new();
        named::visit_tracked(model, "model", &mut |path, id, _| tracked.push((id, path.into())));
        let (weights, place) = (Feeds::new().module("model", model).0, Place::of([&primitive(batch.first())]));
        on_backend!(place, |on| {
            let value = |feed| on.take("per_sample_grad: a tensor", primitive(feed)).map(|feed| feed.value);
            let values = weights.values.into_iter().map(value).collect::<Result<Vec<_>, _>>()?;
            let gradients =
                Arc::new(self.0.of(&batch.converted(value)?, weights.names.iter().zip(values), &tracked)?);
            Ok(PerSampleGradients { gradients, place, parameters })
        })
    }
}

/// The loss and the gradients of each sample of a batch.
///
/// Where a sample passes a linear layer as a few rows, the weight's gradient is kept as its two factors, and that of an
/// embedding as the rows that were looked up. Only [`get`](Self::get) writes them out.
#[derive(Clone, Debug)]
pub struct PerSampleGradients {
    /// The [`SampleGradients`] on the backend of the batch.
    gradients: Arc<dyn Any + Send + Sync>,
    place: Place,
    parameters: Parameters,
}

impl PerSampleGradients {
    /// The loss of each sample.
    pub fn losses(&self) -> Tensor<1> {
        tensor(or_panic(on_backend!(self.place, |on| Ok(on.plain(self.on(on).losses())))))
    }

    /// The gradients of one parameter, with a row for each sample.
    pub fn get(&self, id: ParamId) -> Option<Tensor<2>> {
        or_panic(on_backend!(self.place, |on| Ok(self.on(on).get(&id).map(|rows| tensor(on.plain(rows))))))
    }

    /// The Euclidean norm of each sample's gradient, over all parameters.
    pub fn norms(&self) -> Tensor<1> {
        tensor(or_panic(on_backend!(self.place, |on| Ok(on.plain(self.on(on).norms())))))
    }

    /// The sum of the samples' gradients, each times its weight.
    ///
    /// # Panics
    ///
    /// If there is not one weight for each sample.
    pub fn weighted_sum(&self, weights: Tensor<1>) -> Parameters {
        let sums = self.parameters.0.iter().map(|(id, parameter)| {
            or_panic(on_backend!(Place::of([parameter]), |on| {
                let weights = or_panic(on.float("weighted_sum: the weights", weights.clone().into_dispatch()));
                let sum = self.on(on).weighted_sum(&id, weights.value).reshape(parameter.shape().as_slice());
                Ok(on.give(Tracked::constant(sum)))
            }))
        });
        Parameters(self.parameters.0.with(sums))
    }

    fn on<B: Variant>(&self, _: On<B>) -> &SampleGradients<Burn<B>, ParamId> {
        self.gradients.downcast_ref().expect("they are on the backend of the batch and the model")
    }
}
