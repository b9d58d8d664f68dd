//! The gradients of one parameter for each sample of a batch.

use alloc::format;

use backburn_core::ops::Select;
use backburn_core::ops::machine::Signature;
use burn_backend::Backend;

use super::Outputs;
use crate::Error;
use crate::runtime::Concrete;

/// Stands for a matrix `[samples, elements]`.
#[derive(Clone)]
pub(super) enum Rows<B: Backend> {
    Dense(Concrete<B>),
    /// Each row is the outer product of those of two matrices. Norms and sums follow from these, which are smaller by
    /// about the width of a layer.
    Outer(Concrete<B>, Concrete<B>),
}

impl<B: Backend> Rows<B> {
    /// The output `name` of a batched and factored program, of which `real` keeps the samples that were asked for.
    pub fn of(outputs: &Outputs<B>, name: &str, real: impl Fn(Concrete<B>) -> Concrete<B>) -> Result<Self, Error> {
        let matrix = |name: &str| {
            let stack = real(outputs.value(name)?.clone());
            let (samples, elements) = stack.shape().split_counts(1);
            Ok::<_, Error>(stack.reshape([samples, elements]))
        };
        if outputs.has(name) {
            return matrix(name).map(Self::Dense);
        }
        Ok(Self::Outer(matrix(&format!("column.{name}"))?, matrix(&format!("row.{name}"))?))
    }

    pub fn dense(self) -> Concrete<B> {
        match self {
            Self::Dense(rows) => rows,
            Self::Outer(left, right) => {
                let ([samples, height], [_, width]) = (left.shape().dims(), right.shape().dims());
                // Copying rows and scaling them in place allocates once, where a broadcast may allocate twice.
                let owners = right.arange(samples).reshape([samples, 1]).expand([samples, height]);
                let copies = Select { dim: 0 }.of([right, owners.reshape([samples * height])]);
                let products = copies * left.reshape([samples * height, 1]);
                products.reshape([samples, height * width])
            }
        }
    }

    /// The sum of the squares in each row, in at least single precision.
    pub fn squares(self) -> Concrete<B> {
        let squares = |rows: Concrete<B>| rows.widened().square().sum_dim(1);
        match self {
            Self::Dense(rows) => squares(rows),
            Self::Outer(left, right) => squares(left) * squares(right),
        }
    }

    /// The sum of the rows, each times its entry in the column `weights`, in any shape.
    pub fn weighted_sum(self, weights: Concrete<B>) -> Concrete<B> {
        match self {
            Self::Dense(rows) => weights.cast(rows.dtype()).transposed().matmul(rows),
            Self::Outer(left, right) => {
                let weights = weights.cast(right.dtype());
                left.transposed().matmul(right * weights)
            }
        }
    }
}
