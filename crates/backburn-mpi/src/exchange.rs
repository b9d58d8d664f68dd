//! The end of a step: the vectors of all ranks are summed during the last pass, and divided by all their samples.

use std::{iter, mem};

use backburn::{Differentiable, Gradients, Pass};
use burn_core::module::AutodiffModule;
use burn_tensor::ops::FloatTensor;
use burn_tensor::{ElementConversion, Tensor, TensorData, TensorMetadata, TensorPrimitive};
use mpi::collective::SystemOperation;
use mpi::request;
use mpi::traits::CommunicatorCollectives;

use crate::agreement::{Intent, Stamp};
use crate::buckets::{Buckets, Traffic};
use crate::census::replace_in_clone;
use crate::job::LARGEST_MESSAGE;
use crate::vector::{Layout, Real, Step, Vectors};
use crate::{Error, Job};

pub struct Exchange<'a, A: Differentiable, M> {
    pub job: &'a Job,
    pub bucket_bytes: usize,
    pub layout: &'a Layout<A>,
    pub module: &'a M,
    pub step: Step,
}

impl<A: Differentiable, M: AutodiffModule<A>> Exchange<'_, A, M> {
    pub fn run<T: Real>(
        mut self,
        Vectors { own, sum }: &mut Vectors<T>,
        last: Option<(Pass<A>, usize)>,
    ) -> Result<(Gradients, Traffic), Error> {
        let (job, layout) = (self.job, self.layout);
        own.resize(layout.len, 0.elem());
        sum.resize(layout.len, 0.elem());
        let bucket_len = self.bucket_bytes.clamp(size_of::<T>(), LARGEST_MESSAGE) / size_of::<T>();
        let intent = Intent::to(format!("ends a step{}\nhas buckets of {bucket_len} numbers", layout.description));
        let mut maxima = Stamp::default();
        let (gradients, traffic) = request::scope(|scope| {
            let mut buckets = Buckets::open(job, scope, (&intent, &mut maxima), (own, sum), bucket_len);
            // Dropping a request that is under way would panic again, so this must come first.
            let _abort = job.abort_on_panic();
            (self.fill(&mut buckets, last), buckets.close())
        });
        let traffic = traffic.ok_or_else(|| job.find_difference(&intent, &maxima))?;
        Ok((self.conclude(gradients, sum)?, traffic))
    }

    /// Fills the whole vector, even if the pass fails, since the other ranks wait for every bucket.
    fn fill<T: Real>(&mut self, buckets: &mut Buckets<T>, last: Option<(Pass<A>, usize)>) -> Gradients {
        let Self { layout, module, step, .. } = self;
        let is_sound = step.admits(layout);
        let last = last.filter(|_| is_sound);
        step.samples += last.as_ref().map_or(0, |(_, samples)| *samples);

        let (mut is_final, mut filled) = (vec![false; layout.tensors.len()], 0);
        let mut settle = |step: &mut Step, place: usize, term: Option<(TensorData, usize)>, overlaps: bool| {
            if mem::replace(&mut is_final[place], true) {
                return;
            }
            let part = buckets.part(layout.range(place));
            match term {
                Some((term, weight)) => step.add(place, part, term, weight),
                None if step.reached[place] => {}
                None => part.fill(0.elem()),
            }
            filled += is_final[filled..].iter().take_while(|&&is_final| is_final).count();
            if overlaps {
                buckets.advance(layout.tensors.get(filled).map_or(layout.len, |(_, range)| range.start));
            }
        };
        for (place, (statistic, _)) in layout.tensors[..layout.statistics].iter().enumerate() {
            let term = (step.samples > 0).then(|| (read::<A>(statistic), step.samples));
            settle(step, place, term, false);
        }
        let outcome = last.map(|(pass, samples)| {
            pass.run_with(*module, |ready| {
                let term = ready.take_flat().map(|gradient| (gradient.into_data(), samples));
                settle(step, layout.places[&ready.param()], term, true);
            })
        });
        (0..layout.tensors.len()).for_each(|place| settle(step, place, None, false));
        outcome.unwrap_or_else(|| Ok(Gradients::default())).unwrap_or_else(|error| {
            step.failure = Some(error.to_string());
            Gradients::default()
        })
    }

    /// Learns what the other ranks did, and hands out the averages.
    fn conclude<T: Real>(self, mut gradients: Gradients, sum: &[T]) -> Result<Gradients, Error> {
        let Self { job, layout, module, step, .. } = self;
        let flags = iter::once(step.failure.is_some()).chain(step.reached).map(u64::from);
        let own = Vec::from_iter(iter::once(step.samples as u64).chain(flags));
        let mut all = vec![0_u64; own.len()];
        job.world.all_reduce_into(&own[..], &mut all[..], SystemOperation::sum());
        let (samples, failures, reached) = (all[0], all[1], &all[2..]);
        if let Some((rank, reason)) = (failures > 0).then(|| job.first_failure(step.failure)).flatten() {
            return Err(Error::Pass { rank, reason });
        }

        for (place, (parameter, _)) in layout.tensors.iter().enumerate().skip(layout.statistics) {
            if reached[place] > 0 {
                A::grad_replace(parameter, &mut gradients, layout.mean(place, sum, samples));
            }
        }
        if layout.statistics > 0 && samples > 0 {
            replace_in_clone(module, |param, _| {
                let place = layout.places.get(&param).filter(|&&place| place < layout.statistics)?;
                Some(A::from_inner(layout.mean(*place, sum, samples)))
            });
        }
        Ok(gradients)
    }
}

fn read<A: Differentiable>(tensor: &FloatTensor<A>) -> TensorData {
    let flat = A::float_reshape(tensor.clone(), [tensor.shape().num_elements()].into());
    Tensor::<A, 1>::from_primitive(TensorPrimitive::Float(flat)).into_data()
}
