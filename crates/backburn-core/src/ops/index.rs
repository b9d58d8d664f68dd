//! Ops that read or write through integer indices. Readers take `(x, indices)`, writers `(x, indices, values)`.

use super::batch::stacked;
use super::structure::{WRONG_RANK, WRONG_SHAPE, WRONG_TYPE};
use super::{Batch, Lane, Stacks, Structure};
use crate::meta::{DType, Inferred, Meta, Shape, ShapeError, require};
use crate::ops::SwapDims;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{General, Linear};
use crate::ops::rule::{Gradient, Needs, Saved};

const INDICES: Needs = Needs::input(1);

/// One element for each index, found along an axis.
#[derive(Clone, Debug)]
pub struct Gather {
    pub dim: usize,
}

op! {
    Gather { dim } "gather": [Any, Int] -> 1, AsLinear along dim, work: Copy;
    |op, args| picks_within(&args[0].shape, op.dim, &args[1].shape)
}

impl Linear for Gather {
    const NEEDS: Needs = INDICES;

    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(&args[1].shape))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        Gradient::elements(self.dim, at.arg(1), grad)
    }
}

fn picks_within(x: &Shape, dim: usize, indices: &Shape) -> Inferred<()> {
    require(indices.len() == x.len() && (0..x.len()).all(|axis| axis == dim || indices[axis] <= x[axis]), WRONG_SHAPE)
}

/// One layer across the other axes for each index.
#[derive(Clone, Debug)]
pub struct Select {
    pub dim: usize,
}

op!(Select { dim } "select": [Any, Int] -> 1, AsLinear, work: Copy);

impl Linear for Select {
    const NEEDS: Needs = INDICES;

    fn infer(&self, args: &[Meta]) -> Inferred {
        args[0].resized(self.dim, args[1].shape.count())
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        Gradient::layers(self.dim, at.arg(1), grad)
    }
}

impl Structure for Select {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        args[0].shape.axis(self.dim)?;
        require(args[1].shape.len() == 1, WRONG_RANK)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        let (dim, picked) = (self.dim, args[0].shape().with(self.dim, args[1].shape()[0]));
        stacked(match (&args[0], &args[1]) {
            (x, Lane::Shared(indices)) => x.value().select(dim + 1, indices.clone()),
            (Lane::Shared(x), Lane::Stacked(indices)) => {
                let all = x.clone().select(dim, indices.clone().reshape([indices.shape().count()]));
                let samples_first = match picked.split_counts(dim) {
                    (1, _) => all,
                    (before, rest) => SwapDims(0, 1).of([all.reshape([before, batch.0, rest])]),
                };
                samples_first.reshape(batch.shape(&picked))
            }
            (Lane::Stacked(x), indices) => x.clone().gather(dim + 1, for_each_element(batch, indices, dim, &picked)),
        })
    }
}

/// Indices of layers along `dim`, repeated for each element of those layers.
fn for_each_element<M: Machine>(batch: Batch, indices: &Lane<M>, dim: usize, picked: &Shape) -> Val<M> {
    indices.reshaped(&picked.only(dim)).value().expand(batch.shape(picked))
}

/// One row of a table for each index.
#[derive(Clone, Debug)]
pub struct Embedding;

op!(Embedding "embedding": [Float, Int] -> 1, AsLinear, work: Copy);

impl Linear for Embedding {
    const NEEDS: Needs = INDICES;

    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(Shape::join(&args[1].shape, &[args[0].shape.axis(1)?])))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        Gradient::layers(0, at.arg(1).reshape([at.shape(1).count()]), grad.rows())
    }
}

impl Structure for Embedding {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        require([args[0].shape.len(), args[1].shape.len()] == [2, 2], WRONG_RANK)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        let lookups = args[1].shape();
        let rows = Select { dim: 0 }.batch(batch, &[args[0].clone(), args[1].reshaped(&[lookups.count()])])?.pop()?;
        stacked(rows.reshape(batch.shape(&Shape::join(&lookups, &args[0].shape()[1..]))))
    }
}

/// One block for each tuple of leading coordinates; the tuples lie along the last axis of the indices.
#[derive(Clone, Debug)]
pub struct GatherNd;

op! {
    GatherNd "gather_nd": [Any, Int] -> 1, AsLinear looped, work: Copy;
    |_, args| require(args[1].shape.last() != Some(&0), WRONG_SHAPE)
}

impl Linear for GatherNd {
    const NEEDS: Needs = INDICES;

    fn infer(&self, args: &[Meta]) -> Inferred {
        let too_long = ShapeError("an index tuple must not be longer than the rank");
        let (&tuple, tuples) = args[1].shape.split_last().ok_or(too_long)?;
        Ok(args[0].reshaped(Shape::join(tuples, args[0].shape.get(tuple..).ok_or(too_long)?)))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        let (input, tuples) = (at.shape(0), at.arg(1));
        let (blocks, block) = input.split_counts(tuples.shape()[tuples.rank() - 1]);
        add_at_tuples(grad.zeros([blocks, block]), input, tuples, grad).into()
    }
}

