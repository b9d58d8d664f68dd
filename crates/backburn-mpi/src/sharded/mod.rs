//! An optimizer whose gradients and state are spread over the ranks.

mod updates;
mod weights;

use std::path::Path;
use std::{fmt, io};

use backburn::{Differentiable, Gradients, LossScaler, Pass};
use backburn_collective::Shards;
use burn_core::module::AutodiffModule;
use burn_core::record::{BytesRecorder, Record};
use burn_optim::adaptor::OptimizerAdaptor;
use burn_optim::record::AdaptorRecord;
use burn_optim::{LearningRate, Optimizer, SimpleOptimizer};
use updates::Updates;

use crate::census::census;
use crate::checkpoint::decode;
use crate::roster::Roster;
use crate::{Error, Job, ShardedGradients, Traffic};

/// Stands for [`DataParallel`](crate::DataParallel) and an optimizer together. Each rank keeps all weights, and only its
/// share of the gradients and of the optimizer's state.
pub struct Sharded<'j, O: SimpleOptimizer<A::InnerBackend>, M: AutodiffModule<A>, A: Differentiable> {
    job: &'j Job,
    /// It has no state.
    optimizer: OptimizerAdaptor<O, M, A>,
    shards: Shards<'j, AdaptorRecord<O, A>>,
    traffic: Traffic,
}

impl<'j, O: SimpleOptimizer<A::InnerBackend>, M: AutodiffModule<A>, A: Differentiable> Sharded<'j, O, M, A> {
    /// Takes over `optimizer`, with any state that it has for `module`. A parameter that has a state is never cut.
    pub fn new(job: &'j Job, module: &M, optimizer: OptimizerAdaptor<O, M, A>) -> Self {
        let mut states = optimizer.to_record();
        let shards = Shards::new(&job.world, census(module).named(|id| states.remove(&id)));
        Self { job, optimizer: optimizer.load_record(Default::default()), shards, traffic: Traffic::default() }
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
    pub fn backward(&mut self, module: &M, pass: Pass<A>, samples: usize) -> Result<ShardedGradients, Error> {
        self.reduce(module, Some((pass, samples)))
    }

    /// Like [`backward`](Self::backward), for a rank that has no further samples in this step.
    ///
    /// # Errors
    ///
    /// As [`backward`](Self::backward).
    pub fn average(&mut self, module: &M) -> Result<ShardedGradients, Error> {
        self.reduce(module, None)
    }

    /// Like [`DataParallel::accumulate`](crate::DataParallel::accumulate). Until the step ends, this rank holds a whole
    /// set of gradients.
    pub fn accumulate(&mut self, module: &M, pass: Pass<A>, samples: usize) {
        let roster = Roster::of(module);
        self.shards.accumulate(&roster.places.layout, roster.batch(pass, samples, &mut Gradients::default()));
    }

    /// Updates this rank's share of `module`, and fetches the others'. All ranks end with the same bits.
    ///
    /// # Errors
    ///
    /// If the ranks disagree, or the module has changed since the gradients were taken. Nothing is updated then.
    pub fn step(&mut self, lr: LearningRate, module: &mut M, gradients: ShardedGradients) -> Result<(), Error> {
        self.job.world.expect_all_ranks()?;
        let _abort = self.job.world.abort_on_panic();
        let roster = Roster::of(module);
        let updates = Updates::of(&self.optimizer, lr, module, &roster.places);
        let (read, update) = (|place, part| roster.read(place, part), |block, state| updates.run(block, state));
        let gather = self.shards.update(&roster.places.layout, gradients.share, (&read, &update))?;
        drop(updates);
        weights::replace(roster.places.into_gradients(), module, gather);
        Ok(())
    }

    /// Like [`Job::save`], and the optimizer's state goes into the file too. So `record` holds the model's and the step.
    ///
    /// # Errors
    ///
    /// As [`Job::save`].
    pub fn save(
        &self,
        path: impl AsRef<Path>,
        recorder: &impl BytesRecorder<A, Vec<u8>>,
        record: impl Record<A>,
    ) -> Result<(), Error> {
        let record = || recorder.record(record, ()).map_err(io::Error::other);
        self.shards.save(path.as_ref(), record, |state| recorder.record(state.clone(), ()).map_err(io::Error::other))
    }

    /// Takes this rank's share of the state that [`save`](Self::save) wrote on any number of ranks, and gives the record.
    /// It gives `None` if rank 0 has no such file.
    ///
    /// # Errors
    ///
    /// As [`Job::load`]. The state is then as it was.
    pub fn load<R: Record<A>>(
        &mut self,
        path: impl AsRef<Path>,
        recorder: &impl BytesRecorder<A, Vec<u8>>,
        device: &A::Device,
    ) -> Result<Option<R>, Error> {
        self.shards.load(
            path.as_ref(),
            |_, bytes| decode(bytes, recorder, device),
            |bytes| decode(bytes, recorder, device),
        )
    }

    fn reduce(&mut self, module: &M, last: Option<(Pass<A>, usize)>) -> Result<ShardedGradients, Error> {
        self.job.world.expect_all_ranks()?;
        let _abort = self.job.world.abort_on_panic();
        let (roster, mut others) = (Roster::of(module), Gradients::default());
        let updates = Updates::of(&self.optimizer, 0.0, module, &roster.places);
        let (read, update) = (|place, part| roster.read(place, part), |block, state| updates.run(block, state));
        let last = last.map(|(pass, samples)| roster.batch(pass, samples, &mut others));
        let (share, statistics, traffic) = self.shards.reduce(&roster.places.layout, (&read, &update), last)?;
        roster.adopt(&statistics, &mut others);
        self.traffic = traffic;
        Ok(ShardedGradients { share, others })
    }
}

impl<O: SimpleOptimizer<A::InnerBackend>, M: AutodiffModule<A>, A: Differentiable> fmt::Debug for Sharded<'_, O, M, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sharded").field("job", self.job).finish_non_exhaustive()
    }
}

impl ShardedGradients {
    /// Like `LossScaler::unscale`. If a gradient of the module has overflowed on any rank, all get `None`.
    pub fn unscaled<A: Differentiable>(self, scaler: &mut LossScaler<A>) -> Option<Self> {
        let Self { mut share, others } = self;
        let (others, factor) = scaler.unscale_beside(others, Some(share.size()))?;
        share.scale(factor.recip());
        Some(Self { share, others })
    }
}
