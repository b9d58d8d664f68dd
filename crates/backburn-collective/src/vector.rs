//! The vector that a rank sends: its gradients and running statistics end to end, times its number of samples.

use std::ops::{Add, Div, Mul, Range};
use std::{iter, mem};

use mpi::traits::Equivalence;

use crate::{Layout, MicroBatch};

/// The elements of a tensor, in row-major order.
#[expect(missing_docs, reason = "each variant is named after its precision")]
pub enum Numbers {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

/// `$body` for the vector in either precision.
macro_rules! either {
    ($numbers:expr, |$vector:pat_param| $body:expr) => {
        match $numbers {
            Numbers::Single($vector) => $body,
            Numbers::Double($vector) => $body,
        }
    };
}

impl Numbers {
    pub(crate) fn part(&self, part: Range<usize>) -> Self {
        either!(self, |own| Real::pack(own[part].to_vec()))
    }

    pub(crate) fn scaled(mut self, factor: f64) -> Self {
        match &mut self {
            Self::Single(own) => own.iter_mut().for_each(|number| *number *= factor as f32),
            Self::Double(own) => own.iter_mut().for_each(|number| *number *= factor),
        }
        self
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        fn sum<T: Real>(own: Vec<T>, other: Numbers) -> Numbers {
            T::pack(iter::zip(own, T::unpack(other)).map(|(own, other)| own + other).collect())
        }

        either!(self, |own| sum(own, other))
    }

    /// The sum of the squares, and that of the absolute values.
    pub(crate) fn lengths(&self) -> [f64; 2] {
        fn sums<T: Copy + Into<f64>>(numbers: &[T]) -> [f64; 2] {
            // Sums side by side are vectorised.
            let (mut squares, mut sizes) = ([0.0; 8], [0.0; 8]);
            for run in numbers.chunks(8) {
                for ((square, size), number) in
                    iter::zip(&mut squares, &mut sizes).zip(run.iter().map(|&own| own.into()))
                {
                    (*square, *size) = (*square + number * number, *size + f64::abs(number));
                }
            }
            [squares, sizes].map(|lanes| lanes.iter().sum())
        }

        either!(self, |own| sums(own))
    }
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

    /// Runs a micro-batch that sends nothing, and has `add` take each of its gradients, with its place and its samples.
    pub fn accumulate(
        &mut self,
        layout: &Layout,
        MicroBatch { samples, pass }: MicroBatch,
        mut add: impl FnMut(&mut Self, usize, Numbers, usize),
    ) {
        if samples == 0 || !self.admits(layout) {
            return;
        }
        // It stays set if the pass is left by unwinding, as under a strict budget.
        self.failure = Some("a micro-batch was abandoned halfway".into());
        let outcome =
            pass(&mut |place, term| term.into_iter().for_each(|term| add(self, place, term.whole(), samples)));
        self.samples += samples;
        self.failure = outcome.err();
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
    pub fn accumulate(&mut self, step: &mut Step, layout: &Layout, batch: MicroBatch) {
        step.accumulate(layout, batch, |step, place, term, samples| {
            self.own.resize(layout.len, T::default());
            step.add(place, &mut self.own[layout.range(place)], term, samples);
        });
    }
}
