//! A compiled step for any model and batch: which plan they need, and what each of its feeds and outputs is.
//!
//! A plan is found by all that it depends on, so none is ever stale. A model's tensors are the feeds `model.*`, and the
//! batch's are the others, in their order.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::{Any, TypeId};
use core::fmt;
use std::sync::{Mutex, PoisonError};

use smallvec::SmallVec;

use super::Grouping;
use crate::engine::graph::NodeRef;
use crate::lower::cpu::kernels::Function;
use crate::lower::cpu::kernels::routine::Arena;
use crate::lower::{Capability, Concrete, Eager, Kernels, Quirk, cpu};
use crate::memory::{Allowance, MemoryReport, Site};
use crate::meta::{DType, Meta};
use crate::ops::Lane;
use crate::ops::machine::{Machine, Val, Values};
use crate::ops::rule::families::sum;
use crate::program::compile::{Plan, Request, Rewrite, Rewrites, Target};
use crate::program::{Program, ProgramError};
use crate::scope::autocast;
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

#[derive(PartialEq)]
struct Key {
    backend: TypeId,
    model: &'static str,
    layout: Grouping,
    words: SmallVec<[usize; 96]>,
}

struct Entry {
    key: Key,
    plan: Plan,
    layout: Grouping,
    /// The tensor for each feed.
    feeds: Vec<usize>,
    outputs: Vec<Role>,
    /// For each tensor of the model, the gradients that are added to make its own.
    terms: Vec<usize>,
}

/// What an output is. A number is a place in the model.
#[derive(Clone, Copy)]
enum Role {
    Result,
    Statistic(usize),
    Gradient(usize),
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

        let StepInputs { tensors, leaves, .. } = inputs;
        let mut tensors: Vec<_> = tensors.into_iter().map(Some).collect();
        if !feeds.iter().copied().eq(0..tensors.len()) {
            tensors = feeds.iter().map(|&tensor| tensors[tensor].take()).collect();
        }
        let mut results = StepResults { tensors: Vec::new(), layout: layout.clone(), statistics: Vec::new() };
        let mut partial = hashbrown::HashMap::<usize, (usize, Option<Concrete<K>>)>::new();
        plan.run(&mut self.arena, tensors, device, &mut |output, mut value| {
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
                let tensors = inputs.tensors.iter().map(Fed::of).collect();
                let is_trained = inputs.leaves.iter().map(Option::is_some).collect();
                let need = Need { tensors, is_trained, ties, delivery: inputs.delivery, budget: allowance.bytes };
                let entry = need.entry(key, tracing, self.rewrites, target(inputs))?;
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

fn target<K: Kernels>(inputs: &StepInputs<K>) -> Target {
    let usual = inputs.tensors.first().map_or(DType::I32, |first| K::int_dtype(&first.device()));
    let relu = if K::has(Quirk::ReluDropsNans) { Function::ReluDroppingNans } else { Function::Relu };
    let has_kernels = K::can(Capability::CpuKernels) && matches!(usual, DType::I32 | DType::I64);
    Target { has_kernels, relu, processor: Eager::<K>::processor(DType::F32) }
}

/// For each tensor of a model, the first that is the same leaf, and the first that shares its gradient.
struct Ties(SmallVec<[[usize; 2]; 16]>);

impl Ties {
    fn of<K: Kernels>(inputs: &StepInputs<K>) -> Self {
        fn firsts<Id: Ord>(leaves: &[Option<Leaf>], id: impl Fn(&Leaf) -> Id, mut tie: impl FnMut(usize, usize)) {
            let mut ids: SmallVec<[_; 16]> =
                (0..leaves.len()).filter_map(|place| Some((id(leaves[place].as_ref()?), place))).collect();
            ids.sort_unstable();
            ids.chunk_by(|a, b| a.0 == b.0)
                .for_each(|alike| alike[1..].iter().for_each(|other| tie(other.1, alike[0].1)));
        }

        let mut ties: SmallVec<[_; 16]> = (0..inputs.leaves.len()).map(|place| [place; 2]).collect();
        firsts(&inputs.leaves, |leaf| leaf.node.id, |place, first| ties[place] = [first; 2]);
        if inputs.delivery == Delivery::Early {
            firsts(&inputs.leaves, |leaf| leaf.parameter, |place, first| ties[place][1] = ties[first][1]);
        }
        Self(ties)
    }
}

impl Key {
    fn of<K: Kernels>(inputs: &StepInputs<K>, ties: &Ties, budget: usize) -> Self {
        let StepInputs { tensors, leaves, layout, model: (model, modes), delivery, .. } = inputs;
        let precision = autocast::current().map_or(0, |dtype| 1 + dtype as usize);
        let mut words = SmallVec::from_slice(&[budget, precision, *delivery as usize, leaves.len(), modes.len()]);
        words.extend(modes.iter().map(|&mode| usize::from(mode)));
        words.extend(
            leaves.iter().zip(&ties.0).flat_map(|(leaf, ties)| if leaf.is_some() { *ties } else { [usize::MAX; 2] }),
        );
        for tensor in tensors {
            let strides = cpu::view(tensor).and_then(|view| view.unusual_strides()).unwrap_or_default();
            let device = Eager::<K>::device(&tensor.0);
            Eager::<K>::with_meta(&tensor.0, |shape, dtype| {
                words.push(dtype as usize | shape.len() << 8 | strides.len() << 16);
                words.extend([device as usize, (device >> 32) as usize]);
                words.extend_from_slice(shape);
            });
            words.extend(strides.iter().map(|&stride| stride as usize));
        }
        Self { backend: TypeId::of::<K>(), model, layout: layout.clone(), words }
    }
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

impl fmt::Debug for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries.iter().map(|entry| &entry.plan)).finish()
    }
}

/// Compiled steps for code that has only `&self`, as a `TrainStep` of burn-train has.
///
/// It names no backend, so a module can hold one in a field that is skipped. Clones share the steps.
#[derive(Clone, Default)]
pub struct StepCache(Arc<Mutex<Vec<Box<dyn Any + Send>>>>);

impl StepCache {
    /// Lends `work` a step of the type that `compile` makes. That is called only if none is idle, so threads that train
    /// at once each get their own.
    ///
    /// # Errors
    ///
    /// Those of the two functions.
    pub fn with<Step: Any + Send, T>(
        &self,
        compile: impl FnOnce() -> Result<Step, Error>,
        work: impl FnOnce(&mut Step) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let idle = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = idle().extract_if(.., |step| step.is::<Step>()).next();
        let mut step = found.and_then(|step| step.downcast().ok()).map_or_else(|| compile().map(Box::new), Ok)?;
        let result = work(&mut step);
        idle().push(step);
        result
    }
}

impl fmt::Debug for StepCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StepCache").finish_non_exhaustive()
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
