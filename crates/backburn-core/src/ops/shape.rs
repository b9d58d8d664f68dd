//! Ops that rearrange or repeat all the elements.

use crate::meta::{Inferred, Meta, Shape, require};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::Linear;
use crate::ops::rule::{Gradient, Saved};

/// The same elements in another shape.
#[derive(Clone, Debug)]
pub struct Reshape(pub Shape);

impl Linear for Reshape {
    fn infer(&self, args: &[Meta]) -> Inferred {
        require(args[0].shape.count() == self.0.count(), "the number of elements must stay the same")?;
        Ok(args[0].reshaped(&self.0))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        grad.reshape(at.shape(0)).into()
    }
}

/// Broadcasts to a shape.
#[derive(Clone, Debug)]
pub struct Expand(pub Shape);

impl Linear for Expand {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(args[0].shape.broadcast(&self.0)?))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        grad.sum_to(at.shape(0)).into()
    }
}

/// [`Expand`] within a rule, to the same rank. The result never has to be a tensor of the backend, so a machine may
/// put off the broadcast, and compute with the smaller value.
#[derive(Clone, Debug)]
pub struct Spread(pub Shape);

impl Linear for Spread {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(&self.0))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        grad.sum_to(at.shape(0)).into()
    }
}

/// Swaps two axes.
#[derive(Clone, Debug)]
pub struct SwapDims(pub usize, pub usize);

impl Linear for SwapDims {
    fn infer(&self, args: &[Meta]) -> Inferred {
        let shape = &args[0].shape;
        args[0].resized(self.0, shape.axis(self.1)?)?.resized(self.1, shape[self.0])
    }

    fn transpose<M: Machine>(&self, _: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        self.of([grad]).into()
    }
}

/// Axis `i` of the result is the axis of the operand that entry `i` names.
#[derive(Clone, Debug)]
pub struct Permute(pub Shape);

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

/// Reverses the given axes.
#[derive(Clone, Debug)]
pub struct Flip(pub Shape);

impl Linear for Flip {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].clone())
    }

    fn transpose<M: Machine>(&self, _: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        self.of([grad]).into()
    }
}

/// Whole copies, end to end along an axis.
#[derive(Clone, Debug)]
pub struct RepeatDim {
    pub dim: usize,
    pub times: usize,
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
