//! The values that a program gives.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::vec::Vec;
use core::fmt;

use backburn_core::program::ProgramError;
use burn_backend::tensor::FloatTensor;
use burn_backend::{Backend, TensorMetadata};
use burn_core::module::Module;
use burn_tensor::Tensor;

use super::groups::{Kind, restore};
use super::{Program, named};
use crate::runtime::Concrete;
use crate::runtime::Value;
use crate::runtime::convert::meta;
use crate::{Autodiff, AutodiffTensor, CheckpointStrategy, Differentiable, Error, Gradients, Parameters};

/// The targets of one evaluation, by name.
#[derive(Clone)]
pub struct Outputs<B: Backend> {
    program: Program,
    /// One place for each output of the program.
    values: Vec<Option<Concrete<B>>>,
}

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
    pub(super) fn new(program: Program, computed: impl Iterator<Item = (usize, Concrete<B>)>) -> Self {
        let mut values: Vec<_> = program.outputs().iter().map(|_| None).collect();
        computed.for_each(|(place, value)| values[place] = Some(value));
        Self { program, values }
    }

    /// An output of any kind.
    ///
    /// # Errors
    ///
    /// If it is unknown, was not among the targets, or has another kind or rank.
    pub fn get<const D: usize, K: Kind<B>>(&self, name: &str) -> Result<Tensor<B, D, K>, Error> {
        let value = self.value(name)?;
        let unlike = || {
            ProgramError::unfit(
                "output",
                name,
                format_args!("{} of rank {D}, as it is asked for", K::name()),
                value.meta(),
            )
        };
        Ok(restore(value.clone()).ok_or_else(unlike)?)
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
        let (parameters, mut sums, mut failure) = (Parameters::of(module), BTreeMap::new(), None);
        let group = format!("grad.{name}");
        named::visit(module, &group, &mut |path, id, parameter| {
            let Value::Float(parameter) = parameter.0 else { return };
            match self.like(path, &parameter.primitive).filter(|_| parameter.is_tracked()) {
                Some(Ok(gradient)) => {
                    let sum = sums.remove(&id).into_iter().fold(gradient, B::float_add);
                    sums.insert(id, sum);
                }
                Some(Err(error)) => failure = Some(error),
                None => {}
            }
        });
        let (is_found, gradients) = (!sums.is_empty(), parameters.file(sums));
        let unknown = || self.program.0.outputs().place(&group).err().filter(|_| !is_found).map(Error::from);
        failure.or_else(unknown).map_or(Ok(gradients), Err)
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
            news.push(if let Value::Float(old) = &old.0 { self.like(path, old) } else { None });
        });
        let mut news = news.into_iter().map(Option::transpose).collect::<Result<Vec<_>, _>>()?.into_iter();
        named::map(module.clone(), &group, &mut |_, _, old| {
            news.next().flatten().map_or(old, |new| Value::float(A::lift(new)))
        });
        Ok(())
    }

    /// The float output `name`, if the program has one of that name. It must be like `expected`.
    fn like(&self, name: &str, expected: &impl TensorMetadata) -> Option<Result<FloatTensor<B>, Error>> {
        let expected = meta(expected);
        Some(self.at(self.program.0.outputs().find(name)?).and_then(|value| match value.meta() {
            given if given == expected => Ok(value.clone().for_users()),
            given => {
                Err(ProgramError::unfit("output", name, format_args!("{expected}, as in the module"), given).into())
            }
        }))
    }

    fn value(&self, name: &str) -> Result<&Concrete<B>, Error> {
        self.at(self.program.0.outputs().place(name)?)
    }

    fn at(&self, place: usize) -> Result<&Concrete<B>, Error> {
        let name = &self.program.outputs()[place];
        Ok(self.values[place]
            .as_ref()
            .ok_or_else(|| ProgramError::unfit("output", name, "among the targets of `eval`", "not computed"))?)
    }
}

impl<B: Backend> fmt::Debug for Outputs<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let computed = self
            .program
            .outputs()
            .iter()
            .zip(&self.values)
            .filter_map(|(name, value)| Some((name, value.as_ref()?.meta())));
        f.debug_map().entries(computed).finish()
    }
}
