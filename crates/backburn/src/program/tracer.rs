//! Naming the feeds and outputs of a function while it is traced.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use backburn_core::ops::Lane;
use backburn_core::program::{Builder, ProgramError, Symbol, tracing};
use backburn_core::scope;
use backburn_core::transform::{Grouping, Parts, Samples, numbered};
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, DType, TensorMetadata, get_device_settings};
use burn_core::module::Module;
use burn_tensor::Tensor;

use super::groups::{Group, Kind, erase, parts, restore};
use super::trace::refuse_quantized;
use super::{Program, Trace, TracedTensor, named};
use crate::runtime::{Concrete, Eager, Value, convert};
use crate::tensors::primitive;
use crate::{Autodiff, AutodiffTensor, CheckpointStrategy, Error, Gradients, modules};

mod sealed {
    pub trait Sealed {}
}

/// [`Trace<B>`], or an [`Autodiff`] of it.
pub trait Traceable:
    Backend<IntTensorPrimitive = TracedTensor, BoolTensorPrimitive = TracedTensor> + sealed::Sealed
{
    #[doc(hidden)]
    fn wrap(tensor: TracedTensor) -> FloatTensor<Self>;

    #[doc(hidden)]
    fn unwrap(tensor: FloatTensor<Self>) -> TracedTensor;

    /// `feed` as a stand-in for `parameter`: tracked if that is, and with its hooks.
    #[doc(hidden)]
    fn stand_in(feed: FloatTensor<Self>, _parameter: &FloatTensor<Self>) -> FloatTensor<Self> {
        feed
    }

    /// Names a gradient of `loss` for each float of `module`, if this backend can trace a backward pass.
    #[doc(hidden)]
    fn differentiate(_: &mut Tracer<Self>, _module: &impl Module<Self>, _loss: Tensor<Self, 1>) {}
}

impl<B: Backend> sealed::Sealed for Trace<B> {}

impl<B: Backend> Traceable for Trace<B> {
    fn wrap(tensor: TracedTensor) -> TracedTensor {
        tensor
    }

    fn unwrap(tensor: TracedTensor) -> TracedTensor {
        tensor
    }
}

impl<B: Backend, S: CheckpointStrategy> sealed::Sealed for Autodiff<Trace<B>, S> {}

impl<B: Backend, S: CheckpointStrategy> Traceable for Autodiff<Trace<B>, S> {
    fn wrap(tensor: TracedTensor) -> AutodiffTensor<Trace<B>> {
        AutodiffTensor::new(tensor)
    }

    fn unwrap(tensor: AutodiffTensor<Trace<B>>) -> TracedTensor {
        tensor.primitive
    }

    fn stand_in(feed: FloatTensor<Self>, parameter: &FloatTensor<Self>) -> FloatTensor<Self> {
        if !parameter.node.is_leaf() {
            return feed;
        }
        AutodiffTensor::from_tracked(feed.into_tracked().standing_in_for(&parameter.node))
    }

    fn differentiate(tracer: &mut Tracer<Self>, module: &impl Module<Self>, loss: Tensor<Self, 1>) {
        let mut gradients = if primitive(loss.clone()).is_tracked() { loss.backward() } else { Gradients::default() };
        for (_, float) in modules::floats(module) {
            if gradients.get(&float).is_none() {
                gradients.replace(&float, Value::<Trace<B>>::float(float.primitive.clone()).zeros_like().float());
            }
        }
        tracer.gradients("model", module, &gradients);
    }
}

