//! The gradients of one parameter for each sample of a batch.

use crate::ops::machine::{Machine, Val};

/// Stands for a matrix `[samples, elements]`.
pub(super) enum Rows<M: Machine> {
    Dense(Val<M>),
    /// Each row is the outer product of those of two matrices. Norms and sums follow from these, which are smaller by
    /// about the width of a layer.
    Outer(Val<M>, Val<M>),
}

impl<M: Machine> Clone for Rows<M> {
    fn clone(&self) -> Self {
        match self {
            Self::Dense(rows) => Self::Dense(rows.clone()),
            Self::Outer(left, right) => Self::Outer(left.clone(), right.clone()),
        }
    }
}

impl<M: Machine> Rows<M> {
    pub fn dense(self) -> Val<M> {
        match self {
            Self::Dense(rows) => rows,
            Self::Outer(left, right) => {
                let ([samples, height], [_, width]) = (left.shape().dims(), right.shape().dims());
                // Copying rows and scaling them in place allocates once, where a broadcast may allocate twice.
                let owners = right.arange(samples).reshape([samples, 1]).expand([samples, height]);
                let copies = right.select(0, owners.reshape([samples * height]));
                let products = copies * left.reshape([samples * height, 1]);
                products.reshape([samples, height * width])
            }
        }
    }

    /// The sum of the squares in each row, in at least single precision.
    pub fn squares(self) -> Val<M> {
        let squares = |rows: Val<M>| rows.widened().square().sum_dim(1);
        match self {
            Self::Dense(rows) => squares(rows),
            Self::Outer(left, right) => squares(left) * squares(right),
        }
    }

    /// The sum of the rows, each times its entry in the column `weights`, in any shape.
    pub fn weighted_sum(self, weights: Val<M>) -> Val<M> {
        match self {
            Self::Dense(rows) => weights.cast(rows.dtype()).transposed().matmul(rows),
            Self::Outer(left, right) => {
                let weights = weights.cast(right.dtype());
                left.transposed().matmul(right * weights)
            }
        }
    }
}
