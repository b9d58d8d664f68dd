//! Ops that depend on the order of the elements: extremes, sorting and top-k.

use crate::meta::{Inferred, Meta, require};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{General, Selection};
use crate::ops::rule::{Gradient, Needs, Saved};

/// The largest element.
#[derive(Clone, Debug)]
pub struct Max;

op!(Max "max": [Float] -> 1, AsGeneral looped; |_, _| Ok(()));

impl General for Max {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped([1]))
    }

    fn needs(&self, _: usize) -> Needs {
        Needs::INPUT | Needs::OUTPUT
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(0, |at| split_among_ties(at.input(), at.output(), grad));
    }
}

/// The smallest element.
#[derive(Clone, Debug)]
pub struct Min;

op!(Min "min": [Float] -> 1, AsGeneral looped; |_, _| Ok(()));

impl General for Min {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Max.infer(args)
    }

    fn needs(&self, arg: usize) -> Needs {
        Max.needs(arg)
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        Max.pull_back(at, grad);
    }
}

/// The largest absolute value.
#[derive(Clone, Debug)]
pub struct MaxAbs;

op!(MaxAbs "max_abs": [Float] -> 1, AsGeneral looped; |_, _| Ok(()));

impl General for MaxAbs {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Max.infer(args)
    }

    fn needs(&self, arg: usize) -> Needs {
        Max.needs(arg)
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        let x = at.input();
        at.give(0, |at| split_among_ties(x.clone().abs(), at.output(), grad) * x.sign());
    }
}

/// Shares `grad` evenly among the elements that equal `extreme`.
fn split_among_ties<M: Machine>(x: Val<M>, extreme: Val<M>, grad: Val<M>) -> Val<M> {
    let Meta { shape, dtype } = x.meta();
    let grad = grad.widened();
    let others = x.differs_from(extreme.expand(&shape));
    let ties = grad.full(&shape, 1.0).zero_where(others);
    let share = grad / ties.clone().sum_to(&[1].into());
    (ties * share.expand(shape)).cast(dtype)
}

/// The largest absolute value along an axis.
#[derive(Clone, Debug)]
pub struct MaxAbsDim(pub usize);

op!(MaxAbsDim(dim) "max_abs_dim": [Float] -> 1, AsGeneral along dim, on_empty: Zeros);

impl General for MaxAbsDim {
    fn infer(&self, args: &[Meta]) -> Inferred {
        args[0].resized(self.0, 1)
    }

    fn needs(&self, _: usize) -> Needs {
        Needs::INPUT
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        let (x, dim) = (at.input(), self.0);
        let [_, indices] = MaxDim(dim).all_of([x.clone().abs()]);
        let sign = x.gather(dim, indices.clone()).sign();
        at.give(0, |_| Gradient::elements(dim, indices, grad * sign));
    }
}

/// The maximum along an axis, and its position.
#[derive(Clone, Debug)]
pub struct MaxDim(pub usize);

op!(MaxDim(dim) "max_dim": [Number] -> 2, AsSelection along dim);

impl Selection for MaxDim {
    fn dim(&self) -> usize {
        self.0
    }

    fn picks(&self, _: usize) -> usize {
        1
    }
}

/// The minimum along an axis, and its position.
#[derive(Clone, Debug)]
pub struct MinDim(pub usize);

op!(MinDim(dim) "min_dim": [Number] -> 2, AsSelection along dim);

impl Selection for MinDim {
    fn dim(&self) -> usize {
        self.0
    }

    fn picks(&self, _: usize) -> usize {
        1
    }
}

/// The entries along an axis in order, and where each came from.
#[derive(Clone, Debug)]
pub struct Sort {
    pub dim: usize,
    pub descending: bool,
}

op!(Sort { dim, descending } "sort": [Number] -> 2, AsSelection along dim, work: Heavy);

impl Selection for Sort {
    fn dim(&self) -> usize {
        self.dim
    }

    fn picks(&self, len: usize) -> usize {
        len
    }
}

/// The `k` largest entries along an axis, largest first, and where each came from.
#[derive(Clone, Debug)]
pub struct TopK {
    pub dim: usize,
    pub k: usize,
}

op! {
    TopK { dim, k } "topk": [Float] -> 2, AsSelection along dim, work: Heavy, lengths: Count;
    |op, args| require(op.k <= args[0].shape[op.dim], "the axis must have as many entries as are picked")
}

impl Selection for TopK {
    fn dim(&self) -> usize {
        self.dim
    }

    fn picks(&self, _: usize) -> usize {
        self.k
    }
}
