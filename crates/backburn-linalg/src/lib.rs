//! Factorisations of one matrix in row-major order. This crate has no generic interface, so faer is compiled once.

#![forbid(unsafe_code)]

mod cholesky;
mod lu;
mod spectral;
mod square;

use std::fmt;

use faer::Par;

/// What is computed. Each names its operands and its results.
#[derive(Clone, Copy, Debug)]
pub enum Job {
    /// From a matrix to the lower factor of its symmetric part.
    Cholesky,
    /// From that factor and its gradient to the gradient of the matrix.
    CholeskyGrad,
    /// From a triangular matrix and right sides to the solutions.
    SolveTriangular {
        /// Which triangle is read.
        upper: bool,
        /// Whether the system is that of its transpose.
        transposed: bool,
    },
    /// From a matrix to its LU factors, the order of its rows, and the sign and the logarithm of its determinant.
    Lu,
    /// From that result and right sides to the solutions.
    Solve {
        /// Whether the system is that of the transpose.
        transposed: bool,
    },
    /// From a matrix to the eigenvalues of its symmetric part, rising, and the eigenvectors as columns.
    Eigh,
    /// From a matrix to the thin `U`, the singular values, falling, and the transposed `V`.
    Svd,
}

/// Why a matrix has no result. It prints as the end of a sentence about the matrix, and a remedy.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Its leading minor of this order is not positive.
    Indefinite(usize),
    /// The pivot of this row is zero, or nothing but rounding.
    Singular(usize),
    /// It has a NaN or an infinity.
    NotFinite,
    /// An iteration did not end.
    NoConvergence,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const REMEDY: &str = "Add a small multiple of the identity, or compute in f64";
        match self {
            Self::Indefinite(order) => {
                write!(f, "is not positive definite, from its minor of order {order} on. {REMEDY}")
            }
            Self::Singular(row) => write!(f, "is singular, with no pivot in row {row}. {REMEDY}"),
            Self::NotFinite => f.write_str("has a NaN or an infinity. `watch_anomalies` finds the op that made it"),
            Self::NoConvergence => f.write_str("could not be decomposed. Scale it, or compute in f64"),
        }
    }
}

/// `f32` or `f64`.
pub trait Real: Copy + Default + Send + Sync + 'static {
    /// Does `job` for a matrix of so many rows, which are not zero. The results come filled with zeros.
    ///
    /// # Errors
    ///
    /// If the matrix has no such result.
    ///
    /// # Panics
    ///
    /// If the operands and results do not have the job's sizes.
    fn run(job: Job, rows: usize, operands: &[&[Self]], results: &mut [&mut [Self]]) -> Result<(), Fault>;
}

macro_rules! reals {
    ($($real:ty)+) => {$(
        impl Real for $real {
            fn run(job: Job, rows: usize, operands: &[&[Self]], results: &mut [&mut [Self]]) -> Result<(), Fault> {
                run(job, rows, operands, results)
            }
        }
    )+};
}

reals!(f32 f64);

trait Number: faer::traits::RealField + num_traits::Float {}

impl<T: faer::traits::RealField + num_traits::Float> Number for T {}

fn run<T: Number>(job: Job, n: usize, operands: &[&[T]], results: &mut [&mut [T]]) -> Result<(), Fault> {
    if matches!(job, Job::Cholesky | Job::Lu | Job::Eigh | Job::Svd)
        && !operands[0].iter().fold(true, |all, entry| all & entry.is_finite())
    {
        return Err(Fault::NotFinite);
    }
    match (job, operands, results) {
        (Job::Cholesky, [matrix], [factor]) => cholesky::factor(n, matrix, factor),
        (Job::CholeskyGrad, [factor, grad], [result]) => {
            cholesky::gradient(n, factor, grad, result);
            Ok(())
        }
        (Job::SolveTriangular { upper, transposed }, [matrix, sides], [result]) => {
            lu::solve_triangular(n, matrix, [upper, transposed], sides, result)
        }
        (Job::Lu, [matrix], [factors]) => lu::factor(n, matrix, factors),
        (Job::Solve { transposed }, [factors, sides], [result]) => {
            lu::solve(n, factors, transposed, sides, result);
            Ok(())
        }
        (Job::Eigh, [matrix], [values, vectors]) => spectral::eigh(n, matrix, values, vectors),
        (Job::Svd, [matrix], [left, values, right]) => spectral::svd(n, matrix, [left, values, right]),
        _ => panic!("{job:?} has other operands or results"),
    }
}

/// The threads for work on a matrix of this side.
fn threads(side: usize) -> Par {
    if side >= 256 && rayon::current_num_threads() > 1 { Par::rayon(0) } else { Par::Seq }
}
