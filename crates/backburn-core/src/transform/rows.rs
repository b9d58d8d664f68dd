//! The gradients of one parameter for each sample of a batch.

use alloc::vec::Vec;

use crate::ops::SelectAdd;
use crate::ops::machine::{Machine, Signature, Val};

/// Stands for a matrix `[samples, elements]`.
pub(super) enum Rows<M: Machine> {
    Dense(Val<M>),
    /// Each row is a matrix of this size, and the sum of these terms. Norms and sums follow from their factors, which
    /// are smaller by about the width of a layer, or the height of a table.
    Factored([usize; 2], Vec<Term<M>>),
}

/// For each sample, a sum of outer products. It holds their left and their right factors: floats
/// `[samples, products, len]`, or for one of the two, integers `[samples, products]` that stand for one-hot vectors.
pub(super) struct Term<M: Machine>(pub [Val<M>; 2]);

impl<M: Machine> Rows<M> {
    /// The sum, for a parameter that stands in two places.
    pub fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Factored(size, mut terms), Self::Factored(other_size, more)) if size == other_size => {
                terms.extend(more);
                Self::Factored(size, terms)
            }
            (one, other) => Self::Dense(one.dense() + other.dense()),
        }
    }

    pub fn dense(&self) -> Val<M> {
        match self {
            Self::Dense(rows) => rows.clone(),
            Self::Factored(size, terms) => total(terms.iter().map(|term| term.dense(*size))),
        }
    }

    /// The sum of the squares in each row, in at least single precision.
    pub fn squares(&self) -> Val<M> {
        let squares = |rows: Val<M>| rows.widened().square().sum_dim(1);
        match self {
            Self::Dense(rows) => squares(rows.clone()),
            Self::Factored(_, terms) => match &terms[..] {
                [term] if term.is_one_product() => {
                    let [left, right] = term.0.clone().map(|factor| squares(factor.rows()));
                    left * right
                }
                _ => {
                    let with_earlier = |(place, term): (usize, &Term<M>)| {
                        terms[..place].iter().fold(term.dot(term), |sum, earlier| sum + term.dot(earlier) * 2.0)
                    };
                    // Where products cancel, rounding can leave less than nothing.
                    total(terms.iter().enumerate().map(with_earlier)).clamp_min(0.0)
                }
            },
        }
    }

    /// The sum of the rows, each times its entry in the column `weights`, in any shape.
    pub fn weighted_sum(&self, weights: Val<M>) -> Val<M> {
        match self {
            Self::Dense(rows) => weights.cast(rows.dtype()).transposed().matmul(rows.clone()),
            Self::Factored(size, terms) => total(terms.iter().map(|term| term.weighted_sum(*size, weights.clone()))),
        }
    }
}

fn total<M: Machine>(terms: impl Iterator<Item = Val<M>>) -> Val<M> {
    terms.reduce(|sum, term| sum + term).expect("a factored gradient has a term")
}

fn is_one_hot<M: Machine>(factor: &Val<M>) -> bool {
    factor.dtype().is_int()
}

impl<M: Machine> Term<M> {
    /// The side whose factors are one-hot, their indices, and the other factors.
    fn lookups(&self) -> Option<(usize, Val<M>, Val<M>)> {
        let side = self.0.iter().position(is_one_hot)?;
        Some((side, self.0[side].clone(), self.0[1 - side].clone()))
    }

    fn is_one_product(&self) -> bool {
        self.0.iter().all(|factor| !is_one_hot(factor) && factor.shape()[1] == 1)
    }

    fn dense(&self, [height, width]: [usize; 2]) -> Val<M> {
        let ([left, right], samples) = (self.0.clone(), self.0[0].shape()[0]);
        let matrices = match self.lookups() {
            Some((side, indices, values)) => {
                let shape = values.shape();
                let indices = indices.reshape(shape.with(2, 1)).expand(&shape);
                let sums = values.zeros(shape.with(1, [height, width][side])).scatter_add(1, indices, values);
                if side == 0 { sums } else { sums.transposed() }
            }
            None if self.is_one_product() => {
                // Copying rows and scaling them in place allocates once, where a broadcast may allocate twice.
                let owners = right.arange(samples).reshape([samples, 1]).expand([samples, height]);
                right.rows().select(0, owners.reshape([samples * height])) * left.reshape([samples * height, 1])
            }
            None => left.transposed().matmul(right),
        };
        matrices.reshape([samples, height * width])
    }

    /// For each sample, the inner product of the two terms. That of two outer products is the inner product of their
    /// left factors times that of their right ones.
    fn dot(&self, other: &Self) -> Val<M> {
        let (samples, products) = (self.0[0].shape()[0], [self, other].map(|term| term.0[0].shape()[1]));
        let pairs = [samples, products[0], products[1]];
        let own_indices = |indices: &Val<M>| indices.clone().reshape([samples, products[0], 1]).expand(pairs);
        let other_indices = |indices: &Val<M>| indices.clone().reshape([samples, 1, products[1]]).expand(pairs);
        let inner_products = |side: usize| {
            let (own, others) = (&self.0[side], &other.0[side]);
            match (is_one_hot(own), is_one_hot(others)) {
                (false, false) => own.clone().widened().matmul(others.clone().widened().transposed()),
                (false, true) => own.clone().gather(2, other_indices(others)).widened(),
                (true, false) => others.clone().gather(2, own_indices(own).transposed()).widened().transposed(),
                (true, true) => {
                    let ones = self.0[1 - side].full(pairs, 1.0).widened();
                    ones.zero_where(own_indices(own).differs_from(other_indices(others)))
                }
            }
        };
        (inner_products(0) * inner_products(1)).reshape([samples, products[0] * products[1]]).sum_dim(1)
    }

    fn weighted_sum(&self, size: [usize; 2], weights: Val<M>) -> Val<M> {
        let weighted = |factor: Val<M>| {
            let weights = weights.clone().cast(factor.dtype()).reshape([factor.shape()[0], 1, 1]);
            (factor * weights).rows()
        };
        let Some((side, indices, values)) = self.lookups() else {
            let [left, right] = self.0.clone();
            return left.rows().transposed().matmul(weighted(right));
        };
        // Repeated indices add up in at least single precision.
        let (dtype, lookups, values) = (values.dtype(), indices.shape().count(), weighted(values.widened()));
        let (zeros, values) = (values.zeros(size), if side == 0 { values } else { values.transposed() });
        SelectAdd { dim: side }.of([zeros, indices.reshape([lookups]), values]).cast(dtype)
    }
}
