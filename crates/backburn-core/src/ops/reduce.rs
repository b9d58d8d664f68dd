//! Sums, means and products. Reducing everything gives the shape `[1]`; a reduced axis stays, with length one.

use crate::meta::{Inferred, Meta};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{General, Linear};
use crate::ops::rule::{Gradient, Needs, Saved, absorbing_product, keep_zeros};
use crate::ops::{CumProd, CumSum};

/// The sum of all elements.
#[derive(Clone, Debug)]
pub struct Sum;

impl Linear for Sum {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped([1]))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        grad.spread(at.shape(0)).into()
    }
}

/// The sum along an axis.
#[derive(Clone, Debug)]
pub struct SumDim(pub usize);

impl Linear for SumDim {
    fn infer(&self, args: &[Meta]) -> Inferred {
        args[0].resized(self.0, 1)
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        grad.spread(at.shape(0)).into()
    }
}

/// The mean of all elements.
#[derive(Clone, Debug)]
pub struct Mean;

impl Linear for Mean {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped([1]))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        share_out(grad, at.meta(0), at.shape(0).count()).into()
    }
}

/// The mean along an axis.
#[derive(Clone, Debug)]
pub struct MeanDim(pub usize);

impl Linear for MeanDim {
    fn infer(&self, args: &[Meta]) -> Inferred {
        args[0].resized(self.0, 1)
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        share_out(grad, at.meta(0), at.shape(0)[self.0]).into()
    }
}

/// The division is widened, because half precision cannot hold a large count.
fn share_out<M: Machine>(grad: Val<M>, input: &Meta, count: usize) -> Val<M> {
    (grad.widened() / count as f64).cast(input.dtype).spread(&input.shape)
}

/// The product of all elements.
#[derive(Clone, Debug)]
pub struct Prod;

impl General for Prod {
    const MAKES_INFINITIES: bool = true;

    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped([1]))
    }

    fn needs(&self, _: usize) -> Needs {
        Needs::INPUT
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        let shape = at.shape(0);
        at.give(0, |at| {
            absorbing_product(product_of_others(at.input().reshape([shape.count()]), 0), grad).reshape(shape)
        });
    }
}

/// The product along an axis.
#[derive(Clone, Debug)]
pub struct ProdDim(pub usize);

impl General for ProdDim {
    const MAKES_INFINITIES: bool = true;

    fn infer(&self, args: &[Meta]) -> Inferred {
        args[0].resized(self.0, 1)
    }

    fn needs(&self, _: usize) -> Needs {
        Needs::INPUT
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(0, |at| absorbing_product(product_of_others(at.input(), self.0), grad));
    }
}

/// The entries before each one times those after it. Nothing is divided, so zeros are exact to any order.
fn product_of_others<M: Machine>(x: Val<M>, dim: usize) -> Val<M> {
    let before = |x: Val<M>| {
        let x = x.shift(dim, 1, 1.0);
        // A running product may overflow before it meets a zero.
        let zeros_so_far = CumSum(dim).of([x.zeros_like().widened().fill(x.clone().equals(0.0), 1.0)]);
        keep_zeros(CumProd(dim).of([x]), Some(zeros_so_far.above(0.0)))
    };
    absorbing_product(before(x.clone()), before(x.flip(dim)).flip(dim))
}
