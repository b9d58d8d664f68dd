//! Linear systems and determinants. The last two axes of an operand are a matrix, and all operands have one batch.

use super::batch::stacked;
use super::structure::{WRONG_RANK, WRONG_SHAPE, WRONG_TYPE};
use super::{Batch, Lane, Relate, Relation, Stacks, Structure, SwapDims};
use crate::meta::{DType, Inferred, Meta, Shape, require};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{General, only, sum};
use crate::ops::rule::{Composite, Discrete, Needs, Saved};

/// Calls a macro with the ops that come from a library of linear algebra. Burn has no method for them.
#[doc(hidden)]
#[macro_export]
macro_rules! each_matrix_op {
    ($then:ident) => {
        $then! { Cholesky CholeskyGrad SolveTriangular Lu Solve LogDet Eigh Svd }
    };
}

/// The lower triangular `L` for which `L Lᵀ` is the symmetric part of a matrix.
#[derive(Clone, Debug)]
pub struct Cholesky;

op!(Cholesky "cholesky": [Float] -> 1, AsGeneral stacked, work: Heavy, precision: Full; |_, args| square(&args[0]).map(drop));

impl General for Cholesky {
    fn needs(&self, _: usize) -> Needs {
        Needs::OUTPUT
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(0, |at| CholeskyGrad.of([at.output(), grad]));
    }

    fn push_forward<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Val<M>> {
        let factor = at.output();
        let whitened = on_both_sides(SolveTriangular::default(), &factor, only(tangents));
        Some(factor.matmul(whitened.symmetric_part().lower_half()))
    }

    fn flops(&self, args: &[Meta], _: &Meta) -> u64 {
        cubed(&args[0]) / 3
    }
}

/// Of `(factor, grad)`: the gradient of the matrix with that Cholesky factor.
#[derive(Clone, Debug)]
pub struct CholeskyGrad;

op! {
    CholeskyGrad "cholesky_grad": [Float, Same] -> 1, AsComposite stacked, work: Heavy, precision: Full;
    |_, args| square(&args[0]).and(require(args[1].shape == args[0].shape, WRONG_SHAPE))
}

impl Composite for CholeskyGrad {
    fn expand<M: Machine>(&self, [factor, grad]: [Val<M>; 2]) -> [Val<M>; 1] {
        let inner = factor.clone().transposed().matmul(grad.triangle(false)).lower_half().symmetric_part();
        [on_both_sides(SolveTriangular { upper: false, transposed: true }, &factor, inner)]
    }
}

/// The transpose of `T⁻¹ X T⁻ᵀ`, where `solve` divides by `T`.
fn on_both_sides<M: Machine>(solve: SolveTriangular, matrix: &Val<M>, x: Val<M>) -> Val<M> {
    solve.of([matrix.clone(), solve.of([matrix.clone(), x]).transposed()])
}

/// Of `(matrix, sides)`: the solutions for one triangle of the matrix, or for the transpose of that.
#[derive(Clone, Copy, Debug, Default)]
pub struct SolveTriangular {
    pub upper: bool,
    pub transposed: bool,
}

op! {
    SolveTriangular { upper, transposed } "solve_triangular": [Float, Same] -> 1,
    AsGeneral, work: Heavy, precision: Full
}

impl General for SolveTriangular {
    const MAKES_INFINITIES: bool = true;

    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[1].clone())
    }

    fn needs(&self, arg: usize) -> Needs {
        if arg == 0 { Needs::INPUT | Needs::OUTPUT } else { Needs::INPUT }
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        let adjoint = Self { transposed: !self.transposed, ..*self }.of([at.input(), grad]);
        at.give(0, |at| matrix_gradient(adjoint.clone(), at.output(), self.transposed).triangle(self.upper));
        at.give(1, |_| adjoint);
    }

    fn push_forward<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Val<M>> {
        let tangents = [tangents[0].take().map(|matrix| matrix.triangle(self.upper)), tangents[1].take()];
        Some(self.of([at.input(), moved_sides(at, tangents, self.transposed)?]))
    }

    fn flops(&self, args: &[Meta], _: &Meta) -> u64 {
        args[1].shape.count() as u64 * args[0].shape[args[0].shape.last_dim()] as u64
    }
}

