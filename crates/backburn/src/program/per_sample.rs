//! The gradient of each sample's own loss.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use backburn_core::engine::graph::Hook;
use backburn_core::errors;
use backburn_core::transform::{self, Parts, SampleGradients, Samples};
use burn_backend::{Backend, TensorMetadata};
use burn_core::module::{AutodiffModule, Module, ParamId};
use burn_tensor::Tensor;

use super::groups::{Group, parts};
use super::{Feeds, Traceable, Tracer, named};
use crate::differentiable::Inner;
use crate::runtime::{Burn, Value};
use crate::tensors::{primitive, rebuild, tensor};
use crate::{AutodiffTensor, Differentiable, Error, Parameters, modules};

/// Traces `loss` on one sample like those of `example`, to take its gradient for each sample of any batch.
///
/// `twin` is the model made for `Autodiff<Trace<B>>`, on which dropout, custom ops and hooks act as in training. On
/// [`Trace<B>`](super::Trace) it is in inference mode. `loss` sees a sample as a batch of one.
///
/// # Errors
///
/// If the model updates running statistics, which mix the samples, or as [`vmap`](super::vmap()).
///
/// # Example
///
/// ```
/// # use burn_core::module::Param;
/// # use {backburn::{Autodiff, Trace}, burn_flex::Flex, burn_tensor::Tensor};
/// let weight = Param::from_tensor(Tensor::<Autodiff<Flex>, 1>::from([0.5]));
/// let twin = Param::from_tensor(Tensor::<Autodiff<Trace<Flex>>, 1>::from([0.5]));
/// let batch = Tensor::<Flex, 1>::from([3.0, 4.0]);
///
/// let mut per_sample = backburn::per_sample_grad(twin, |twin, x| twin.val() * x, &batch)?;
/// let gradients = per_sample.of(&weight, &batch)?;
/// assert_eq!(gradients.get(weight.id).unwrap().into_data(), [[3.0f32], [4.0]].into());
/// # Ok::<(), backburn::Error>(())
/// ```
pub fn per_sample_grad<T: Traceable, M: Module<T> + 'static, X: Group<Backend: Backend<Device = T::Device>>>(
    twin: M,
    loss: impl FnOnce(&M, X::On<T>) -> Tensor<T, 1>,
    example: &X,
) -> Result<PerSampleGrad, Error> {
    let Parts { tensors, layout } = parts(example);
    let batch = Samples::of(tensors)?;
    let program = Tracer::capture(&batch.first().device(), |tracer| {
        // Which parameters are frozen is for the model to say, each time.
        let twin =
            tracer.module("model", modules::replace(twin, |_, float| Some(T::float_set_require_grad(float, true))));
        let loss = loss(&twin, X::put_together(&mut layout.with(tracer.sample(&batch))));
        let loss = if loss.dims() == [1] { loss } else { loss.sum() };
        tracer.output("loss", loss.clone());
        T::differentiate(tracer, &twin, loss);
    })?;
    Ok(PerSampleGrad(transform::PerSampleGrad::new(program.0)?))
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
    /// a parameter of `model`. Put such a hook on the twin.
    pub fn of<A: Differentiable>(
        &mut self,
        model: &impl AutodiffModule<A>,
        batch: &impl Group<Backend = A::InnerBackend>,
    ) -> Result<PerSampleGradients<A>, Error> {
        let (batch, parameters) = (Samples::of(parts(batch).tensors)?, Parameters::of(model));
        if modules::floats(model).iter().any(|(_, float)| Hook::any_replaces(&float.node)) {
            return Err(errors::replacing_hook_on_a_leaf());
        }
        let mut tracked: Vec<(ParamId, String)> = Vec::new();
        named::visit_tracked(model, "model", &mut |path, id, _| tracked.push((id, path.into())));
        let weights = Feeds::new().module("model", &model.valid()).0;
        let gradients = Arc::new(self.0.of(&batch, weights.names.iter().zip(weights.values), &tracked)?);
        Ok(PerSampleGradients { gradients, parameters })
    }
}

/// The loss and the gradients of each sample of a batch.
///
/// Where a sample passes a linear layer as a few rows, the weight's gradient is kept as its two factors, and that of an
/// embedding as the rows that were looked up. Only [`get`](Self::get) writes them out.
#[derive(Clone)]
pub struct PerSampleGradients<A: Differentiable> {
    gradients: Arc<SampleGradients<Burn<Inner<A>>, ParamId>>,
    parameters: Parameters<A>,
}

impl<A: Differentiable> PerSampleGradients<A> {
    /// The loss of each sample.
    pub fn losses(&self) -> Tensor<A::InnerBackend, 1> {
        tensor(self.gradients.losses().for_users())
    }

    /// The gradients of one parameter, with a row for each sample.
    pub fn get(&self, id: ParamId) -> Option<Tensor<A::InnerBackend, 2>> {
        self.gradients.get(&id).map(|rows| tensor(rows.for_users()))
    }

    /// The Euclidean norm of each sample's gradient, over all parameters.
    pub fn norms(&self) -> Tensor<A::InnerBackend, 1> {
        tensor(self.gradients.norms().float())
    }

    /// The sum of the samples' gradients, each times its weight.
    ///
    /// # Panics
    ///
    /// If there is not one weight for each sample.
    pub fn weighted_sum(&self, weights: Tensor<A::InnerBackend, 1>) -> Parameters<A> {
        let weights = Value::<Inner<A>>::float(primitive(weights));
        let sums = self.parameters.0.iter().map(|(id, parameter)| {
            let sum = self.gradients.weighted_sum(&id, weights.clone());
            AutodiffTensor::new(sum.reshape(parameter.shape().as_slice()).float())
        });
        rebuild(&self.parameters, sums)
    }
}

impl<A: Differentiable> fmt::Debug for PerSampleGradients<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("PerSampleGradients");
        fields.field("samples", &self.gradients.samples()).field("parameters", &self.parameters.0.iter().len()).finish()
    }
}
