//! The points at which ops are checked: seeded draws that avoid ties, or values written out.

use std::ops::Range;

use fastrand::Rng;

use crate::array::Array;

/// One float operand of an op. An array of `f64` converts to a vector.
#[derive(Clone, Debug)]
pub struct Input {
    shape: Vec<usize>,
    source: Source,
}

#[derive(Clone, Debug)]
enum Source {
    Given(Vec<f64>),
    Within(Range<f64>),
    Signed,
}

const MAGNITUDES: Range<f64> = 0.2..1.8;

/// Distinct values of both signs, with magnitudes from 0.2 to 1.8, and so clear of a kink or pole at zero.
pub fn signed(shape: impl AsRef<[usize]>) -> Input {
    Input { shape: shape.as_ref().to_vec(), source: Source::Signed }
}

/// Distinct values from 0.2 to 1.8.
pub fn positive(shape: impl AsRef<[usize]>) -> Input {
    within(MAGNITUDES, shape)
}

/// Distinct values spread over `range`.
pub fn within(range: Range<f64>, shape: impl AsRef<[usize]>) -> Input {
    Input { shape: shape.as_ref().to_vec(), source: Source::Within(range) }
}

/// These values, in row-major order.
pub fn given(shape: impl AsRef<[usize]>, values: impl Into<Vec<f64>>) -> Input {
    Input { shape: shape.as_ref().to_vec(), source: Source::Given(values.into()) }
}

impl<const N: usize> From<[f64; N]> for Input {
    fn from(values: [f64; N]) -> Self {
        given([N], values)
    }
}

impl Input {
    pub(crate) fn draw(self, rng: &mut Rng) -> Array {
        let count = self.shape.iter().product();
        let values = match self.source {
            Source::Given(values) => values,
            Source::Within(range) => shuffled(spread(range, count, rng), rng),
            Source::Signed => {
                let mut values = spread(MAGNITUDES, count, rng);
                values.iter_mut().step_by(2).for_each(|value| *value = -*value);
                shuffled(values, rng)
            }
        };
        Array::new(&self.shape, values)
    }
}

/// One value from the middle half of each of `count` equal cells, so that a small step never reorders two of them.
fn spread(range: Range<f64>, count: usize, rng: &mut Rng) -> Vec<f64> {
    let cell = (range.end - range.start) / count as f64;
    (0..count).map(|i| range.start + cell * (i as f64 + 0.25 + 0.5 * rng.f64())).collect()
}

fn shuffled(mut values: Vec<f64>, rng: &mut Rng) -> Vec<f64> {
    rng.shuffle(&mut values);
    values
}
