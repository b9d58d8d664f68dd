//! Averaging gradients over the ranks, weighted by their samples.

use std::fmt;

use backburn_collective::Averager;
use backburn_tensor::{GradientStore, Gradients, Pass};
use burn_core::module::Module;

use crate::roster::Roster;
use crate::{Error, Job, Traffic};

/// Turns the backward passes of all ranks into the gradients of their whole batch.
///
/// It keeps two copies of the gradients in host memory: in `f64` if a parameter has that type, and else in `f32`.
pub struct DataParallel<'j> {
    job: &'j Job,
    averager: Averager<'j>,
    traffic: Traffic,
}

impl<'j> DataParallel<'j> {
    /// With buckets of 4 MiB.
    pub fn new(job: &'j Job) -> Self {
        Self { job, averager: Averager::new(&job.world), traffic: Traffic::default() }
    }

    /// Sets the size of a message. Smaller ones leave sooner, and each pays the network's latency.
    pub fn with_bucket_bytes(mut self, bucket_bytes: usize) -> Self {
        self.averager.bucket_bytes = bucket_bytes;
        self
    }

    /// Runs `pass`, whose loss is a mean over `samples`, and gives the gradient of the mean over the samples of all
    /// ranks, those that were [`accumulate`](Self::accumulate)d included. Every rank gets the same bits.
    ///
    /// A parameter has a gradient if any rank used it. The running statistics of `module` become their averages, with
    /// the same weights. Other leaves keep this rank's own gradients. With no samples, the pass is not run.
    ///
    /// # Errors
    ///
    /// If the pass fails on any rank, or the ranks disagree. The step is then dropped on all of them.
    pub fn backward(&mut self, module: &impl Module, pass: Pass, samples: usize) -> Result<Gradients, Error> {
        self.end_step(module, Some((pass, samples)))
    }

    /// Like [`backward`](Self::backward), for a rank that has no further samples in this step.
    ///
    /// # Errors
    ///
    /// As [`backward`](Self::backward).
    pub fn average(&mut self, module: &impl Module) -> Result<Gradients, Error> {
        self.end_step(module, None)
    }

    /// Adds the gradients of `module` in a micro-batch to the step, and sends nothing. Ranks may do so unequally often.
    ///
    /// If the pass fails, the call that ends the step reports that to all ranks.
    pub fn accumulate(&mut self, module: &impl Module, pass: Pass, samples: usize) {
        let roster = Roster::of(module);
        self.averager.accumulate(&roster.places.layout, roster.batch(pass, samples, &mut Gradients::default()));
    }

    /// What the latest step sent.
    pub fn traffic(&self) -> Traffic {
        self.traffic
    }

    fn end_step(&mut self, module: &impl Module, last: Option<(Pass, usize)>) -> Result<Gradients, Error> {
        self.job.world.expect_all_ranks()?;
        let _abort = self.job.world.abort_on_panic();
        let (roster, mut gradients) = (Roster::of(module), Gradients::default());
        let last = last.map(|(pass, samples)| roster.batch(pass, samples, &mut gradients));
        let (means, traffic) =
            self.averager.end_step(&roster.places.layout, &|place, part| roster.read(place, part), last)?;
        roster.adopt(&means, &mut gradients);
        self.traffic = traffic;
        Ok(gradients)
    }
}

impl fmt::Debug for DataParallel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataParallel").field("job", self.job).finish_non_exhaustive()
    }
}
