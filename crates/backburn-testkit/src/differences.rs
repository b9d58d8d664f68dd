//! Central finite differences in `f64`: the reference for every derivative.

use crate::array::Array;

/// A step, and the relative error to expect of differences taken with it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Accuracy {
    pub step: f64,
    pub tolerance: f64,
}

impl Accuracy {
    pub const F64: Self = Self { step: 1e-6, tolerance: 1e-7 };
    /// For an op that rounds to `f32` on the way, whose noise would swamp a smaller step.
    pub const F32: Self = Self { step: 1e-3, tolerance: 2e-3 };

    /// The slope between the values one step behind and one step ahead.
    pub fn slope(self, behind: &Array, ahead: &Array) -> Array {
        let values = behind.values.iter().zip(&ahead.values).map(|(b, a)| (a - b) / (2.0 * self.step)).collect();
        Array::new(&ahead.shape, values)
    }
}

/// For each input, its shape and the derivative of the whole output by each of its elements.
pub(crate) struct Jacobian(Vec<(Vec<usize>, Vec<Array>)>);

impl Jacobian {
    pub fn estimate(function: &dyn Fn(&[Array]) -> Array, point: &[Array], accuracy: Accuracy) -> Self {
        let derivative = |input: usize, element: usize| {
            let [behind, ahead] = [-accuracy.step, accuracy.step].map(|step| {
                let mut moved = point.to_vec();
                moved[input].values[element] += step;
                function(&moved)
            });
            accuracy.slope(&behind, &ahead)
        };
        let block = |(input, array): (usize, &Array)| {
            (array.shape.clone(), (0..array.values.len()).map(|element| derivative(input, element)).collect())
        };
        Self(point.iter().enumerate().map(block).collect())
    }

    /// The gradient that each input gets from `cotangent`.
    pub fn pull_back(&self, cotangent: &Array) -> Vec<Array> {
        let dot = |derivative: &Array| derivative.values.iter().zip(&cotangent.values).map(|(d, c)| d * c).sum();
        self.0.iter().map(|(shape, derivatives)| Array::new(shape, derivatives.iter().map(dot).collect())).collect()
    }
}
