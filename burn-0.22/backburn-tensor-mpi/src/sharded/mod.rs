//! An optimizer whose gradients and state are spread over the ranks.

mod states;
mod weights;

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::{fmt, io};

use backburn_collective::Shards;
use backburn_tensor::{GradientStore, Gradients, LossScaler, Pass};
use burn_core::module::{Module, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn_core::tensor::Tensor;
use burn_optim::ModuleOptimizer;
use burn_optim::lr_scheduler::module_lr_scheduler::ModuleLearningRate;
use states::{State, Stateless, Stored};

use crate::census::census;
use crate::checkpoint::{join, load_into};
use crate::roster::Roster;
use crate::{Error, Job, ShardedGradients, Traffic};

/// Stands for [`DataParallel`](crate::DataParallel) and an optimizer together. Each rank keeps all weights, and only its
/// share of the gradients and of the optimizer's state.
pub struct Sharded<'j> {
    job: &'j Job,
    optimizer: Stateless,
    shards: Shards<'j, State>,
    traffic: Traffic,
}

impl<'j> Sharded<'j> {
    /// Takes over `optimizer`, with any state that it has for `module`. A parameter that has a state is never cut.
    pub fn new(job: &'j Job, module: &impl Module, optimizer: ModuleOptimizer) -> Self {
        let mut stored = Stored::of(&optimizer);
        let optimizer = Stateless::of(optimizer);
        let state = |id| Some(optimizer.with(id, stored.take(id, id)?.expect("Burn reads its own record")));
        Self {
            job,
            shards: Shards::new(&job.world, census(module).named(state)),
            optimizer,
            traffic: Traffic::default(),
        }
    }

    /// Sets how many gradients leave together, in place of 4 MiB. A parameter is cut into pieces of a quarter of that.
    pub fn with_bucket_bytes(mut self, bucket_bytes: usize) -> Self {
        self.shards.bucket_bytes = bucket_bytes;
        self
    }

    /// Rounds each rank's gradients to `bf16` for the way to their owners. Sums and weights keep their precision.
    pub fn with_bf16_gradients(mut self) -> Self {
        self.shards.is_compressed = true;
        self
    }

    /// Cuts no parameter. That is for an optimizer of your own that reads a whole tensor only now and then.
    pub fn with_whole_parameters(mut self) -> Self {
        self.shards.keeps_whole = true;
        self
    }

    /// What the latest step sent of its gradients. Its waiting includes the rounds during the pass.
    pub fn traffic(&self) -> Traffic {
        self.traffic
    }

    /// Like [`DataParallel::backward`](crate::DataParallel::backward), and each rank gets only its share.
    ///
    /// # Errors
    ///
    /// As that, and if a parameter has another shape than its state.
    pub fn backward(&mut self, module: &impl Module, pass: Pass, samples: usize) -> Result<ShardedGradients, Error> {
        self.reduce(module, Some((pass, samples)))
    }

    /// Like [`backward`](Self::backward), for a rank that has no further samples in this step.
    ///
    /// # Errors
    ///
    /// As [`backward`](Self::backward).
    pub fn average(&mut self, module: &impl Module) -> Result<ShardedGradients, Error> {
        self.reduce(module, None)
    }

    /// Like [`DataParallel::accumulate`](crate::DataParallel::accumulate). Until the step ends, this rank holds a whole
    /// set of gradients.
    pub fn accumulate(&mut self, module: &impl Module, pass: Pass, samples: usize) {
        let roster = Roster::of(module);
        self.shards.accumulate(&roster.places.layout, roster.batch(pass, samples, &mut Gradients::default()));
    }

    /// Updates this rank's share of `module`, and fetches the others'. All ranks end with the same bits.
    ///
    /// # Errors
    ///
    /// If the ranks disagree, or the module has changed since the gradients were taken. Nothing is updated then.
    pub fn step(
        &mut self,
        lr: impl Into<ModuleLearningRate>,
        module: &mut impl Module,
        gradients: ShardedGradients,
    ) -> Result<(), Error> {
        self.job.world.expect_all_ranks()?;
        let _abort = self.job.world.abort_on_panic();
        let (roster, lr) = (Roster::of(module), lr.into());
        let read = |place, part| roster.read(place, part);
        let update = |block, state| self.optimizer.step(&lr, &roster.places, block, state);
        let gather = self.shards.update(&roster.places.layout, gradients.share, (&read, &update))?;
        weights::replace(roster.places.into_gradients(), module, gather);
        Ok(())
    }

    /// Saves the model of rank 0, the number of the next step, and the optimizer's state from all ranks.
    ///
    /// # Errors
    ///
    /// As [`Job::save`].
    pub fn save(&self, path: impl AsRef<Path>, model: &impl Module, step: usize) -> Result<(), Error> {
        let record = || join(model.clone().into_record(), self.optimizer.record(), step).map_err(io::Error::other);
        self.shards.save(path.as_ref(), record, |state| state.to_bytes().map_err(io::Error::other))
    }

    /// Loads the model and this rank's share of the state that [`save`](Self::save) wrote on any number of ranks, and
    /// gives the step. It gives `None` if rank 0 has no such file. The model keeps its `ParamId`s, by which groups may know it.
    ///
    /// # Errors
    ///
    /// As [`Job::load`].
    pub fn load(&mut self, path: impl AsRef<Path>, model: &mut impl Module) -> Result<Option<usize>, Error> {
        let ids: HashMap<_, _> = census(model).named(Some).into_iter().map(|(name, _, id)| (name, id)).collect();
        let state = |name: &str, bytes| self.optimizer.read(*ids.get(name).ok_or("the model lacks it")?, bytes);
        let record = |bytes| {
            let mut own = Ids::default();
            model.visit(&mut own);
            let (_, step) = load_into(model, bytes).map_err(|error| error.to_string())?;
            *model = model.clone().map(&mut own);
            Ok(step)
        };
        self.shards.load(path.as_ref(), state, record)
    }

    fn reduce(&mut self, module: &impl Module, last: Option<(Pass, usize)>) -> Result<ShardedGradients, Error> {
        self.job.world.expect_all_ranks()?;
        let _abort = self.job.world.abort_on_panic();
        let (roster, mut others) = (Roster::of(module), Gradients::default());
        let read = |place, part| roster.read(place, part);
        let update = |block, state| self.optimizer.step(&0.0.into(), &roster.places, block, state);
        let last = last.map(|(pass, samples)| roster.batch(pass, samples, &mut others));
        let (share, statistics, traffic) = self.shards.reduce(&roster.places.layout, (&read, &update), last)?;
        roster.adopt(&statistics, &mut others);
        self.traffic = traffic;
        Ok(ShardedGradients { share, others })
    }
}

/// Notes the id of each float in a visit, and gives them back as a mapper.
#[derive(Default)]
struct Ids(VecDeque<ParamId>);

impl ModuleVisitor for Ids {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        self.0.push_back(param.id);
    }
}

impl ModuleMapper for Ids {
    fn map_float<const D: usize>(&mut self, mut param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        param.id = self.0.pop_front().unwrap_or(param.id);
        param
    }
}

impl fmt::Debug for Sharded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sharded").field("job", self.job).finish_non_exhaustive()
    }
}

impl ShardedGradients {
    /// Like `LossScaler::unscale`. If a gradient of the module has overflowed on any rank, all get `None`.
    pub fn unscaled(self, scaler: &mut LossScaler) -> Option<Self> {
        let Self { mut share, others } = self;
        let (others, factor) = scaler.unscale_beside(others, Some(share.size()))?;
        share.scale(factor.recip());
        Some(Self { share, others })
    }
}
