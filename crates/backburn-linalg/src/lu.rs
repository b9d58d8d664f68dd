//! Linear systems. The factors of a matrix of side `n` are `n² + n + 2` numbers: `L` and `U` in column-major order, the
//! row of the matrix that each of their rows stands for, and the sign and the logarithm of the determinant.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place, solve_unit_upper_triangular_in_place,
    solve_upper_triangular_in_place,
};
use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};

use crate::square::map_pairs;
use crate::{Fault, Number, threads};

pub fn factor<T: Number>(n: usize, matrix: &[T], factors: &mut [T]) -> Result<(), Fault> {
    let (lu, rest) = factors.split_at_mut(n * n);
    lu.copy_from_slice(matrix);
    map_pairs(n, lu, |[lower, upper]| [upper, lower]);
    let (mut order, mut inverse) = (vec![0_usize; n], vec![0; n]);
    let mut scratch = MemBuffer::new(lu_in_place_scratch::<usize, T>(n, n, threads(n), Default::default()));
    let (columns, scratch) = (MatMut::from_column_major_slice_mut(lu, n, n), MemStack::new(&mut scratch));
    let swaps = lu_in_place(columns, &mut order, &mut inverse, threads(n), scratch, Default::default()).0;

    let (mut sign, mut log) = (if swaps.transposition_count % 2 == 0 { T::one() } else { -T::one() }, 0.0);
    for (row, column) in lu.chunks(n).enumerate() {
        // A pivot is what is left when these terms are taken from an entry.
        let taken = (0..row).fold(T::zero(), |sum, term| sum + (lu[term * n + row] * column[term]).abs());
        let pivot = column[row];
        if pivot.is_nan() || pivot.abs() <= T::epsilon() * taken {
            return Err(Fault::Singular(row));
        }
        (sign, log) = (sign * pivot.signum(), log + pivot.abs().to_f64().unwrap_or(f64::NAN).ln());
    }
    let numbers = order.iter().map(|&row| T::from(row)).chain([Some(sign), T::from(log)]);
    rest.iter_mut().zip(numbers).for_each(|(place, number)| *place = number.unwrap_or_else(T::nan));
    Ok(())
}

pub fn solve<T: Number>(n: usize, factors: &[T], transposed: bool, sides: &[T], result: &mut [T]) {
    let (lu, columns) = (MatRef::from_column_major_slice(&factors[..n * n], n, n), sides.len() / n);
    let rows = factors[n * n..][..n].iter().map(|row| row.to_usize().unwrap_or(n) * columns);
    if transposed {
        let mut permuted = sides.to_vec();
        let mut x = MatMut::from_row_major_slice_mut(&mut permuted, n, columns);
        solve_lower_triangular_in_place(lu.transpose(), x.rb_mut(), threads(n.min(columns)));
        solve_unit_upper_triangular_in_place(lu.transpose(), x, threads(n.min(columns)));
        rows.zip(permuted.chunks(columns)).for_each(|(to, row)| result[to..][..columns].copy_from_slice(row));
    } else {
        rows.zip(result.chunks_mut(columns)).for_each(|(from, row)| row.copy_from_slice(&sides[from..][..columns]));
        let mut x = MatMut::from_row_major_slice_mut(result, n, columns);
        solve_unit_lower_triangular_in_place(lu, x.rb_mut(), threads(n.min(columns)));
        solve_upper_triangular_in_place(lu, x, threads(n.min(columns)));
    }
}

pub fn solve_triangular<T: Number>(
    n: usize,
    matrix: &[T],
    [upper, transposed]: [bool; 2],
    sides: &[T],
    result: &mut [T],
) -> Result<(), Fault> {
    if let Some(row) = matrix.iter().step_by(n + 1).position(|pivot| pivot.is_zero()) {
        return Err(Fault::Singular(row));
    }
    result.copy_from_slice(sides);
    let (matrix, columns) = (MatRef::from_row_major_slice(matrix, n, n), sides.len() / n);
    let (matrix, x) =
        (if transposed { matrix.transpose() } else { matrix }, MatMut::from_row_major_slice_mut(result, n, columns));
    match upper != transposed {
        true => solve_upper_triangular_in_place(matrix, x, threads(n.min(columns))),
        false => solve_lower_triangular_in_place(matrix, x, threads(n.min(columns))),
    }
    Ok(())
}