/// The program of `f`, with the feeds `input.0`, `input.1` and so on, and the outputs `output.0` and so on.
///
/// Only the shapes and types of `inputs` count. [`Tracer::capture`] gives names, modules and backward passes.
///
/// # Errors
///
/// As [`Tracer::capture`].
///
/// # Example
///
/// ```
/// # use {backburn::Trace, burn_flex::Flex, burn_tensor::Tensor};
/// use backburn::program::Feeds;
///
/// let program = backburn::trace(|x: Tensor<Trace<Flex>, 1>| x.square(), Tensor::<Flex, 1>::from([0.0]))?;
/// let outputs = program.eval_all(Feeds::new().with("input.0", Tensor::<Flex, 1>::from([3.0])))?;
/// assert_eq!(outputs.float::<1>("output.0")?.into_scalar(), 9.0);
/// # Ok::<(), backburn::Error>(())
/// ```
pub fn trace<X: Group, Y: Group<Backend = Trace<X::Backend>>>(
    f: impl FnOnce(X::On<Trace<X::Backend>>) -> Y,
    inputs: X,
) -> Result<Program, Error> {
    let Parts { tensors, layout } = parts(&inputs);
    let examples = numbered("input", tensors.iter().map(Lane::value));
    Tracer::capture(&examples.first().map(|(_, first)| first.device()).unwrap_or_default(), |tracer| {
        let mut inputs = layout.with(examples.iter().map(|(name, like)| tracer.like(name, like, &like.shape())));
        tracer.group("output", &f(X::put_together(&mut inputs)));
    })
}

/// Makes the feeds of a function on the backend `T`, and takes its outputs.
pub struct Tracer<T: Traceable> {
    device: T::Device,
    builder: Builder,
    modules: Vec<Release>,
}

/// Takes the new running statistics from a module, and gives it its old ones back.
type Release = Box<dyn FnOnce(&mut Builder)>;

impl<T: Traceable> Tracer<T> {
    /// The program that leads from the feeds that `f` makes to the outputs that it names.
    ///
    /// # Errors
    ///
    /// If a replay could be stale: `f` reads data on the host, uses a parameter that is no feed, or keeps a tensor
    /// beyond its end, as a module with running statistics does unless it is passed through
    /// [`module`](Self::module). Also if a name is given twice, or a tensor is quantized.
    pub fn capture(device: &T::Device, f: impl FnOnce(&mut Self)) -> Result<Program, Error> {
        let mut tracer = Self { device: device.clone(), builder: Builder::default(), modules: Vec::new() };
        // Like the other transforms, it records inside `no_grad` too. Every gradient of the program would be zero.
        let traced = tracing::tracing(|| scope::recording(|| f(&mut tracer)));
        let Self { mut builder, modules, .. } = tracer;
        modules.into_iter().for_each(|release| release(&mut builder));
        traced?.annotate(&mut builder);
        let program = Program::new(builder.assemble())?;
        builder.outputs.clear();
        match builder.feeds.into_iter().find(|(_, feed)| feed.is_shared()) {
            Some((name, _)) => Err(ProgramError::escaped(name).into()),
            None => Ok(program),
        }
    }

    /// A feed of the device's usual type. It takes no memory, whatever its shape.
    pub fn placeholder<const D: usize, K: Kind<T>>(&mut self, name: &str, shape: [usize; D]) -> Tensor<T, D, K> {
        let dtype = K::usual_dtype(get_device_settings::<T>(&self.device));
        restore(self.feed(name, &shape, dtype)).expect("the type is of this kind")
    }

    /// A feed with the shape and type of `example`.
    pub fn input<B: Backend, const D: usize, K: Kind<B> + Kind<T>>(
        &mut self,
        name: &str,
        example: &Tensor<B, D, K>,
    ) -> Tensor<T, D, K> {
        restore(self.feed(name, &example.dims(), example.dtype())).expect("the type is of this kind")
    }

