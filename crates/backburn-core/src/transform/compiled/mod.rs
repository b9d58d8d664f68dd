//! A compiled step for any model and batch: which plan they need, and what each of its feeds and outputs is.
//!
//! A plan is found by all that it depends on, so none is ever stale. A model's tensors are the feeds `model.*`, and the
//! batch's are the others, in their order.

mod cache;
mod entry;
mod key;

use alloc::collections::VecDeque;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

pub use cache::StepCache;
use entry::{Entry, Role};
use key::{Key, Ties};

use super::Grouping;
use crate::engine::graph::NodeRef;
use crate::lower::cpu::kernels::routine::Arena;
use crate::lower::{Concrete, Kernels};
use crate::memory::{Allowance, MemoryReport, Site};
use crate::ops::Lane;
use crate::ops::machine::{Machine, Val};
use crate::ops::rule::families::sum;
use crate::program::compile::{Plan, Rewrite, Rewrites};
use crate::program::{Program, ProgramError};
use crate::{Error, Phase, errors};

/// A tensor of a model that is to get a gradient.
pub struct Leaf {
    /// Its place in the graph.
    pub node: NodeRef,
    /// The id of its parameter.
    pub parameter: u64,
}

impl Leaf {
    /// Fails if a pass would do more for it than to compute its gradient.
    #[inline]
    fn check(&self) -> Result<(), ProgramError> {
        if self.node.is_labelled() {
            let remedy = "Leave the parameters unmarked, and average the gradients that the step gives";
            return Err(ProgramError::unsupported("set_distributed", remedy));
        }
        let remedy = "A compiled step ends at the parameters: detach this one, or compute it inside the loss";
        if self.node.is_leaf() { Ok(()) } else { Err(ProgramError::unsupported("a parameter with a history", remedy)) }
    }
}

/// When the caller takes the gradients.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// At the end, one for each leaf.
    AtTheEnd,
    /// As soon as each is final and its weight is read no more, one for each parameter.
    Early,
}

/// What one run is given.
pub struct StepInputs<K: Kernels> {
    /// The tensors of the model in the order of its visit, and then those of the batch.
    pub tensors: Vec<Concrete<K>>,
    /// For each tensor of the model, whether it is trained.
    pub leaves: Vec<Option<Leaf>>,
    /// The rest of the batch.
    pub layout: Grouping,
    /// The type of the model, and the mode of each of its layers that has one.
    pub model: (&'static str, Vec<bool>),
    /// The budget of the strategy.
    pub budget: Option<usize>,
    /// When the gradients are taken.
    pub delivery: Delivery,
}

/// A program with the loss as its first output, and the layout of the results that its function gave.
pub type Traced = (Arc<Program>, Grouping);

/// What it takes to make a new plan.
pub struct Tracing<'a> {
    /// Gives the program for the batch at hand.
    pub trace: &'a mut dyn FnMut() -> Result<Traced, Error>,
    /// Gives the path of each tensor of the model.
    pub paths: &'a dyn Fn() -> Vec<String>,
}

/// What a run gives beside the gradients.
pub struct StepResults<K: Kernels> {
    /// The loss, and what else the function gave.
    pub tensors: Vec<Concrete<K>>,
    /// The rest of that.
    pub layout: Grouping,
    /// The new running statistics, each with its place in the model.
    pub statistics: Vec<(usize, Concrete<K>)>,
}

/// Takes the gradient of a leaf.
pub type TakeGradient<'a, K> = &'a mut dyn FnMut(&Leaf, Concrete<K>);

/// The plans of one step, and the memory that they share.
pub struct Compiler {
    /// The latest comes last.
    entries: Vec<Entry>,
    arena: Arena,
    rewrites: Rewrites,
    budget: Option<usize>,
    capacity: usize,
}

impl Default for Compiler {
    fn default() -> Self {
        Self { entries: Vec::new(), arena: Arena::default(), rewrites: Rewrites::default(), budget: None, capacity: 16 }
    }
}

impl Compiler {
    /// Makes a step that does not fit `bytes` an error.
    pub fn set_budget(&mut self, bytes: usize) {
        self.budget = Some(bytes);
    }

    /// Keeps so many plans, or one.
    pub fn set_capacity(&mut self, plans: usize) {
        self.capacity = plans.max(1);
        self.entries.drain(..self.entries.len().saturating_sub(self.capacity));
    }

    /// Turns `rewrite` off.
    pub fn turn_off(&mut self, rewrite: Rewrite) {
        self.rewrites = self.rewrites.without(rewrite);
        self.entries.clear();
    }

