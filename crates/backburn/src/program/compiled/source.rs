//! Where a compiled step gets its programs.

use alloc::sync::Arc;
use core::marker::PhantomData;

use backburn_core::transform::{Compiler, Grouping, Parts, Traced, numbered};
use burn_core::module::Module;
use burn_tensor::Tensor;

use super::CompiledStep;
use crate::program::groups::parts;
use crate::program::{Group, Program, Traceable, Tracer};
use crate::runtime::Eager;
use crate::{Differentiable, Error, modules};

mod sealed {
    pub trait Sealed {}
}

/// A twin with its loss, or a stored program.
pub trait StepSource: sealed::Sealed {
    /// What a run is given.
    type Batch: Group;
    /// What it gives beside the gradients: the loss, or a group that begins with it.
    type Results;

    /// The program for `batch`. A stored one has only itself.
    #[doc(hidden)]
    fn trace(&mut self, batch: &Self::Batch) -> Result<Traced, Error>;

    #[doc(hidden)]
    fn results(parts: &mut Parts<Eager<<Self::Batch as Group>::Backend>>) -> Self::Results;
}

/// Compiles the training step of a model: its loss, the gradients of that, and the update of its running statistics.
///
/// `twin` is the model made for `Autodiff<Trace<B>>`. `loss` gives the loss, or a group of tensors that begins with it.
/// It is traced now on a batch like `example`, and again for each new shape, so it must depend on nothing but its
/// arguments.
///
/// # Errors
///
/// As [`Tracer::capture`].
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
/// let mut step = backburn::compile(twin, |twin, x| (twin.val() * x).sum(), &batch)?;
/// let (loss, grads) = step.run(&weight, &batch)?;
/// assert_eq!((loss.into_scalar(), weight.grad(&grads).unwrap().into_scalar()), (3.5, 7.0));
/// # Ok::<(), backburn::Error>(())
/// ```
pub fn compile<T, M, X, Y, F>(twin: M, loss: F, example: &X) -> Result<CompiledStep<Twin<M, F, X, Y>>, Error>
where
    T: Traceable + Differentiable,
    M: Module<T> + 'static,
    X: Group<Backend: burn_backend::Backend<Device = T::Device>>,
    Y: Group<Backend = T>,
    F: FnMut(&M, X::On<T>) -> Y,
{
    // Which parameters are frozen is for the model to say, each time.
    let twin = modules::replace(twin, |_, float| Some(float.require_grad()));
    let mut source = Twin { twin, loss, types: PhantomData };
    Ok(CompiledStep { compiler: Compiler::default(), first: source.trace(example)?, source })
}

/// The twin `M` and its loss `F`, from the batch `X` to the results `Y`.
pub struct Twin<M, F, X, Y> {
    twin: M,
    loss: F,
    types: PhantomData<fn(X) -> Y>,
}

impl<M, F, X, Y> sealed::Sealed for Twin<M, F, X, Y> {}

impl<T, M, X, Y, F> StepSource for Twin<M, F, X, Y>
where
    T: Traceable + Differentiable,
    M: Module<T> + 'static,
    X: Group<Backend: burn_backend::Backend<Device = T::Device>>,
    Y: Group<Backend = T>,
    F: FnMut(&M, X::On<T>) -> Y,
{
    type Batch = X;
    type Results = Y::On<X::Backend>;

    fn trace(&mut self, batch: &X) -> Result<Traced, Error> {
        let (Parts { tensors, layout }, mut results) = (parts(batch), Ok(Grouping::default()));
        let examples = numbered("input", tensors.iter().map(|tensor| tensor.value()));
        let device = examples.first().map(|(_, first)| first.device()).or_else(|| self.twin.devices().pop());
        let program = Tracer::capture(&device.unwrap_or_default(), |tracer| {
            let twin = tracer.module("model", self.twin.clone());
            let mut batch = layout.with(examples.iter().map(|(name, like)| tracer.like(name, like, &like.shape())));
            results = tracer.step(&twin, &(self.loss)(&twin, X::put_together(&mut batch)));
        })?;
        results.and_then(|results| Ok((Arc::new(Arc::unwrap_or_clone(program.0).without_plain_gradients()?), results)))
    }

    fn results(parts: &mut Parts<Eager<X::Backend>>) -> Self::Results {
        Y::put_together(parts)
    }
}

/// One program, for batches of the type `X`.
pub struct Stored<X>(Traced, PhantomData<fn(X)>);

impl<X> sealed::Sealed for Stored<X> {}

impl<X: Group> StepSource for Stored<X> {
    type Batch = X;
    type Results = Tensor<X::Backend, 1>;

    fn trace(&mut self, _: &X) -> Result<Traced, Error> {
        Ok(self.0.clone())
    }

    fn results(parts: &mut Parts<Eager<X::Backend>>) -> Self::Results {
        Self::Results::put_together(parts)
    }
}

impl Program {
    /// The compiled step of this program, which gives the output `loss`.
    ///
    /// The model supplies the feeds `model.*`, and the batch all others in their order. It may have a new shape where
    /// [`infer`](Self::infer) allows it. The outputs `next.model.*` update the model. If there are outputs
    /// `grad.model.*`, those are the gradients.
    ///
    /// # Errors
    ///
    /// If there is no output `loss`, or that is no vector of floats.
    pub fn compile<X: Group>(&self) -> Result<CompiledStep<Stored<X>>, Error> {
        let first = (Arc::new(self.0.with_only_loss()?), Grouping::default());
        Ok(CompiledStep { compiler: Compiler::default(), source: Stored(first.clone(), PhantomData), first })
    }
}
