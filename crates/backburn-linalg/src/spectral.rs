//! Eigenvalues and singular values, with their vectors.

use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::svd::{self, ComputeSvdVectors::Thin, svd_scratch};
use faer::{Mat, MatMut, MatRef};

use crate::square::symmetrise;
use crate::{Fault, Number, threads};

pub fn eigh<T: Number>(n: usize, matrix: &[T], values: &mut [T], vectors: &mut [T]) -> Result<(), Fault> {
    vectors.copy_from_slice(matrix);
    symmetrise(n, vectors);
    let (matrix, mut found) = (MatRef::from_column_major_slice(vectors, n, n), Mat::zeros(n, n));
    let scratch = self_adjoint_evd_scratch::<T>(n, ComputeEigenvectors::Yes, threads(n), Default::default());
    let (values, scratch) = (DiagMut::from_slice_mut(values), &mut MemBuffer::new(scratch));
    self_adjoint_evd(matrix, values, Some(found.as_mut()), threads(n), MemStack::new(scratch), Default::default())
        .map_err(|_| Fault::NoConvergence)?;
    write_oriented(&found, vectors);
    Ok(())
}

pub fn svd<T: Number>(rows: usize, matrix: &[T], [left, values, right]: [&mut &mut [T]; 3]) -> Result<(), Fault> {
    let (columns, rank) = (matrix.len() / rows, values.len());
    let (matrix, mut found) = (MatRef::from_row_major_slice(matrix, rows, columns), Mat::zeros(rows, rank));
    let scratch = &mut MemBuffer::new(svd_scratch::<T>(rows, columns, Thin, Thin, threads(rank), Default::default()));
    let (u, v) = (Some(found.as_mut()), Some(MatMut::from_column_major_slice_mut(right, columns, rank)));
    svd::svd(matrix, DiagMut::from_slice_mut(values), u, v, threads(rank), MemStack::new(scratch), Default::default())
        .map_err(|_| Fault::NoConvergence)?;
    for (sign, vector) in write_oriented(&found, left).into_iter().zip(right.chunks_mut(columns)) {
        vector.iter_mut().for_each(|entry| *entry *= sign);
    }
    Ok(())
}

/// Writes the columns of `vectors`, each with the sign that makes its largest entry positive, and gives those signs.
fn write_oriented<T: Number>(vectors: &Mat<T>, result: &mut [T]) -> Vec<T> {
    let largest = |most: T, &entry: &T| if entry.abs() > most.abs() { entry } else { most };
    let signs: Vec<T> = vectors.col_iter().map(|vector| vector.iter().fold(T::zero(), largest).signum()).collect();
    for (row, entries) in result.chunks_mut(signs.len()).enumerate() {
        entries.iter_mut().enumerate().for_each(|(column, entry)| *entry = vectors[(row, column)] * signs[column]);
    }
    signs
}