    /// `twin` with each of its parameters and running statistics as a feed, named by its path: `name.linear.weight`.
    /// A running statistic that is updated gives the output `next.name.norm.running_mean`.
    ///
    /// A module cannot change its backend, so `twin` is the same model made for `T`, from its config.
    pub fn module<M: Module<T> + 'static>(&mut self, name: &str, twin: M) -> M {
        let (mut olds, mut feeds) = (BTreeMap::new(), Vec::new());
        let module = named::map(twin, name, &mut |path, id, old| {
            let mut feed = self.like(path, &old, &old.shape());
            feeds.push(symbol(feed.clone()).id());
            if let Value::Float(old) = &old.0 {
                feed = Value::float(T::stand_in(feed.float(), old));
            }
            olds.entry(id).or_insert(old);
            feed
        });
        let (watched, root) = (module.clone(), format!("next.{name}"));
        self.modules.push(Box::new(move |builder| {
            named::settle(&watched);
            named::visit(&watched, &root, &mut |path, _, new| {
                let new = symbol(new);
                // Ids rise, so the list is in order.
                builder.outputs.extend(feeds.binary_search(&new.id()).is_err().then(|| (path.into(), new)));
            });
            named::map(watched, &root, &mut |_, id, _| olds[&id].clone());
        }));
        module
    }

    /// Names an output.
    pub fn output<const D: usize, K: Kind<T>>(&mut self, name: &str, tensor: Tensor<T, D, K>) {
        self.builder.outputs.push((name.into(), symbol(erase(tensor))));
    }

    /// Names the outputs of a group `name.0`, `name.1` and so on.
    pub(super) fn group(&mut self, name: &str, group: &impl Group<Backend = T>) -> Grouping {
        let Parts { tensors, layout } = parts(group);
        self.builder.outputs.extend(numbered(name, tensors.iter().map(|tensor| symbol(tensor.value()))));
        layout
    }

    /// The feeds for one of `samples`.
    pub(super) fn sample<B: Backend>(&mut self, samples: &Samples<Eager<B>>) -> Vec<Concrete<T>> {
        samples.examples().map(|(name, like, shape)| self.like(name, &like, &shape)).collect()
    }

    /// A feed with the type of `example`.
    pub(super) fn like<B: Backend>(&mut self, name: &str, example: &Concrete<B>, shape: &[usize]) -> Concrete<T> {
        let dtype = match &example.0 {
            Value::Mask(mask) => mask.dtype(),
            Value::Quantized(_) => refuse_quantized(),
            _ => convert::exact_dtype(example.dtype()),
        };
        self.feed(name, shape, dtype)
    }

    fn feed(&mut self, name: &str, shape: &[usize], dtype: DType) -> Concrete<T> {
        let tensor = TracedTensor::placeholder::<T>(shape, dtype, &self.device);
        self.builder.feeds.push((String::from(name), tensor.symbol.clone()));
        match dtype {
            DType::Bool(_) => Value::mask(tensor),
            DType::QFloat(_) => refuse_quantized(),
            _ if dtype.is_float() => Value::float(T::wrap(tensor)),
            _ => Value::int(tensor),
        }
    }
}

impl<T: Traceable + crate::Differentiable> Tracer<T> {
    /// Names the gradient of each parameter of `module` that has one: `grad.name.linear.weight`.
    pub fn gradients(&mut self, name: &str, module: &impl Module<T>, gradients: &Gradients) {
        named::visit(module, &format!("grad.{name}"), &mut |path, _, parameter| {
            let gradient = if let Value::Float(parameter) = &parameter.0 { gradients.get(parameter) } else { None };
            self.builder.outputs.extend(gradient.map(|own| (path.into(), T::unwrap(AutodiffTensor::new(own)).symbol)));
        });
    }

    /// Names the results of a training step, of which the first is the loss, and the gradients of that for `twin`.
    #[cfg(feature = "cpu")]
    pub(super) fn step(&mut self, twin: &impl Module<T>, results: &impl Group<Backend = T>) -> Result<Grouping, Error> {
        let Parts { tensors, layout } = parts(results);
        let loss = backburn_core::transform::name_results(&tensors, |name, result| {
            self.builder.outputs.push((name, symbol(result)))
        })?;
        let loss = loss.float();
        if loss.is_tracked() {
            self.gradients("model", twin, &crate::Pass::<T>::from_roots([loss.into_tracked()]).run()?);
        }
        Ok(layout)
    }
}

fn symbol<T: Traceable>(value: Concrete<T>) -> Symbol {
    match value.0 {
        Value::Int(tensor) | Value::Mask(tensor) => tensor.symbol,
        _ => T::unwrap(value.float()).symbol,
    }
}

impl<T: Traceable> fmt::Debug for Tracer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracer").field("device", &self.device).finish_non_exhaustive()
    }
}
