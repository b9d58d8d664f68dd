//! Restarted GMRES, which solves a linear system from products with its matrix alone.

use alloc::vec;
use alloc::vec::Vec;

use super::{Limits, norm};
use crate::lower::{Concrete, Kernels};
use crate::ops::machine::{Signature, Val};
use crate::ops::{SliceAssign, Span, Sum};
use crate::{Error, Phase};

/// About the vectors that [`solve`] holds beside its basis, with those of a product.
pub const FURTHER_VECTORS: usize = 8;

pub type Product<'a, K> = &'a dyn Fn(Concrete<K>) -> Result<Concrete<K>, Error>;

/// The vector whose `product` is `side`. `phase` is for the error.
pub(super) fn solve<K: Kernels>(
    product: Product<K>,
    side: Concrete<K>,
    Limits { options, epsilon, basis }: Limits,
    phase: Phase,
) -> Result<Concrete<K>, Error> {
    let (dtype, side) = (side.dtype(), side.widened());
    let scale = norm(side.clone()).read()[0];
    // A loss scaler must get to see its overflow.
    if scale == 0.0 || !scale.is_finite() {
        return Ok((side * scale).cast(dtype));
    }
    let product = |x: Concrete<K>| Ok::<_, Error>(product(x.cast(dtype))?.widened());
    let (goal, enough) = options.tolerance.map_or((epsilon, libm::sqrt(epsilon)), |own| (own, own));
    let side = side / scale;
    let (mut solution, mut residual, mut size, mut iterations) = (side.zeros_like(), side.clone(), 1.0, 0);
    while iterations < options.iterations {
        let cycle = cycle(&product, residual / size, basis.min(options.iterations - iterations), goal / size)?;
        (solution, iterations) = (solution + cycle.solution * size, iterations + cycle.steps);
        residual = side.clone() - product(solution.clone())?;
        let before = core::mem::replace(&mut size, norm(residual.clone()).read()[0]);
        // Once rounding takes over, the true residual no longer follows the predicted one.
        let goes_on = size > goal && size < before && size <= before * (2.0 * cycle.residual).max(0.5);
        if !goes_on {
            break;
        }
    }
    if size <= enough {
        Ok((solution * scale).cast(dtype))
    } else {
        Err(Error::NoConvergence { phase, iterations, residual: size })
    }
}

struct Cycle<K: Kernels> {
    solution: Concrete<K>,
    steps: usize,
    /// The length that its residual has in exact arithmetic.
    residual: f64,
}

/// The best solution for a `side` of length one among at most so many `vectors`.
fn cycle<K: Kernels>(product: Product<K>, side: Concrete<K>, vectors: usize, goal: f64) -> Result<Cycle<K>, Error> {
    let len = side.shape().count();
    let (mut basis, mut next, mut problem) = (side.zeros([vectors, len]), side, LeastSquares::default());
    for step in 0..vectors {
        basis = SliceAssign(Span::along(&basis.shape(), 0, step, 1)).of([basis, next.clone().reshape([1, len])]);
        let (known, mut rest) = (basis.clone().narrow(0, 0, step + 1), product(next)?.reshape([1, len]));
        // One pass of Gram-Schmidt leaves too much of the basis in single precision.
        let [coarse, fine] = [(); 2].map(|()| {
            let shares = known.clone().matmul(rest.clone().transposed()).reshape([1, step + 1]);
            rest = rest.clone() - shares.clone().matmul(known.clone());
            shares.reshape([step + 1])
        });
        let length = Sum.of([rest.clone().square()]).sqrt();
        let column = Val::cat([coarse + fine, length].into(), 0).read();
        next = rest.reshape([len]) / column[step + 1];
        problem.push(column);
        if problem.residual().is_nan() || problem.residual() <= goal {
            break;
        }
    }
    let (steps, weights) = (problem.columns.len(), problem.solution());
    let solution = basis.constant([1, steps], weights).matmul(basis.narrow(0, 0, steps)).reshape([len]);
    Ok(Cycle { solution, steps, residual: problem.residual() })
}

/// The problem of a Hessenberg matrix and the first unit vector, which Givens rotations keep triangular.
struct LeastSquares {
    columns: Vec<Vec<f64>>,
    /// The cosine and the sine of each.
    rotations: Vec<[f64; 2]>,
    side: Vec<f64>,
}

impl Default for LeastSquares {
    fn default() -> Self {
        Self { columns: Vec::new(), rotations: Vec::new(), side: vec![1.0] }
    }
}

impl LeastSquares {
    fn push(&mut self, mut column: Vec<f64>) {
        let rotate = |vector: &mut [f64], at: usize, [cos, sin]: [f64; 2]| {
            (vector[at], vector[at + 1]) =
                (cos * vector[at] + sin * vector[at + 1], cos * vector[at + 1] - sin * vector[at]);
        };
        self.rotations.iter().enumerate().for_each(|(at, &rotation)| rotate(&mut column, at, rotation));
        let at = self.columns.len();
        let rotation = [column[at], column[at + 1]].map(|entry| entry / libm::hypot(column[at], column[at + 1]));
        self.side.push(0.0);
        rotate(&mut column, at, rotation);
        rotate(&mut self.side, at, rotation);
        self.rotations.push(rotation);
        self.columns.push(column);
    }

    fn residual(&self) -> f64 {
        self.side[self.columns.len()].abs()
    }

    fn solution(&self) -> Vec<f64> {
        let mut weights = self.side[..self.columns.len()].to_vec();
        for (at, column) in self.columns.iter().enumerate().rev() {
            weights[at] /= column[at];
            (0..at).for_each(|row| weights[row] -= column[row] * weights[at]);
        }
        weights
    }
}
