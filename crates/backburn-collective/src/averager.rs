//! Averaging gradients over the ranks, weighted by their samples.

use std::mem;
use std::ops::Range;

use crate::exchange::Exchange;
use crate::vector::{Step, Vectors};
use crate::{Error, Layout, Means, Numbers, Traffic, World};

/// A gradient on its device.
pub trait Term {
    /// Reads some of its elements.
    fn part(&self, part: Range<usize>) -> Numbers;

    /// Reads them all. A backend can then give its buffer away, and need not copy it.
    fn whole(self: Box<Self>) -> Numbers;
}

/// Reads some elements of the tensor at a place.
pub type Read<'a> = &'a dyn Fn(usize, Range<usize>) -> Numbers;

/// Takes the gradient at a place as soon as it is final, or hears that there is none.
pub type Terms<'a> = &'a mut dyn FnMut(usize, Option<Box<dyn Term>>);

/// A backward pass that has yet to run, and gives a failure as text.
type Pass<'a> = Box<dyn FnOnce(Terms) -> Result<(), String> + 'a>;

/// A part of one rank's share of a step.
pub struct MicroBatch<'a> {
    /// How many samples its loss is the mean over.
    pub samples: usize,
    /// Its backward pass. With no samples, it is not run.
    pub pass: Pass<'a>,
}

/// The state of a step, and the vectors that serve every step.
pub struct Averager<'w> {
    world: &'w World,
    /// The size of a message.
    pub bucket_bytes: usize,
    step: Step,
    singles: Vectors<f32>,
    doubles: Vectors<f64>,
}

impl<'w> Averager<'w> {
    /// With buckets of 4 MiB.
    pub fn new(world: &'w World) -> Self {
        let (step, singles, doubles) = Default::default();
        Self { world, bucket_bytes: 4 << 20, step, singles, doubles }
    }

    /// Adds the gradients of `batch` to the step, and sends nothing.
    pub fn accumulate(&mut self, layout: &Layout, batch: MicroBatch) {
        match layout.is_double {
            true => self.doubles.accumulate(&mut self.step, layout, batch),
            false => self.singles.accumulate(&mut self.step, layout, batch),
        }
    }

    /// Sums the step over all ranks while the `last` pass runs. `statistic` reads the running statistic at a place.
    pub fn end_step<'a>(
        &'a mut self,
        layout: &'a Layout,
        statistic: Read,
        last: Option<MicroBatch>,
    ) -> Result<(Means<'a>, Traffic), Error> {
        let step = mem::take(&mut self.step);
        let exchange = Exchange { world: self.world, bucket_bytes: self.bucket_bytes, layout, step };
        match layout.is_double {
            true => exchange.run(&mut self.doubles, statistic, last),
            false => exchange.run(&mut self.singles, statistic, last),
        }
    }
}