impl Structure for SolveTriangular {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        system(args)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        side_by_side(self, batch, args)
    }
}

/// The LU factors of a matrix as one row, which ends in the sign and the logarithm of the determinant.
///
/// They have no derivative. The ops that read them take the matrix too, and give that its gradient.
#[derive(Clone, Debug)]
pub struct Lu;

op!(Lu "lu": [Float] -> 1, AsDiscrete stacked, work: Heavy, precision: Full; |_, args| square(&args[0]).map(drop));

impl Discrete for Lu {
    fn infer(&self, args: &[Meta]) -> Inferred {
        let n = square(&args[0])?;
        Ok(with_matrices(&args[0], [1, n.saturating_mul(n).saturating_add(n).saturating_add(2)]))
    }
}

/// Of `(matrix, sides, factors)`: the solutions for the matrix with those LU factors, or for its transpose.
#[derive(Clone, Copy, Debug)]
pub struct Solve {
    pub transposed: bool,
}

op!(Solve { transposed } "solve": [Float, Same, Same] -> 1, AsGeneral, work: Heavy, precision: Full);

impl General for Solve {
    const MAKES_INFINITIES: bool = true;

    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[1].clone())
    }

    fn needs(&self, arg: usize) -> Needs {
        Needs::INPUT | Needs::input(2) | if arg == 0 { Needs::OUTPUT } else { Needs::NOTHING }
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        let adjoint = Self { transposed: !self.transposed }.of([at.input(), grad, at.arg(2)]);
        at.give(0, |at| matrix_gradient(adjoint.clone(), at.output(), self.transposed));
        at.give(1, |_| adjoint);
    }

    fn push_forward<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Val<M>> {
        let sides = moved_sides(at, [tangents[0].take(), tangents[1].take()], self.transposed)?;
        Some(self.of([at.input(), sides, at.arg(2)]))
    }

    fn flops(&self, args: &[Meta], output: &Meta) -> u64 {
        2 * General::flops(&SolveTriangular::default(), args, output)
    }
}

impl Structure for Solve {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        system(args).and(require(Lu.infer(args)? == args[2], WRONG_SHAPE))
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        side_by_side(self, batch, args)
    }
}

/// Of `(matrix, factors)`: the logarithm of the absolute determinant, as a matrix of one entry.
#[derive(Clone, Debug)]
pub struct LogDet;

op! {
    LogDet "log_det": [Float, Same] -> 1, AsGeneral stacked, precision: Full;
    |_, args| require(Lu.infer(args)? == args[1], WRONG_SHAPE)
}

impl LogDet {
    /// The transposed inverse of the matrix.
    fn slope<M: Machine>(at: &mut Saved<M>) -> Val<M> {
        let matrix = at.input();
        let identity = matrix.zeros_like().fill(matrix.places(Relation::Equal), 1.0);
        Solve { transposed: true }.of([matrix, identity, at.arg(1)])
    }
}

impl General for LogDet {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(with_matrices(&args[0], [1, 1]))
    }

    fn needs(&self, _: usize) -> Needs {
        Needs::inputs(2)
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(0, |at| Self::slope(at) * grad);
    }

    fn push_forward<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Val<M>> {
        let last = at.shape(0).last_dim();
        Some((tangents[0].take()? * Self::slope(at)).sum_dim(last).sum_dim(last - 1))
    }
}

fn matrix_gradient<M: Machine>(adjoint: Val<M>, solution: Val<M>, transposed: bool) -> Val<M> {
    if transposed { solution.matmul((-adjoint).transposed()) } else { (-adjoint).matmul(solution.transposed()) }
}

