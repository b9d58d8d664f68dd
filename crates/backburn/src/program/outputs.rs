//! The values that a program gives.

use alloc::format;
use alloc::vec::Vec;
use core::fmt;

use backburn_core::program as untyped;
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;
use burn_core::module::Module;
use burn_tensor::Tensor;

use super::groups::{Kind, restore};
use super::named;
use crate::runtime::{Burn, Value};
use crate::{Autodiff, AutodiffTensor, CheckpointStrategy, Differentiable, Error, Gradients, Parameters};

/// The targets of one evaluation, by name.
#[derive(Clone)]
pub struct Outputs<B: Backend>(pub(super) untyped::Outputs<Burn<B>>);

mod sealed {
    pub trait Sealed<B> {}
}

/// The backend `B` itself, or an [`Autodiff`] of it.
pub trait Over<B: Backend>: Backend + sealed::Sealed<B> {
    #[doc(hidden)]
    fn lift(tensor: FloatTensor<B>) -> FloatTensor<Self>;
}

impl<B: Backend> sealed::Sealed<B> for B {}

impl<B: Backend> Over<B> for B {
    fn lift(tensor: FloatTensor<B>) -> FloatTensor<B> {
        tensor
    }
}

impl<B: Backend, S: CheckpointStrategy> sealed::Sealed<B> for Autodiff<B, S> {}

impl<B: Backend, S: CheckpointStrategy> Over<B> for Autodiff<B, S> {
    fn lift(tensor: FloatTensor<B>) -> AutodiffTensor<B> {
        AutodiffTensor::new(tensor)
    }
}

impl<B: Backend> Outputs<B> {
    /// An output of any kind.
    ///
    /// # Errors
    ///
    /// If it is unknown, was not among the targets, or has another kind or rank.
    pub fn get<const D: usize, K: Kind<B>>(&self, name: &str) -> Result<Tensor<B, D, K>, Error> {
        Ok(self.0.get(name, (K::name(), D), restore)?)
    }

    /// A float output.
    ///
    /// # Errors
    ///
    /// As [`get`](Self::get).
    pub fn float<const D: usize>(&self, name: &str) -> Result<Tensor<B, D>, Error> {
        self.get(name)
    }

    /// The outputs `grad.name.*` as the gradients of the tracked parameters of `module`, for
    /// `GradientsParams::from_grads`. Those of a tied parameter are added.
    ///
    /// # Errors
    ///
    /// If a gradient was not among the targets, or is not like its parameter. A parameter that the program has no
    /// gradient for gets none, as after a backward pass that did not reach it, but some parameter must have one.
    pub fn gradients<A: Differentiable<InnerBackend = B>>(
        &self,
        name: &str,
        module: &impl Module<A>,
    ) -> Result<Gradients, Error> {
        let (parameters, group) = (Parameters::of(module), format!("grad.{name}"));
        let sums = self.0.gradients(&group, |see| named::visit_tracked(module, &group, see))?;
        Ok(parameters.file(sums.into_iter().map(|(id, sum)| (id, sum.for_users())).collect()))
    }

    /// Gives the running statistics of `module` their new values, the outputs `next.name.*`. Its clones share them.
    ///
    /// # Errors
    ///
    /// If one was not among the targets, or is not like the old one. Nothing is changed then.
    pub fn update<A: Over<B>>(&self, name: &str, module: &impl Module<A>) -> Result<(), Error> {
        let (group, mut news) = (format!("next.{name}"), Vec::new());
        named::settle(module);
        named::visit(module, &group, &mut |path, _, old| {
            news.push(if old.dtype().is_float() { self.0.like(path, old.meta()) } else { Ok(None) });
        });
        let mut news = news.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter();
        named::map(module.clone(), &group, &mut |_, _, old| {
            news.next().flatten().map_or(old, |new| Value::float(A::lift(new.for_users())))
        });
        Ok(())
    }
}

impl<B: Backend> fmt::Debug for Outputs<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
