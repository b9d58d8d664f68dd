//! Averaging gradients over the ranks, weighted by their samples.

use std::{fmt, mem};

use backburn::{Differentiable, Gradients, Pass};
use burn_core::module::AutodiffModule;

use crate::census::Census;
use crate::exchange::Exchange;
use crate::vector::{Layout, Step, Vectors};
use crate::{Error, Job, Traffic};

/// Turns the backward passes of all ranks into the gradients of their whole batch.
///
/// It keeps two copies of the gradients in host memory: in `f64` if a parameter has that type, and else in `f32`.
pub struct DataParallel<'j> {
    job: &'j Job,
    bucket_bytes: usize,
    step: Step,
    singles: Vectors<f32>,
    doubles: Vectors<f64>,
    traffic: Traffic,
}

impl<'j> DataParallel<'j> {
    /// With buckets of 4 MiB.
    pub fn new(job: &'j Job) -> Self {
        let (step, singles, doubles, traffic) = Default::default();
        Self { job, bucket_bytes: 4 << 20, step, singles, doubles, traffic }
    }

    /// Sets the size of a message. Smaller ones leave sooner, and each pays the network's latency.
    pub fn with_bucket_bytes(self, bucket_bytes: usize) -> Self {
        Self { bucket_bytes, ..self }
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
    pub fn backward<A: Differentiable>(
        &mut self,
        module: &impl AutodiffModule<A>,
        pass: Pass<A>,
        samples: usize,
    ) -> Result<Gradients, Error> {
        self.end_step(module, (samples > 0).then_some((pass, samples)))
    }

    /// Like [`backward`](Self::backward), for a rank that has no further samples in this step.
    ///
    /// # Errors
    ///
    /// As [`backward`](Self::backward).
    pub fn average<A: Differentiable>(&mut self, module: &impl AutodiffModule<A>) -> Result<Gradients, Error> {
        self.end_step(module, None)
    }

    /// Adds the gradients of `module` in a micro-batch to the step, and sends nothing. Ranks may do so unequally often.
    ///
    /// If the pass fails, the call that ends the step reports that to all ranks.
    pub fn accumulate<A: Differentiable>(&mut self, module: &impl AutodiffModule<A>, pass: Pass<A>, samples: usize) {
        let layout = Layout::new(Census::of(module));
        match layout.is_double() {
            true => self.doubles.accumulate(&mut self.step, &layout, module, pass, samples),
            false => self.singles.accumulate(&mut self.step, &layout, module, pass, samples),
        }
    }

    /// What the latest step sent.
    pub fn traffic(&self) -> Traffic {
        self.traffic
    }

    fn end_step<A: Differentiable>(
        &mut self,
        module: &impl AutodiffModule<A>,
        last: Option<(Pass<A>, usize)>,
    ) -> Result<Gradients, Error> {
        self.job.expect_all_ranks()?;
        let _abort = self.job.abort_on_panic();
        let (step, layout) = (mem::take(&mut self.step), Layout::new(Census::of(module)));
        let exchange = Exchange { job: self.job, bucket_bytes: self.bucket_bytes, layout: &layout, module, step };
        let (gradients, traffic) = match layout.is_double() {
            true => exchange.run(&mut self.doubles, last)?,
            false => exchange.run(&mut self.singles, last)?,
        };
        self.traffic = traffic;
        Ok(gradients)
    }
}

impl fmt::Debug for DataParallel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataParallel").field("job", self.job).finish_non_exhaustive()
    }
}