/// The right sides whose solutions are the tangent, from the tangents of the matrix and of the sides.
fn moved_sides<M: Machine>(
    at: &mut Saved<M>,
    [matrix, sides]: [Option<Val<M>>; 2],
    transposed: bool,
) -> Option<Val<M>> {
    let pull = |matrix: Val<M>| -(if transposed { matrix.transposed() } else { matrix }).matmul(at.output());
    sum([sides, matrix.map(pull)])
}

/// Samples that share their matrix are further columns of one system.
fn side_by_side<M: Machine>(op: &impl Signature, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
    if !args.iter().enumerate().all(|(arg, lane)| arg == 1 || lane.is_shared()) {
        return batch.on_stacks(op, args);
    }
    let shape = args[1].shape();
    let (rows, columns) = shape.split_counts(shape.last_dim());
    let swapped = |x: Val<M>, [outer, inner]: [usize; 2]| SwapDims(0, 1).of([x.reshape([outer, inner, columns])]);
    let sides =
        swapped(batch.stack(&args[1]), [batch.0, rows]).reshape(shape.with(shape.last_dim(), batch.0 * columns));
    let solutions = op.apply([args[0].value(), sides].into_iter().chain(args[2..].iter().map(Lane::value)));
    stacked(swapped(solutions.into_iter().next()?, [rows, batch.0]).reshape(batch.shape(&shape)))
}

/// The rows and the columns of a batch of matrices that can be factored.
pub(crate) fn matrices(meta: &Meta) -> Inferred<[usize; 2]> {
    require(matches!(meta.dtype, DType::F32 | DType::F64), WRONG_TYPE)?;
    require(meta.shape.len() >= 2, "the last two axes are the matrix, so give at least two")?;
    Ok([2, 1].map(|from_end| meta.shape[meta.shape.len() - from_end]))
}

/// The side of a batch of square matrices.
pub(super) fn square(meta: &Meta) -> Inferred<usize> {
    let [rows, columns] = matrices(meta)?;
    require(rows == columns, "the last two axes must have one length").map(|()| rows)
}

fn system(args: &[Meta]) -> Inferred<()> {
    let (matrix, sides) = (&args[0].shape, &args[1].shape);
    square(&args[0]).and(require(sides.len() == matrix.len(), WRONG_RANK))?;
    let requirement = "give the right sides as columns, with a row for each of the matrix";
    require(sides[..sides.last_dim()] == matrix[..matrix.last_dim()], requirement)
}

/// The same batch, of matrices of this size.
pub(crate) fn with_matrices(meta: &Meta, size: [usize; 2]) -> Meta {
    meta.reshaped(Shape::join(&meta.shape[..meta.shape.len() - 2], &size))
}

/// The entries of all matrices, times their shorter side.
pub(super) fn cubed(meta: &Meta) -> u64 {
    (meta.shape.count() as u64).saturating_mul(meta.shape.iter().rev().take(2).min().map_or(0, |&side| side as u64))
}

/// Parts of a batch of square matrices.
impl<M: Machine> Val<M> {
    /// The mask of the places whose row stands in this relation to their column.
    pub(super) fn places(&self, relation: Relation) -> Self {
        let (shape, last) = (self.shape(), self.rank() - 1);
        Relate(relation).of([last - 1, last].map(|dim| self.arange(shape[dim]).reshape(shape.only(dim))))
    }

    fn triangle(self, upper: bool) -> Self {
        let outside = self.places(if upper { Relation::Above } else { Relation::Below });
        self.zero_where(outside)
    }

    /// The lower triangle, with half the diagonal.
    fn lower_half(self) -> Self {
        let diagonal = self.places(Relation::Equal);
        self.clone().triangle(false).replace_where(diagonal, self * 0.5)
    }

    pub(super) fn symmetric_part(self) -> Self {
        (self.clone() + self.transposed()) * 0.5
    }
}
