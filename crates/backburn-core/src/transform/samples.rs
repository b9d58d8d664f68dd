//! A function of one sample, applied to a batch.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::numbered;
use crate::meta::Shape;
use crate::ops::Lane;
use crate::ops::machine::{Machine, Val};
use crate::program::{Program, ProgramError};

/// Tensors that hold the same number of samples along their first axis, but for those that are shared. They are the
/// feeds `input.0`, `input.1` and so on.
///
/// An empty batch runs as one sample of zeros, whose results are then cut off. So they have their shapes and their
/// history, and give gradients of zero.
pub struct Samples<M: Machine> {
    inputs: Vec<(String, Lane<M>)>,
    size: usize,
}

impl<M: Machine> Samples<M> {
    /// Fails unless there are samples, and all stacks have as many.
    pub fn of(inputs: impl IntoIterator<Item = Lane<M>>) -> Result<Self, ProgramError> {
        let inputs = numbered("input", inputs);
        let stacks =
            || inputs.iter().filter(|(_, lane)| !lane.is_shared()).map(|(name, lane)| (name, lane.value().meta()));
        let Some((_, first)) = stacks().next() else {
            return Err(ProgramError::unfit(
                "feed",
                "input",
                "a group with a tensor outside `Shared`",
                "without samples",
            ));
        };
        let size = first.shape[0];
        if let Some((name, other)) = stacks().find(|(_, other)| other.shape[0] != size) {
            let expected = format!("{size} samples along its first axis, or within `Shared`");
            return Err(ProgramError::unfit("feed", name, expected, other));
        }
        Ok(Self { inputs, size })
    }

    /// The same samples on another machine.
    pub fn converted<N: Machine, E>(&self, convert: impl Fn(Val<M>) -> Result<Val<N>, E>) -> Result<Samples<N>, E> {
        let input = |(name, lane): &(String, Lane<M>)| {
            let lane = convert(lane.value()).map(if lane.is_shared() { Lane::Shared } else { Lane::Stacked })?;
            Ok((name.clone(), lane))
        };
        Ok(Samples { inputs: self.inputs.iter().map(input).collect::<Result<_, E>>()?, size: self.size })
    }

    /// One of the tensors, which tells where they lie.
    pub fn first(&self) -> Val<M> {
        self.inputs[0].1.value()
    }

    /// The feeds with which the function is traced: the name of each, a tensor of its type, and its shape. A sample is
    /// a batch of one.
    pub fn examples(&self) -> impl Iterator<Item = (&str, Val<M>, Shape)> {
        self.inputs.iter().map(|(name, lane)| {
            let shape = lane.value().shape();
            (name.as_str(), lane.value(), if lane.is_shared() { shape } else { shape.with(0, 1) })
        })
    }

    /// The outputs of the function that was `traced` for each sample, joined along their first axis.
    pub fn map(&self, traced: &Program) -> Result<Vec<Val<M>>, ProgramError> {
        let joined = |stack: Val<M>| {
            let shape = stack.shape();
            stack.reshape(Shape::join(&[shape[0] * shape[1]], &shape[2..]))
        };
        Ok(self.eval(&self.batched(traced)?, [])?.into_iter().map(joined).collect())
    }

    /// How many samples are run, and the names of the feeds that hold them.
    pub(super) fn layout(&self) -> (usize, Vec<&str>) {
        let stacked = self.inputs.iter().filter(|(_, lane)| !lane.is_shared());
        (self.size.max(1), stacked.map(|(name, _)| name.as_str()).collect())
    }

    pub(super) fn batched(&self, program: &Program) -> Result<Program, ProgramError> {
        let (size, stacked) = self.layout();
        program.batched(size, &stacked)
    }

    /// The outputs of a [`batched`](Self::batched) program, on these samples and `others`.
    pub(super) fn eval<'a>(
        &'a self,
        batched: &Program,
        others: impl IntoIterator<Item = (&'a str, Val<M>)>,
    ) -> Result<Vec<Val<M>>, ProgramError> {
        let size = self.size.max(1);
        let feeds = self.inputs.iter().map(|(name, lane)| match lane {
            Lane::Shared(whole) => (name.as_str(), whole.clone()),
            Lane::Stacked(stack) => {
                (name.as_str(), stack.clone().resize(0, size).reshape(Shape::join(&[size, 1], &lane.shape())))
            }
        });
        let stacks = batched.run_on(others.into_iter().chain(feeds), &batched.all_outputs(), &self.first())?;
        Ok(stacks.into_iter().map(|stack| stack.narrow(0, 0, self.size)).collect())
    }
}
