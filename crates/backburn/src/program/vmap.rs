//! A function of one sample, applied to a batch.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use backburn_core::meta::Shape;

use backburn_core::program::ProgramError;
use burn_backend::Backend;

use crate::runtime::Concrete;

use super::groups::{Group, Layout, Parts};
use super::{Feeds, Trace, Traceable, Tracer};
use crate::Error;

/// `f` on each sample of `inputs`, with the results joined along their first axis. Most ops run once for all samples.
///
/// Samples lie along the first axis, and `f` sees each as a batch of one. It sees what is within a
/// [`Shared`](super::Shared) whole. Each sample draws its own random numbers. On an autodiff backend the results are
/// differentiable.
///
/// # Errors
///
/// If the inputs differ in their number of samples, or as [`Tracer::capture`].
///
/// # Example
///
/// ```
/// # use {backburn::Trace, burn_flex::Flex, burn_tensor::Tensor};
/// let samples = Tensor::<Flex, 2>::from([[1.0, 2.0], [3.0, 4.0]]);
/// let totals = backburn::vmap(|x: Tensor<Trace<Flex>, 2>| x.sum(), samples)?;
/// assert_eq!(totals.into_data(), [3.0f32, 7.0].into());
/// # Ok::<(), backburn::Error>(())
/// ```
pub fn vmap<X: Group, Y: Group<Backend = Trace<X::Backend>>>(
    f: impl FnOnce(X::On<Trace<X::Backend>>) -> Y,
    inputs: X,
) -> Result<Y::On<X::Backend>, Error> {
    let (batch, mut layout) = (Samples::of(&inputs)?, Layout::default());
    let program = Tracer::capture(&batch.device(), |tracer| {
        let outputs = Parts::of(&f(batch.one::<X, _>(tracer)));
        layout = outputs.layout;
        tracer.group("output", outputs.tensors);
    })?;
    let stacked = batch.stacked_names();
    let program = program.batched(batch.size(), &stacked.iter().map(String::as_str).collect::<Vec<_>>())?;
    let joined = |stack: Concrete<X::Backend>| {
        let stack = batch.real(stack);
        let shape = stack.shape();
        stack.reshape(Shape::join(&[shape[0] * shape[1]], &shape[2..]))
    };
    Ok(layout.fill::<Y, _>(program.eval_all(batch.feed(Feeds::new()))?.into_values().map(joined)))
}

/// A group whose tensors hold the same number of samples, but for those that are shared.
///
/// An empty batch runs as one sample of zeros, whose results are then cut off. So they have their shapes and their
/// history, and give gradients of zero.
pub(super) struct Samples<B: Backend> {
    parts: Parts<B>,
    size: usize,
}

impl<B: Backend> Samples<B> {
    pub fn of(group: &impl Group<Backend = B>) -> Result<Self, Error> {
        let samples = Self { parts: Parts::of(group), size: 0 };
        let mut stacked = samples.each().filter(|(_, _, is_shared)| !is_shared);
        let Some((_, first, _)) = stacked.next() else {
            return Err(ProgramError::unfit(
                "feed",
                "input",
                "a group with a tensor outside `Shared`",
                "without samples",
            )
            .into());
        };
        let size = first.shape()[0];
        if let Some((name, other, _)) = stacked.find(|(_, other, _)| other.shape()[0] != size) {
            let expected = format!("{size} samples along its first axis, or within `Shared`");
            return Err(ProgramError::unfit("feed", &name, expected, other.meta()).into());
        }
        drop(stacked);
        Ok(Self { size, ..samples })
    }

    /// Each tensor, with its name and whether it is shared.
    fn each(&self) -> impl Iterator<Item = (String, &Concrete<B>, bool)> {
        let tensors = self.parts.tensors.iter().zip(&self.parts.layout.shared).enumerate();
        tensors.map(|(number, (tensor, &is_shared))| (format!("input.{number}"), tensor, is_shared))
    }

    /// How many samples are run.
    pub fn size(&self) -> usize {
        self.size.max(1)
    }

    /// The part of a stack of results that belongs to real samples.
    pub fn real(&self, stack: Concrete<B>) -> Concrete<B> {
        stack.narrow(0, 0, self.size)
    }

    pub fn device(&self) -> B::Device {
        self.parts.tensors[0].device()
    }

    /// Feeds for one sample, as the group `X` that these came from.
    pub fn one<X: Group, T: Traceable>(&self, tracer: &mut Tracer<T>) -> X::On<T> {
        self.parts.layout.fill::<X, T>(self.each().map(|(name, like, is_shared)| {
            tracer.like(&name, like, &if is_shared { like.shape() } else { like.shape().with(0, 1) })
        }))
    }

    pub fn stacked_names(&self) -> Vec<String> {
        self.each().filter(|(_, _, is_shared)| !is_shared).map(|(name, ..)| name).collect()
    }

    /// `feeds` and these tensors, as stacks of batches of one.
    pub fn feed(&self, mut feeds: Feeds<B>) -> Feeds<B> {
        for (name, tensor, is_shared) in self.each() {
            let stack =
                || tensor.clone().resize(0, self.size()).reshape(Shape::join(&[self.size(), 1], &tensor.shape()[1..]));
            feeds.push(&name, if is_shared { tensor.clone() } else { stack() });
        }
        feeds
    }
}
