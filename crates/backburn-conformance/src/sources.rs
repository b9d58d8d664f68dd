//! The values of operands. They depend only on the trial and on their turn, so each backend gets the same.

use std::ops::Range;

use fastrand::Rng;

use crate::host::Array;
use crate::layout::View;
use crate::trial::Trial;

/// An operand, as the host knows it.
#[derive(Clone, Debug)]
pub struct Source {
    pub base: Array,
    pub view: View,
    pub shape: Vec<usize>,
}

impl Source {
    pub fn dense(&self) -> Array {
        self.base.pick(&self.view.places(), &self.shape)
    }

    /// The gradient of the base, from that of the [`dense`](Self::dense) operand.
    pub fn pull_back(&self, gradient: Option<Array>) -> Array {
        gradient.map_or_else(|| self.base.map(|_| 0.0), |own| own.add_at(&self.view.places(), &self.base.shape))
    }

    /// Moves the base along the [`direction`] of the float operand with this `number`.
    pub fn shift(&mut self, distance: f64, number: usize) {
        let steps = direction(&self.base, number).values;
        self.base.values.iter_mut().zip(steps).for_each(|(value, step)| *value += distance * step);
    }
}

/// The direction in which finite differences move the base of the float operand with this `number`.
pub fn direction(base: &Array, number: usize) -> Array {
    Array::noise(&base.shape, !(number as u64))
}

pub struct Sources<'a> {
    trial: &'a Trial,
    count: u64,
}

impl<'a> Sources<'a> {
    pub fn new(trial: &'a Trial) -> Self {
        Self { trial, count: 0 }
    }

    /// Numbers that `f32` holds exactly, spread over `range` in a random order, so that none is close to a tie.
    pub fn floats(&mut self, range: &Range<f64>, shape: &[usize]) -> Source {
        self.next(shape, false, |count, random| {
            let ranks = shuffled(count, random).into_iter();
            let shares = ranks.map(|rank| (rank as f64 + 0.3 + 0.4 * random.f64()) / count as f64);
            shares.map(|share| f64::from((range.start + (range.end - range.start) * share) as f32)).collect()
        })
    }

    pub fn ints(&mut self, range: Range<i64>, shape: &[usize]) -> Source {
        self.next(shape, false, |count, random| (0..count).map(|_| random.i64(range.clone()) as f64).collect())
    }

    /// Integers below `len`, of which none comes twice.
    pub fn distinct(&mut self, len: usize, shape: &[usize]) -> Source {
        let mut source = self.next(shape, true, |count, _| vec![0.0; count]);
        for (place, own) in source.view.places().into_iter().zip(shuffled(len, &mut Rng::with_seed(self.count))) {
            source.base.values[place] = own as f64;
        }
        source
    }

    /// Zeros, and half as many ones.
    pub fn bits(&mut self, shape: &[usize]) -> Source {
        self.next(shape, false, |count, random| (0..count).map(|_| f64::from(random.u8(..3) == 0)).collect())
    }

    fn next(&mut self, shape: &[usize], is_distinct: bool, draw: impl FnOnce(usize, &mut Rng) -> Vec<f64>) -> Source {
        let layout = self.trial.layouts[usize::from(self.count > 0)];
        let view = if is_distinct { layout.without_repeats() } else { layout }.view(shape);
        self.count += 1;
        let values = draw(view.base.iter().product(), &mut Rng::with_seed(self.count));
        Source { base: Array { shape: view.base.clone(), values }, view, shape: shape.to_vec() }
    }
}

fn shuffled(count: usize, random: &mut Rng) -> Vec<usize> {
    let mut all: Vec<_> = (0..count).collect();
    random.shuffle(&mut all);
    all
}
