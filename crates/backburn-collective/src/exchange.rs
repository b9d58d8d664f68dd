//! The end of a step: the vectors of all ranks are summed during the last pass, and divided by all their samples.

use std::{iter, mem};

use mpi::collective::SystemOperation;
use mpi::request;
use mpi::traits::CommunicatorCollectives;

use crate::agreement::{Intent, Stamp};
use crate::buckets::{Buckets, Traffic};
use crate::vector::{Real, Step, Vectors};
use crate::world::LARGEST_MESSAGE;
use crate::{Error, Layout, MicroBatch, Numbers, Read, World};

/// Gives the mean over all samples of the tensor at a place, if any rank had a term for it.
pub type Means<'a> = Box<dyn Fn(usize) -> Option<Numbers> + 'a>;

pub struct Exchange<'a> {
    pub world: &'a World,
    pub bucket_bytes: usize,
    pub layout: &'a Layout,
    pub step: Step,
}

impl<'a> Exchange<'a> {
    pub fn run<T: Real>(
        mut self,
        Vectors { own, sum }: &'a mut Vectors<T>,
        statistic: Read,
        last: Option<MicroBatch>,
    ) -> Result<(Means<'a>, Traffic), Error> {
        let (world, layout) = (self.world, self.layout);
        own.resize(layout.len, T::default());
        sum.resize(layout.len, T::default());
        let bucket_len = self.bucket_bytes.clamp(size_of::<T>(), LARGEST_MESSAGE) / size_of::<T>();
        let intent = Intent::to(format!("ends a step{}\nhas buckets of {bucket_len} numbers", layout.description));
        let mut maxima = Stamp::default();
        let traffic = request::scope(|scope| {
            let mut buckets = Buckets::open(world, scope, (&intent, &mut maxima), (own, sum), bucket_len);
            // Dropping a request that is under way would panic again, so this must come first.
            let _abort = world.abort_on_panic();
            self.fill(&mut buckets, statistic, last);
            world.waiting(|_| buckets.close())
        });
        let traffic = traffic.ok_or_else(|| world.find_difference(&intent, &maxima))?;
        Ok((self.conclude(sum)?, traffic))
    }

    /// Fills the whole vector, even if the pass fails, since the other ranks wait for every bucket.
    fn fill<T: Real>(&mut self, buckets: &mut Buckets<T>, statistic: Read, last: Option<MicroBatch>) {
        let Self { layout, step, .. } = self;
        let is_sound = step.admits(layout);
        let last = last.filter(|last| is_sound && last.samples > 0);
        step.samples += last.as_ref().map_or(0, |last| last.samples);

        let (mut is_final, mut filled) = (vec![false; layout.ranges.len()], 0);
        let mut settle = |step: &mut Step, place: usize, term: Option<(Numbers, usize)>, overlaps: bool| {
            if mem::replace(&mut is_final[place], true) {
                return;
            }
            let part = buckets.part(layout.range(place));
            match term {
                Some((term, weight)) => step.add(place, part, term, weight),
                None if step.reached[place] => {}
                None => part.fill(T::default()),
            }
            filled += is_final[filled..].iter().take_while(|&&is_final| is_final).count();
            if overlaps {
                buckets.advance(layout.ranges.get(filled).map_or(layout.len, |range| range.start));
            }
        };
        for place in 0..layout.statistics {
            let term = (step.samples > 0).then(|| (statistic(place, 0..layout.range(place).len()), step.samples));
            settle(step, place, term, false);
        }
        if let Some(MicroBatch { samples, pass }) = last {
            step.failure =
                pass(&mut |place, term| settle(step, place, term.map(|term| (term.whole(), samples)), true)).err();
        }
        (0..layout.ranges.len()).for_each(|place| settle(step, place, None, false));
    }

    /// Learns what the other ranks did.
    fn conclude<T: Real>(self, sum: &'a [T]) -> Result<Means<'a>, Error> {
        let Self { world, layout, step, .. } = self;
        let flags = iter::once(step.failure.is_some()).chain(step.reached).map(u64::from);
        let own = Vec::from_iter(iter::once(step.samples as u64).chain(flags));
        let mut all = vec![0_u64; own.len()];
        world.waiting(|ranks| ranks.all_reduce_into(&own[..], &mut all[..], SystemOperation::sum()));
        let (reached, samples, failures) = (all.split_off(2), all[0] as usize, all[1]);
        if let Some((rank, reason)) = (failures > 0).then(|| world.first_failure(step.failure)).flatten() {
            return Err(Error::Pass { rank, reason });
        }
        let mean = move |place| T::pack(sum[layout.range(place)].iter().map(|&sum| sum / T::count(samples)).collect());
        Ok(Box::new(move |place| (reached[place] > 0).then(|| mean(place))))
    }
}
