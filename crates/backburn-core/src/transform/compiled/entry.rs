//! A new plan, and what each of its feeds and outputs is to a model and a batch.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::key::{Key, Ties};
use super::{Delivery, StepInputs, Tracing};
use crate::lower::cpu::kernels::Function;
use crate::lower::{Capability, Concrete, Eager, Kernels, Quirk, cpu};
use crate::meta::{DType, Meta};
use crate::ops::machine::Values;
use crate::program::compile::{Plan, Request, Rewrites, Target};
use crate::program::{Program, ProgramError};
use crate::transform::Grouping;
use crate::{Error, errors};

pub struct Entry {
    pub key: Key,
    pub plan: Plan,
    pub layout: Grouping,
    /// The tensor for each feed.
    pub feeds: Vec<usize>,
    pub outputs: Vec<Role>,
    /// For each tensor of the model, the gradients that are added to make its own.
    pub terms: Vec<usize>,
}

impl Entry {
    pub fn new<K: Kernels>(
        inputs: &StepInputs<K>,
        (key, ties): (Key, Ties),
        budget: usize,
        rewrites: Rewrites,
        tracing: Tracing,
    ) -> Result<Self, Error> {
        let tensors = inputs.tensors.iter().map(Fed::of).collect();
        let is_trained = inputs.leaves.iter().map(Option::is_some).collect();
        Need { tensors, is_trained, ties, delivery: inputs.delivery, budget }.entry(
            key,
            tracing,
            rewrites,
            target(inputs),
        )
    }
}

/// What an output is. A number is a place in the model.
#[derive(Clone, Copy)]
pub enum Role {
    Result,
    Statistic(usize),
    Gradient(usize),
}

fn target<K: Kernels>(inputs: &StepInputs<K>) -> Target {
    let usual = inputs.tensors.first().map_or(DType::I32, |first| K::int_dtype(&first.device()));
    let relu = if K::has(Quirk::ReluDropsNans) { Function::ReluDroppingNans } else { Function::Relu };
    let has_kernels = K::can(Capability::CpuKernels) && matches!(usual, DType::I32 | DType::I64);
    Target { has_kernels, relu, processor: Eager::<K>::processor(DType::F32) }
}

/// A tensor without its data.
struct Fed {
    meta: Meta,
    device: u64,
    strides: Option<cpu::kernels::Strides>,
}

impl Fed {
    fn of<K: Kernels>(tensor: &Concrete<K>) -> Self {
        let strides = cpu::view(tensor).and_then(|view| view.unusual_strides()).map(Into::into);
        Self { meta: tensor.meta(), device: Eager::<K>::device(&tensor.0), strides }
    }
}

/// What a new plan is made for.
struct Need {
    tensors: Vec<Fed>,
    is_trained: Vec<bool>,
    ties: Ties,
    delivery: Delivery,
    budget: usize,
}

impl Need {
    fn entry(self, key: Key, tracing: Tracing, rewrites: Rewrites, mut target: Target) -> Result<Entry, Error> {
        let ((traced, layout), paths) = ((tracing.trace)()?, (tracing.paths)());
        let feeds = self.feeds(&traced, &paths)?;
        let program = self.fitted(&traced, &feeds)?;
        let feed_of = |place: usize| program.feeds().find(&paths[place]);
        let is_wide = |dtype| matches!(dtype, DType::Int | DType::I32 | DType::I64);
        target.has_kernels &= (0..feeds.len())
            .all(|feed| is_wide(program.feed(feed).dtype) == is_wide(self.tensors[feeds[feed]].meta.dtype));

        let statistic =
            |place: usize| Some((program.outputs().find(&format!("next.{}", paths[place]))?, Role::Statistic(place)));
        let (results, mut outputs): (Vec<_>, Vec<_>) = program
            .step_results()?
            .into_iter()
            .map(|output| (output, Role::Result))
            .chain((0..paths.len()).filter_map(statistic))
            .unzip();
        let trained: Vec<_> = (0..paths.len())
            .filter(|&place| self.is_trained[place] && statistic(place).is_none())
            .filter_map(feed_of)
            .collect();
        let same = feeds
            .iter()
            .enumerate()
            .map(|(feed, &tensor)| self.ties.0.get(tensor).and_then(|ties| feed_of(ties[0])).unwrap_or(feed))
            .collect();
        let strides = feeds.iter().map(|&tensor| self.tensors[tensor].strides.clone()).collect();
        let gives_early = self.delivery == Delivery::Early;
        let request = Request { results, trained, same, strides, gives_early, budget: self.budget, rewrites, target };
        let plan = Plan::new(&program, &request)?;
        if plan.reached.is_empty() && !request.trained.is_empty() {
            return Err(Error::Untracked);
        }

        let mut terms = alloc::vec![0; paths.len()];
        for place in plan.reached.iter().map(|&feed| self.ties.0[feeds[feed]][1]) {
            terms[place] += 1;
            outputs.push(Role::Gradient(place));
        }
        Ok(Entry { key, plan, layout, feeds, outputs, terms })
    }

    /// The tensor for each feed of `program`.
    fn feeds(&self, program: &Program, paths: &[String]) -> Result<Vec<usize>, Error> {
        let (names, mut tensors) = (program.feeds(), alloc::vec![None; program.feeds().len()]);
        for (place, path) in
            paths.iter().enumerate().filter(|(place, path)| self.is_trained[*place] || names.find(path).is_some())
        {
            tensors[names.place(path)?] = Some(place);
        }
        if let Some(feed) = names.select(&["model"]).into_iter().flatten().find(|&feed| tensors[feed].is_none()) {
            return Err(ProgramError::unfit("feed", &names[feed], "a tensor of the model", "missing there").into());
        }
        let (open, mut batch) =
            (tensors.iter().filter(|tensor| tensor.is_none()).count(), paths.len()..self.tensors.len());
        if open != batch.len() {
            return Err(errors::mismatch(
                "compile: the batch",
                format_args!("{open} tensors"),
                format_args!("{} tensors", batch.len()),
            ));
        }
        Ok(tensors.into_iter().filter_map(|tensor| tensor.or_else(|| batch.next())).collect())
    }

    /// `program` for the shapes of the batch. The model must be as it was traced.
    fn fitted(&self, program: &Program, feeds: &[usize]) -> Result<Program, ProgramError> {
        let mut resized = Vec::new();
        for (feed, (name, &tensor)) in program.feeds().iter().zip(feeds).enumerate() {
            let (Fed { meta, device, .. }, expected) = (&self.tensors[tensor], program.feed(feed));
            let is_resized = meta.shape != expected.shape;
            if !meta.dtype.is_like(expected.dtype) || is_resized && tensor < self.is_trained.len() {
                return Err(ProgramError::unfit("feed", name, expected, meta));
            }
            if *device != self.tensors[0].device {
                return Err(ProgramError::unfit("feed", name, "on the device of the other feeds", "on another device"));
            }
            resized.extend(is_resized.then_some((name.as_str(), &meta.shape[..])));
        }
        if resized.is_empty() { Ok(program.clone()) } else { program.resized(&resized) }
    }
}
