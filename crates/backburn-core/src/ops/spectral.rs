//! Eigenvalues and singular values. The values of each matrix are one row.
//!
//! Where values repeat, their vectors have no derivative. A gradient that reaches none of those vectors is still finite,
//! and any other is infinite or NaN.

use smallvec::smallvec;

use super::systems::{cubed, matrices, square, with_matrices};
use super::{Bits, Bitwise, Relation};
use crate::meta::{Inferred, Meta, Metas};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{only, sum};
use crate::ops::rule::{Needs, Rule, Saved, Slots};

/// The eigenvalues of the symmetric part of a matrix, rising, and its eigenvectors as columns.
#[derive(Clone, Debug)]
pub struct Eigh;

op!(Eigh "eigh": [Float] -> 2, Own stacked, work: Heavy, precision: Full; |_, args| square(&args[0]).map(drop));

impl Rule for Eigh {
    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        Ok(smallvec![with_matrices(&args[0], [1, square(&args[0])?]), args[0].clone()])
    }

    fn needs(&self, _: usize) -> Needs {
        Needs::OUTPUT | Needs::output(1)
    }

    fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]) {
        let [values, vectors] = [0, 1].map(|result| at.result(result));
        let turn = |grad| {
            let rotation = over_gaps(vectors.clone().transposed().matmul(grad), gaps(values));
            vectors.clone().matmul(rotation.symmetric_part())
        };
        let left = sum([grads[0].take().map(|grad| vectors.clone() * grad), grads[1].take().map(turn)]);
        left.into_iter().for_each(|left| at.give(0, |_| left.matmul(vectors.clone().transposed())));
    }

    fn jvp<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Slots<M>> {
        let [values, vectors] = [0, 1].map(|result| at.result(result));
        let inner = vectors.clone().transposed().matmul(only(tangents).symmetric_part().matmul(vectors.clone()));
        Some(smallvec![Some(diagonal(inner.clone())), Some(vectors.matmul(over_gaps(inner, gaps(values))))])
    }

    fn flops(&self, args: &[Meta], _: &Meta) -> u64 {
        cubed(&args[0]).saturating_mul(9)
    }
}

/// The thin `U`, the singular values, falling, and `Vᵀ`.
#[derive(Clone, Debug)]
pub struct Svd;

op!(Svd "svd": [Float] -> 3, Own stacked, work: Heavy, precision: Full; |_, args| matrices(&args[0]).map(drop));

impl Rule for Svd {
    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        let [rows, columns] = matrices(&args[0])?;
        let rank = rows.min(columns);
        Ok([[rows, rank], [1, rank], [rank, columns]].map(|size| with_matrices(&args[0], size)).into_iter().collect())
    }

    fn needs(&self, _: usize) -> Needs {
        Needs::OUTPUT | Needs::output(1) | Needs::output(2)
    }

    fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]) {
        let [u, values, vt] = [0, 1, 2].map(|result| at.result(result));
        // The factor of the gradient on the side of these vectors.
        let factor = |vectors: Val<M>, grad: Val<M>| {
            let inner = vectors.clone().transposed().matmul(grad.clone());
            let rotation = over_gaps(inner.clone(), gaps_of_squares(&values)).symmetric_part() * (values.clone() * 2.0);
            with_outside(vectors, rotation, [grad, inner], &values)
        };
        let scaled = grads[1].take().map(|grad| u.clone() * grad);
        let left = sum([grads[0].take().map(|grad| factor(u.clone(), grad)), scaled]);
        let right = grads[2].take().map(|grad| factor(vt.clone().transposed(), grad.transposed()));
        let whole = sum([left.map(|left| left.matmul(vt)), right.map(|right| u.matmul(right.transposed()))]);
        whole.into_iter().for_each(|whole| at.give(0, |_| whole));
    }

    fn jvp<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Slots<M>> {
        let ([u, values, vt], tangent) = ([0, 1, 2].map(|result| at.result(result)), only(tangents));
        let moved = |vectors: Val<M>, pushed: Val<M>, inner: Val<M>| {
            let rotation =
                over_gaps((inner.clone() * (values.clone() * 2.0)).symmetric_part(), gaps_of_squares(&values));
            with_outside(vectors, rotation, [pushed, inner], &values)
        };
        let (v, pulled) = (vt.transposed(), tangent.clone().transposed().matmul(u.clone()));
        let pushed = tangent.matmul(v.clone());
        let inner = u.clone().transposed().matmul(pushed.clone());
        let (left, right) = (moved(u, pushed, inner.clone()), moved(v, pulled, inner.clone().transposed()));
        Some(smallvec![Some(left), Some(diagonal(inner)), Some(right.transposed())])
    }

    fn flops(&self, args: &[Meta], _: &Meta) -> u64 {
        cubed(&args[0]).saturating_mul(20)
    }
}

/// `vectors` times `rotation`, and what of `whole` lies outside their span, over the values. `inner` is what lies inside.
fn with_outside<M: Machine>(vectors: Val<M>, rotation: Val<M>, [whole, inner]: [Val<M>; 2], values: &Val<M>) -> Val<M> {
    let (inside, shape) = (vectors.clone().matmul(rotation), vectors.shape());
    match shape[shape.len() - 2] > shape[shape.last_dim()] {
        true => inside + over(whole - vectors.matmul(inner), values.clone()),
        false => inside,
    }
}

/// For each place, the value of its column less that of its row.
fn gaps<M: Machine>(values: Val<M>) -> Val<M> {
    values.clone() - values.transposed()
}

fn gaps_of_squares<M: Machine>(values: &Val<M>) -> Val<M> {
    gaps(values.clone()) * (values.clone() + values.clone().transposed())
}

/// The quotients off the diagonal, and zeros on it.
fn over_gaps<M: Machine>(matrix: Val<M>, gaps: Val<M>) -> Val<M> {
    let diagonal = matrix.places(Relation::Equal);
    over(matrix.zero_where(diagonal.clone()), gaps.fill(diagonal, 1.0))
}

/// A quotient in which zero over zero is zero.
fn over<M: Machine>(dividend: Val<M>, divisor: Val<M>) -> Val<M> {
    let divisor = divisor.expand(dividend.shape());
    let is_moot = Bitwise(Bits::And).of([dividend.clone().equals(0.0), divisor.clone().equals(0.0)]);
    dividend / divisor.fill(is_moot, 1.0)
}

/// As a row.
fn diagonal<M: Machine>(matrix: Val<M>) -> Val<M> {
    let (rows, elsewhere) = (matrix.rank() - 2, !matrix.places(Relation::Equal));
    matrix.zero_where(elsewhere).sum_dim(rows)
}