/// Adds `values` to `x`, taken in this `shape`, at the places that [`GatherNd`] reads. It does without `scatter_nd`,
/// which races on a GPU when tuples repeat.
pub fn add_at_tuples<M: Machine>(x: Val<M>, shape: &Shape, tuples: Val<M>, values: Val<M>) -> Val<M> {
    let (count, len) = tuples.shape().split_counts(tuples.rank() - 1);
    let (blocks, block) = shape.split_counts(len);
    let operands = [x.reshape([blocks, block]), rows_of(tuples, shape), values.reshape([count, block])];
    SelectAdd { dim: 0 }.of(operands).reshape(shape)
}

/// For each of the `tuples`, the number of the block that it names in a tensor of this `shape`.
fn rows_of<M: Machine>(tuples: Val<M>, shape: &Shape) -> Val<M> {
    let (count, len) = tuples.shape().split_counts(tuples.rank() - 1);
    let tuples = tuples.reshape([count, len]);
    let coordinate = |dim| tuples.clone().narrow(1, dim, 1);
    let rows = (1..len).fold(coordinate(0), |rows, dim| rows * shape[dim] as f64 + coordinate(dim));
    rows.reshape([count])
}

/// Adds values at the places that [`Gather`] reads.
#[derive(Clone, Debug)]
pub struct ScatterAdd {
    pub dim: usize,
}

op! {
    ScatterAdd { dim } "scatter_add": [Any, Int, Same] -> 1, AsGeneral along dim, work: Heavy;
    |op, args| {
        picks_within(&args[0].shape, op.dim, &args[1].shape)?;
        require(args[1].shape == args[2].shape, WRONG_SHAPE)
    }
}

impl General for ScatterAdd {
    fn needs(&self, arg: usize) -> Needs {
        if arg == 0 { Needs::NOTHING } else { INDICES }
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(2, |at| grad.clone().gather(self.dim, at.arg(1)));
        at.give(0, |_| grad);
    }
}

/// Adds values at the places that [`Select`] reads.
#[derive(Clone, Debug)]
pub struct SelectAdd {
    pub dim: usize,
}

op!(SelectAdd { dim } "select_add": [Any, Int, Same] -> 1, AsGeneral, work: Heavy);

impl General for SelectAdd {
    fn needs(&self, arg: usize) -> Needs {
        if arg == 0 { Needs::NOTHING } else { INDICES }
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(2, |at| Select { dim: self.dim }.of([grad.clone(), at.arg(1)]).sum_to(at.shape(2)));
        at.give(0, |_| grad);
    }
}

impl Structure for SelectAdd {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        let [lookups] = args[1].shape.try_dims()?;
        require(args[2].shape.broadcasts_to(&args[0].resized(self.dim, lookups)?.shape), WRONG_SHAPE)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        let (dim, picked) = (self.dim, args[0].shape().with(self.dim, args[1].shape()[0]));
        let (x, values) = (batch.stack(&args[0]), args[2].raised().expand(batch.shape(&picked)));
        stacked(match &args[1] {
            Lane::Shared(indices) => Self { dim: dim + 1 }.of([x, indices.clone(), values]),
            indices => x.scatter_add(dim + 1, for_each_element(batch, indices, dim, &picked), values),
        })
    }
}

/// Combines values with the places that [`GatherNd`] reads. Burn lets only `Add` have repeated indices.
#[derive(Clone, Debug)]
pub struct ScatterNd(pub Update);

op! {
    ScatterNd(update) "scatter_nd": [Any, Int, Same] -> 1, AsGeneral looped, work: Heavy;
    |op, args| {
        require(args[0].dtype != DType::Bool || op.0 == Update::Assign, WRONG_TYPE)?;
        require(GatherNd.infer(args)?.shape == args[2].shape, WRONG_SHAPE)
    }
}

/// How a value is combined with the element that it lands on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Assign,
    Add,
    Mul,
    Min,
    Max,
}

impl General for ScatterNd {
    fn needs(&self, arg: usize) -> Needs {
        match self.0 {
            Update::Add if arg == 0 => Needs::NOTHING,
            Update::Add | Update::Assign => INDICES,
            Update::Mul => INDICES | Needs::input(2 - arg),
            Update::Min | Update::Max => Needs::inputs(3),
        }
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give_each(
            grad,
            |arg| self.needs(arg),
            |arg, at, grad| {
                if self.0 == Update::Add && arg == 0 {
                    return grad;
                }
                let indices = at.arg(1);
                let read = |x: Val<M>| GatherNd.of([x, indices.clone()]);
                // The derivative at the indexed places. Elsewhere `x` passes through.
                let slope = match self.0 {
                    Update::Add | Update::Assign if arg == 2 => return read(grad),
                    Update::Add | Update::Assign => {
                        let zeros = grad.zeros(at.shape(2));
                        return self.of([grad, indices, zeros]);
                    }
                    Update::Mul if arg == 0 => at.arg(2),
                    Update::Mul => read(at.arg(0)),
                    Update::Min | Update::Max => {
                        let (old, new) = (read(at.arg(0)), at.arg(2));
                        let lead = if (arg == 0) == (self.0 == Update::Max) { old - new } else { new - old };
                        // One for the winner, and a half for each side of a tie.
                        lead.full(at.shape(2), 0.5).fill(lead.clone().above(0.0), 1.0).zero_where(lead.below(0.0))
                    }
                };
                if arg == 0 { ScatterNd(Update::Mul).of([grad, indices, slope]) } else { read(grad) * slope }
            },
        );
    }
}
