//! The gradient of each sample's own loss.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use backburn_core::engine::graph::Hook;
use backburn_core::errors;
use backburn_core::program::ProgramError;
use burn_backend::{Backend, TensorMetadata};
use burn_core::module::{AutodiffModule, Module, ParamId};
use burn_tensor::Tensor;

use super::groups::Group;
use super::rows::Rows;
use super::vmap::Samples;
use super::{Feeds, Program, Traceable, Tracer, named};
use crate::differentiable::Inner;
use crate::runtime::Value;
use crate::tensors::{flatten, primitive, rebuild, tensor};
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
    let batch = Samples::of(example)?;
    let program = Tracer::capture(&batch.device(), |tracer| {
        // Which parameters are frozen is for the model to say, each time.
        let twin =
            tracer.module("model", modules::replace(twin, |_, float| Some(T::float_set_require_grad(float, true))));
        let loss = loss(&twin, batch.one::<X, T>(tracer));
        let loss = if loss.dims() == [1] { loss } else { loss.sum() };
        tracer.output("loss", loss.clone());
        T::differentiate(tracer, &twin, loss);
    })?;
    if program.outputs().iter().any(|name| name.starts_with("next.")) {
        let remedy = "One sample has no batch statistics: use GroupNorm or LayerNorm, or trace in inference mode";
        return Err(ProgramError::unsupported("the update of a running statistic per sample", remedy).into());
    }
    Ok(PerSampleGrad { program, last: None })
}

/// A traced loss. Made by [`per_sample_grad`].
#[derive(Clone, Debug)]
pub struct PerSampleGrad {
    program: Program,
    last: Option<(Purpose, Program)>,
}

/// What a batched program was made for.
#[derive(Clone, Debug, PartialEq)]
struct Purpose {
    size: usize,
    stacked: Vec<String>,
    tracked: Vec<String>,
}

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
        let (batch, parameters) = (Samples::of(batch)?, Parameters::of(model));
        let is_hooked =
            |(_, float): (_, AutodiffTensor<_>)| Hook::all_on(&float.into_tracked()).iter().any(|hook| hook.replaces());
        if modules::floats(model).into_iter().any(is_hooked) {
            return Err(errors::replacing_hook_on_a_leaf());
        }
        let (mut ids, mut tracked) = (Vec::new(), Vec::new());
        named::visit(model, "model", &mut |path, id, parameter| {
            if matches!(&parameter.0, Value::Float(parameter) if parameter.is_tracked()) {
                ids.push(id);
                tracked.push(path.into());
            }
        });
        let purpose = Purpose { size: batch.size(), stacked: batch.stacked_names(), tracked };
        let (purpose, program) = match &mut self.last {
            Some(last) if last.0 == purpose => &*last,
            last => {
                let gradient = Program::new(Self::gradient(&self.program, &purpose.tracked)?.0.factored("grad"))?;
                let program = gradient.batched(purpose.size, &borrowed(&purpose.stacked))?;
                &*last.insert((purpose, program))
            }
        };
        let outputs = program.eval_all(batch.feed(Feeds::new().module("model", &model.valid())))?;

        let mut rows: BTreeMap<ParamId, Rows<Inner<A>>> = BTreeMap::new();
        for (id, path) in ids.into_iter().zip(&purpose.tracked) {
            let own = Rows::of(&outputs, &format!("grad.{path}"), |stack| batch.real(stack))?;
            let sum = rows.remove(&id).into_iter().fold(own, |own, tied| Rows::Dense(own.dense() + tied.dense()));
            rows.insert(id, sum);
        }
        let losses = batch.real(outputs.value("loss")?.clone());
        let count = losses.shape().count();
        Ok(PerSampleGradients { losses: tensor(losses.reshape([count]).for_users()), rows, parameters })
    }

    /// The program of the loss and of the gradients of the parameters at `paths`.
    fn gradient(traced: &Program, paths: &[String]) -> Result<Program, Error> {
        if traced.outputs().len() == 1 {
            return traced.gradient(&["loss"], &borrowed(paths));
        }
        let names: Vec<_> = paths.iter().map(|path| format!("grad.{path}")).chain(["loss".into()]).collect();
        Program::new(traced.0.with_only(&traced.0.outputs().select(&borrowed(&names))?))
    }
}

fn borrowed(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}

/// The loss and the gradients of each sample of a batch.
///
/// Where a sample passes a linear layer as one row, the weight's gradient is kept as its two factors. Only
/// [`get`](Self::get) writes it out.
#[derive(Clone)]
pub struct PerSampleGradients<A: Differentiable> {
    losses: Tensor<Inner<A>, 1>,
    rows: BTreeMap<ParamId, Rows<Inner<A>>>,
    parameters: Parameters<A>,
}

impl<A: Differentiable> PerSampleGradients<A> {
    /// The loss of each sample.
    pub fn losses(&self) -> Tensor<A::InnerBackend, 1> {
        self.losses.clone()
    }

    /// The gradients of one parameter, with a row for each sample.
    pub fn get(&self, id: ParamId) -> Option<Tensor<A::InnerBackend, 2>> {
        self.rows.get(&id).map(|rows| tensor(rows.clone().dense().for_users()))
    }

    /// The Euclidean norm of each sample's gradient, over all parameters.
    pub fn norms(&self) -> Tensor<A::InnerBackend, 1> {
        // In the order of the module, which unlike that of the ids is the same in every run.
        let squares = self.in_order().map(Rows::squares).reduce(|sum, more| sum + more);
        let norms = squares.map(|squares| tensor(squares.sqrt().reshape(self.losses.dims()).float()));
        norms.unwrap_or_else(|| self.losses.zeros_like())
    }

    /// The sum of the samples' gradients, each times its weight.
    ///
    /// # Panics
    ///
    /// If there is not one weight for each sample.
    pub fn weighted_sum(&self, weights: Tensor<A::InnerBackend, 1>) -> Parameters<A> {
        let ([given], [size]) = (weights.dims(), self.losses.dims());
        assert!(given == size, "weighted_sum: there are {given} weights for {size} samples. Give one for each sample");
        let weights = Value::<Inner<A>>::float(primitive(weights)).reshape([size, 1]);
        let sums = self.in_order().zip(flatten(&self.parameters)).map(|(rows, parameter)| {
            let sum = rows.weighted_sum(weights.clone());
            AutodiffTensor::new(sum.reshape(parameter.shape().as_slice()).float())
        });
        rebuild(&self.parameters, sums)
    }

    fn in_order(&self) -> impl Iterator<Item = Rows<Inner<A>>> {
        self.parameters.iter().map(|(id, _)| self.rows[&id].clone())
    }
}

impl<A: Differentiable> fmt::Debug for PerSampleGradients<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("PerSampleGradients");
        fields.field("samples", &self.losses.dims()[0]).field("parameters", &self.rows.len()).finish()
    }
}
