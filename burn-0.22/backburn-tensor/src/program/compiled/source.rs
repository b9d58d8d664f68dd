//! Where a compiled step gets its programs.

use alloc::collections::BTreeSet;
use alloc::sync::Arc;
use core::marker::PhantomData;

use backburn_backend::engine::{Burn, Eager};
use backburn_core::training::flat;
use backburn_core::transform::{Compiler, Grouping, Parts, Traced, name_results, numbered};
use burn_core::backend::Dispatch;
use burn_core::module::{Module, ModuleMapper, Param, ParamId};
use burn_core::tensor::Tensor;

use super::CompiledStep;
use crate::program::groups::{parts, primitive};
use crate::program::tracer::device_of;
use crate::program::twin::{Tracking, modes, with_modes};
use crate::program::{Group, Program, Tracer};
use crate::tensors::tensor;
use crate::{Error, Pass, running_statistics};

mod sealed {
    pub trait Sealed {}
}

/// A twin with its loss, or a stored program.
pub trait StepSource: sealed::Sealed {
    /// What a run is given.
    type Batch: Group;
    /// What it gives beside the gradients: the loss, or a group that begins with it.
    type Results;

    /// The program for `batch`, with each layer in its mode. A stored one has only itself.
    #[doc(hidden)]
    fn trace(&mut self, batch: &Self::Batch, modes: &[bool]) -> Result<Traced, Error>;

    #[doc(hidden)]
    fn results(parts: &mut Parts<Eager<Dispatch>>) -> Self::Results;
}

/// Compiles the training step of a model: its loss, the gradients of that, and the update of its running statistics.
///
/// `twin` is a clone of the model, or any like it. Its weights are not kept. `loss` gives the loss, or a group of tensors
/// that begins with it. It is traced now on a batch like `example`, and again for each new shape, so it must depend on
/// nothing but its arguments.
///
/// # Errors
///
/// As [`Tracer::capture`].
pub fn compile<M: Module + 'static, X: Group, Y: Group, F: FnMut(&M, X::Unmarked) -> Y>(
    twin: M,
    loss: F,
    example: &X,
) -> Result<CompiledStep<Twin<M, F, X, Y>>, Error> {
    let (modes, mut hollow) = (modes(&twin), Hollow(running_statistics(&twin)));
    let mut source = Twin { twin: twin.map(&mut hollow), loss, types: PhantomData };
    Ok(CompiledStep { compiler: Compiler::default(), first: source.trace(example, &modes)?, source })
}

/// Gives each float one number for all its elements. These running statistics stay, since the model may share them.
struct Hollow(BTreeSet<ParamId>);

impl ModuleMapper for Hollow {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        if self.0.contains(&param.id) || !param.dtype().is_float() {
            return param;
        }
        param.map(|old| {
            Tensor::<D>::zeros(old.dims().map(|len| len.min(1)), (&old.device(), old.dtype())).expand(old.shape())
        })
    }
}

/// The twin `M` and its loss `F`, from the batch `X` to the results `Y`.
pub struct Twin<M, F, X, Y> {
    twin: M,
    loss: F,
    types: PhantomData<fn(X) -> Y>,
}

impl Tracer {
    /// Names the results of a training step, of which the first is the loss, and the gradients of that for `twin`.
    fn step(
        &mut self,
        twin: &impl Module,
        Parts { tensors, layout }: Parts<Eager<Dispatch>>,
    ) -> Result<Grouping, Error> {
        let loss = name_results(&tensors, |name, result| self.name(&name, primitive(result)))?.float();
        if Dispatch::is_tracked(&loss) {
            self.gradients("model", twin, &Pass::new(&tensor::<1>(flat::<Burn<Dispatch>>(loss))).run()?);
        }
        Ok(layout)
    }
}

impl<M, F, X, Y> sealed::Sealed for Twin<M, F, X, Y> {}

impl<M: Module + 'static, X: Group, Y: Group, F: FnMut(&M, X::Unmarked) -> Y> StepSource for Twin<M, F, X, Y> {
    type Batch = X;
    type Results = Y::Unmarked;

    fn trace(&mut self, batch: &X, modes: &[bool]) -> Result<Traced, Error> {
        let (Parts { tensors, layout }, mut results) = (parts(batch), Ok(Grouping::default()));
        let examples = numbered("input", tensors.iter().map(|tensor| tensor.value()));
        let device =
            self.twin.devices().pop().unwrap_or_else(|| device_of(tensors.iter().map(|tensor| tensor.value())));
        let program = Tracer::capture(&device.without_autodiff().autodiff(), |tracer| {
            // Which parameters are frozen, and their hooks, are for the model to say, each time.
            let twin = tracer.twin("model", &with_modes(self.twin.clone(), modes), Tracking::All);
            let mut batch =
                layout.with(examples.iter().map(|(name, like)| tracer.like(name, like.clone(), &like.shape())));
            results = tracer.step(&twin, parts(&(self.loss)(&twin, X::put_together(&mut batch))));
        })?;
        results.and_then(|results| Ok((Arc::new(Arc::unwrap_or_clone(program.0).without_plain_gradients()?), results)))
    }

    fn results(parts: &mut Parts<Eager<Dispatch>>) -> Self::Results {
        Y::put_together(parts)
    }
}

/// One program, for batches of the type `X`.
pub struct Stored<X>(Traced, PhantomData<fn(X)>);

impl<X> sealed::Sealed for Stored<X> {}

impl<X: Group> StepSource for Stored<X> {
    type Batch = X;
    type Results = Tensor<1>;

    fn trace(&mut self, _: &X, _: &[bool]) -> Result<Traced, Error> {
        Ok(self.0.clone())
    }

    fn results(parts: &mut Parts<Eager<Dispatch>>) -> Tensor<1> {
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