    /// The plan for `inputs`.
    pub fn plan<K: Kernels>(&mut self, inputs: &StepInputs<K>, tracing: Tracing) -> Result<&Plan, Error> {
        self.prepare(inputs, &Allowance::current(self.budget, inputs.budget), tracing)?;
        Ok(&self.entries[self.entries.len() - 1].plan)
    }

    /// Runs the step on `device`. An error comes before any gradient, unless it is that of a hook.
    pub fn run<K: Kernels>(
        &mut self,
        inputs: StepInputs<K>,
        device: K::Device,
        tracing: Tracing,
        take: TakeGradient<K>,
    ) -> Result<StepResults<K>, Error> {
        let allowance = Allowance::current(self.budget, inputs.budget);
        self.prepare(&inputs, &allowance, tracing)?;
        let Entry { plan, layout, feeds, outputs, terms, .. } = &self.entries[self.entries.len() - 1];
        if self.arena.bytes() < plan.arena_bytes()
            || self.arena.bytes() > plan.arena_bytes() && allowance.bytes < usize::MAX
        {
            self.arena.resize(plan.arena_bytes());
        }
        allowance.note(|budget| report(plan, budget));

        let StepInputs { mut tensors, leaves, .. } = inputs;
        if !feeds.iter().copied().eq(0..tensors.len()) {
            tensors = feeds.iter().map(|&tensor| tensors[tensor].clone()).collect();
        }
        let mut results = StepResults { tensors: Vec::new(), layout: layout.clone(), statistics: Vec::new() };
        let mut partial = hashbrown::HashMap::<usize, (usize, Option<Concrete<K>>)>::new();
        plan.run(&mut self.arena, tensors.into_iter(), device, &mut |output, mut value| {
            match outputs[output] {
                Role::Result => results.tensors.push(value),
                Role::Statistic(place) => results.statistics.push((place, value)),
                Role::Gradient(place) => {
                    if terms[place] > 1 {
                        let (count, total) = partial.entry(place).or_default();
                        (*count, *total) = (*count + 1, sum([total.take(), Some(value)]));
                        let Some(whole) = total.take_if(|_| *count == terms[place]) else { return Ok(()) };
                        value = whole;
                    }
                    let leaf = leaves[place].as_ref().expect("only a leaf has a gradient");
                    take(leaf, leaf.node.hooked(value)?);
                }
            }
            Ok::<_, Error>(())
        })?;
        Ok(results)
    }

    /// Makes the entry for `inputs` the latest.
    fn prepare<K: Kernels>(
        &mut self,
        inputs: &StepInputs<K>,
        allowance: &Allowance,
        tracing: Tracing,
    ) -> Result<(), Error> {
        inputs.leaves.iter().flatten().try_for_each(Leaf::check)?;
        let ties = Ties::of(inputs);
        let key = Key::of(inputs, &ties, allowance.bytes);
        match self.entries.iter().rposition(|entry| entry.key == key) {
            Some(place) => self.entries[place..].rotate_left(1),
            None => {
                let entry = Entry::new(inputs, (key, ties), allowance.bytes, self.rewrites, tracing)?;
                self.entries.drain(..(self.entries.len() + 1).saturating_sub(self.capacity));
                self.entries.push(entry);
            }
        }
        let plan = &self.entries[self.entries.len() - 1].plan;
        match allowance.is_strict && plan.peak_bytes() > allowance.bytes {
            true => report(plan, allowance.bytes).refusal().map_or(Ok(()), Err),
            false => Ok(()),
        }
    }
}

fn report(plan: &Plan, budget: usize) -> MemoryReport {
    let figures = &plan.figures;
    let site = figures.largest.as_ref().map(|(op, metas)| Site::new(*op, Phase::Forward, metas));
    MemoryReport::of_plan(budget, site, [figures.peak, figures.workspace], figures.time, figures.recomputed)
}

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries.iter().map(|entry| &entry.plan)).finish()
    }
}

/// Gives each result of a step its name, and gives the loss.
pub fn name_results<M: Machine>(
    results: &VecDeque<Lane<M>>,
    mut name: impl FnMut(String, Val<M>),
) -> Result<Val<M>, Error> {
    let loss = results.front().map(Lane::value).filter(|loss| loss.dtype().is_float());
    let loss =
        loss.ok_or_else(|| errors::mismatch("compile: the first result", "the loss, a float", "missing, or no float"))?;
    name("loss".into(), loss.clone());
    results.iter().enumerate().skip(1).for_each(|(number, result)| name(format!("output.{number}"), result.value()));
    Ok(loss)
}
