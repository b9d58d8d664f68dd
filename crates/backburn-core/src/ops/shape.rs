//! Ops that rearrange or repeat all the elements.

use super::batch::stacked;
use super::structure::WRONG_SHAPE;
use super::{Batch, Lane, Stacks, Structure};
use crate::meta::{Inferred, Meta, Shape, product, require, within_limits};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::Linear;
use crate::ops::rule::{Gradient, Saved};

/// The same elements in another shape.
#[derive(Clone, Debug)]
pub struct Reshape(pub Shape);

op!(Reshape(shape) "reshape": [Any] -> 1, AsLinear, aliasing: IfDense, lengths: Shape);

impl Linear for Reshape {
    fn infer(&self, args: &[Meta]) -> Inferred {
        require(args[0].shape.count() == self.0.count(), "the number of elements must stay the same")?;
        Ok(args[0].reshaped(&self.0))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        grad.reshape(at.shape(0)).into()
    }
}

impl Structure for Reshape {
    fn check(&self, _: &[Meta]) -> Inferred<()> {
        within_limits(&self.0)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        stacked(args[0].value().reshape(batch.shape(&self.0)))
    }
}

/// Broadcasts to a shape.
#[derive(Clone, Debug)]
pub struct Expand(pub Shape);

op!(Expand(shape) "expand": [Any] -> 1, AsLinear, aliasing: Strided, lengths: Shape);

impl Linear for Expand {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(args[0].shape.broadcast(&self.0)?))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        grad.sum_to(at.shape(0)).into()
    }
}

impl Structure for Expand {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        require(args[0].shape.padded_to(self.0.len()).broadcasts_to(&self.0), WRONG_SHAPE)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        let padded = args[0].reshaped(&args[0].shape().padded_to(self.0.len()));
        stacked(padded.value().expand(batch.shape(&self.0)))
    }
}

/// [`Expand`] within a rule, to the same rank. The result never has to be a tensor of the backend, so a machine may
/// put off the broadcast, and compute with the smaller value.
#[derive(Clone, Debug)]
pub struct Spread(pub Shape);

op!(Spread(shape) "spread": [Float] -> 1, AsLinear, aliasing: Strided, lengths: Shape);

impl Linear for Spread {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(&self.0))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        grad.sum_to(at.shape(0)).into()
    }
}

impl Structure for Spread {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        require(args[0].shape.broadcasts_to(&self.0), WRONG_SHAPE)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        stacked(args[0].value().spread(&batch.shape(&self.0)))
    }
}

/// Swaps two axes.
#[derive(Clone, Debug)]
pub struct SwapDims(pub usize, pub usize);

op!(SwapDims(dim, other) "swap_dims": [Any] -> 1, AsLinear, aliasing: Permuted);

impl Linear for SwapDims {
    fn infer(&self, args: &[Meta]) -> Inferred {
        let shape = &args[0].shape;
        args[0].resized(self.0, shape.axis(self.1)?)?.resized(self.1, shape[self.0])
    }

    fn transpose<M: Machine>(&self, _: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        self.of([grad]).into()
    }
}

impl SwapDims {
    /// The same as a permutation of `rank` axes.
    pub fn axes(&self, rank: usize) -> Shape {
        Shape::from_fn(rank, |dim| dim).with(self.0, self.1).with(self.1, self.0)
    }
}

impl Structure for SwapDims {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        [self.0, self.1].into_iter().try_for_each(|dim| args[0].shape.axis(dim).map(drop))
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        let (&Self(a, b), sample) = (self, args[0].shape());
        if sample[a.min(b)..=a.max(b)].iter().filter(|&&len| len > 1).count() < 2 {
            return stacked(args[0].reshaped(&sample.with(a, sample[b]).with(b, sample[a])).value());
        }
        batch.on_stacks(&Self(a + 1, b + 1), args)
    }
}

/// Axis `i` of the result is the axis of the operand that entry `i` names.
#[derive(Clone, Debug)]
pub struct Permute(pub Shape);

op!(Permute(axes) "permute": [Any] -> 1, AsLinear, aliasing: Permuted);

impl Linear for Permute {
    fn infer(&self, args: &[Meta]) -> Inferred {
        let shape = self.0.iter().map(|&dim| args[0].shape.axis(dim)).collect::<Inferred<Shape>>()?;
        Ok(args[0].reshaped(shape))
    }

    fn transpose<M: Machine>(&self, _: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        let mut inverse = self.0.clone();
        for (to, &from) in self.0.iter().enumerate() {
            inverse[from] = to;
        }
        Permute(inverse).of([grad]).into()
    }
}

impl Structure for Permute {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        let rank = args[0].shape.len();
        require(self.0.len() == rank && (0..rank).all(|dim| self.0.contains(&dim)), "each axis must be named once")
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        batch.on_stacks(&Self([0].into_iter().chain(self.0.iter().map(|dim| dim + 1)).collect()), args)
    }
}

/// Reverses the given axes.
#[derive(Clone, Debug)]
pub struct Flip(pub Shape);

op!(Flip(axes) "flip": [Any] -> 1, AsLinear, aliasing: Strided);

impl Linear for Flip {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].clone())
    }

    fn transpose<M: Machine>(&self, _: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        self.of([grad]).into()
    }
}

impl Structure for Flip {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        self.0.iter().try_for_each(|&dim| args[0].shape.axis(dim).map(drop))
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        batch.on_stacks(&Self(self.0.iter().map(|dim| dim + 1).collect()), args)
    }
}

/// Whole copies, end to end along an axis.
#[derive(Clone, Debug)]
pub struct RepeatDim {
    pub dim: usize,
    pub times: usize,
}

op! {
    RepeatDim { dim, times } "repeat_dim": [Any] -> 1, AsLinear along dim, work: Copy, lengths: Shape;
    |op, args| product([args[0].shape[op.dim], op.times]).map(drop)
}

impl Linear for RepeatDim {
    fn infer(&self, args: &[Meta]) -> Inferred {
        args[0].resized(self.dim, args[0].shape.axis(self.dim)? * self.times)
    }

    /// The copy index lies outside `dim`. Folding to three axes keeps within every backend's rank limit.
    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        let (before, rest) = at.shape(0).split_counts(self.dim);
        grad.reshape([before, self.times, rest]).sum_dim(1).reshape(at.shape(0)).into()
    }
}
