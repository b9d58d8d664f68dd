//! The Cholesky factor, and the gradient through it.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Accum, MatMut, MatRef};

use crate::square::{half, map_pairs, symmetrise};
use crate::{Fault, Number, threads};

pub fn factor<T: Number>(n: usize, matrix: &[T], factor: &mut [T]) -> Result<(), Fault> {
    factor.copy_from_slice(matrix);
    symmetrise(n, factor);
    // faer works down columns, so the factor is made in the upper triangle and then turned over.
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<T>(n, threads(n), Default::default()));
    let columns = MatMut::from_column_major_slice_mut(factor, n, n);
    cholesky_in_place(columns, Default::default(), threads(n), MemStack::new(&mut scratch), Default::default())
        .map_err(|LltError::NonPositivePivot { index }| Fault::Indefinite(index + 1))?;
    map_pairs(n, factor, |[_, upper]| [upper, T::zero()]);
    Ok(())
}

/// `L⁻ᵀ S L⁻¹`, where the symmetric `S` has half the lower triangle of `Lᵀ G`.
pub fn gradient<T: Number>(n: usize, factor: &[T], grad: &[T], result: &mut [T]) {
    use BlockStructure::{TriangularLower as Lower, TriangularUpper as Upper};

    let (transposed, grad) = (MatRef::from_column_major_slice(factor, n, n), MatRef::from_row_major_slice(grad, n, n));
    let product = MatMut::from_row_major_slice_mut(result, n, n);
    matmul(product, Lower, Accum::Replace, transposed, Upper, grad, Lower, T::one(), threads(n));
    map_pairs(n, result, |[lower, _]| [half(lower); 2]);
    solve_upper_triangular_in_place(transposed, MatMut::from_row_major_slice_mut(result, n, n), threads(n));
    map_pairs(n, result, |[lower, upper]| [upper, lower]);
    solve_upper_triangular_in_place(transposed, MatMut::from_row_major_slice_mut(result, n, n), threads(n));
}
