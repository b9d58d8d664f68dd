//! The vector that a rank sends: its gradients and running statistics end to end, times its number of samples.

use std::ops::{Add, Div, Mul};
use std::{iter, mem};

use mpi::traits::Equivalence;

use crate::{Layout, MicroBatch};

/// The elements of a tensor, in row-major order.
#[expect(missing_docs, reason = "each variant is named after its precision")]
pub enum Numbers {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

/// A type in which vectors are sent.
pub trait Real: Copy + Default + Equivalence + Add<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    fn count(samples: usize) -> Self;
    fn unpack(numbers: Numbers) -> Vec<Self>;
    fn pack(numbers: Vec<Self>) -> Numbers;
}

macro_rules! real {
    ($type:ty: $own:ident, $other:ident) => {
        impl Real for $type {
            fn count(samples: usize) -> Self {
                samples as Self
            }

            fn unpack(numbers: Numbers) -> Vec<Self> {
                match numbers {
                    Numbers::$own(numbers) => numbers,
                    Numbers::$other(numbers) => numbers.into_iter().map(|number| number as Self).collect(),
                }
            }

            fn pack(numbers: Vec<Self>) -> Numbers {
                Numbers::$own(numbers)
            }
        }
    };
}

real!(f32: Single, Double);
real!(f64: Double, Single);

/// What this rank has put into its vector since the step began.
#[derive(Default)]
pub struct Step {
    description: Option<String>,
    pub samples: usize,
    /// Which places hold a term. The others hold leftovers.
    pub reached: Vec<bool>,
    pub failure: Option<String>,
}

impl Step {
    /// Tells whether the step can take terms in this layout.
    pub fn admits(&mut self, layout: &Layout) -> bool {
        if *self.description.get_or_insert_with(|| layout.description.clone()) != layout.description {
            self.failure.get_or_insert("its model changed between two micro-batches of one step".into());
        }
        self.reached.resize(layout.ranges.len(), false);
        self.failure.is_none()
    }

    /// Adds `weight` times `term` to `part`, which is at `place`.
    pub fn add<T: Real>(&mut self, place: usize, part: &mut [T], term: Numbers, weight: usize) {
        let (pairs, weight) = (iter::zip(part, T::unpack(term)), T::count(weight));
        if mem::replace(&mut self.reached[place], true) {
            pairs.for_each(|(sum, term)| *sum = *sum + weight * term);
        } else {
            pairs.for_each(|(sum, term)| *sum = weight * term);
        }
    }
}

#[derive(Default)]
pub struct Vectors<T> {
    pub own: Vec<T>,
    pub sum: Vec<T>,
}

impl<T: Real> Vectors<T> {
    pub fn accumulate(&mut self, step: &mut Step, layout: &Layout, MicroBatch { samples, pass }: MicroBatch) {
        if samples == 0 || !step.admits(layout) {
            return;
        }
        self.own.resize(layout.len, T::default());
        // It stays set if the pass is left by unwinding, as under a strict budget.
        step.failure = Some("a micro-batch was abandoned halfway".into());
        let outcome = pass(&mut |place, gradient| {
            if let Some(gradient) = gradient {
                step.add(place, &mut self.own[layout.range(place)], gradient, samples);
            }
        });
        step.samples += samples;
        step.failure = outcome.err();
    }
}
