//! The values that a program gives.

use alloc::format;
use alloc::vec::Vec;
use core::fmt;

use backburn_backend::engine::{Burn, meta};
use backburn_core::program as untyped;
use burn_core::backend::{Dispatch, TensorMetadata};
use burn_core::module::Module;
use burn_core::tensor::kind::Basic;
use burn_core::tensor::{Gradients, Tensor};

use super::groups::restore;
use super::named;
use crate::backends::constant_like;
use crate::{Error, Parameters};

/// The targets of one evaluation, by name.
#[derive(Clone)]
pub struct Outputs(pub(super) untyped::Outputs<Burn<Dispatch>>);

impl Outputs {
    /// An output of any kind.
    ///
    /// # Errors
    ///
    /// If it is unknown, was not among the targets, or has another kind or rank.
    pub fn get<const D: usize, K: Basic>(&self, name: &str) -> Result<Tensor<D, K>, Error> {
        Ok(self.0.get(name, (K::name(), D), restore)?)
    }

    /// A float output.
    ///
    /// # Errors
    ///
    /// As [`get`](Self::get).
    pub fn float<const D: usize>(&self, name: &str) -> Result<Tensor<D>, Error> {
        self.get(name)
    }

    /// The outputs `grad.name.*` as the gradients of the tracked parameters of `module`, for
    /// `GradientsParams::from_grads`. Those of a tied parameter are added.
    ///
    /// # Errors
    ///
    /// If a gradient was not among the targets, or is not like its parameter. A parameter that the program has no
    /// gradient for gets none, as after a backward pass that did not reach it, but some parameter must have one.
    pub fn gradients(&self, name: &str, module: &impl Module) -> Result<Gradients, Error> {
        let group = format!("grad.{name}");
        let sums = self.0.gradients(&group, |see| named::visit_tracked(module, &group, see))?;
        Ok(Parameters::of(module).file(sums.into_iter().map(|(id, sum)| (id, sum.float())).collect()))
    }

    /// Gives the running statistics of `module` their new values, the outputs `next.name.*`. Its clones share them.
    ///
    /// # Errors
    ///
    /// If one was not among the targets, or is not like the old one. Nothing is changed then.
    pub fn update(&self, name: &str, module: &impl Module) -> Result<(), Error> {
        let (group, mut news) = (format!("next.{name}"), Vec::new());
        named::settle(module);
        named::visit(module, &group, &mut |path, _, old| {
            news.push(if old.dtype().is_float() { self.0.like(path, meta(&old)) } else { Ok(None) });
        });
        let mut news = news.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter();
        named::map(module.clone(), &group, &mut |_, _, old| match news.next().flatten() {
            Some(new) => constant_like(&old, new.float()),
            None => old,
        });
        Ok(())
    }
}

impl fmt::Debug for Outputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
