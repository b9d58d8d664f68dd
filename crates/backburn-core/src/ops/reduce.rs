//! Sums, means and products. Reducing everything gives the shape `[1]`; a reduced axis stays, with length one.

use super::batch::stacked;
use super::{Batch, Lane, Stacks, Structure};
use crate::meta::{Inferred, Meta};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{General, Linear};
use crate::ops::rule::{Gradient, Needs, Saved, absorbing_product, keep_zeros};
use crate::ops::{CumProd, CumSum};

/// The sum of all elements.
#[derive(Clone, Debug)]
pub struct Sum;

op!(Sum "sum": [Number] -> 1, AsLinear, precision: Full);

impl Linear for Sum {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped([1]))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        grad.spread(at.shape(0)).into()
    }
}

impl Structure for Sum {
    fn check(&self, _: &[Meta]) -> Inferred<()> {
        Ok(())
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        batch.on_stacks(&SumDim(1), &[args[0].reshaped(&[args[0].shape().count()])])
    }
}

/// The sum along an axis.
#[derive(Clone, Debug)]
pub struct SumDim(pub usize);

op!(SumDim(dim) "sum_dim": [Number] -> 1, AsLinear, precision: Full);

impl Linear for SumDim {
    fn infer(&self, args: &[Meta]) -> Inferred {
        args[0].resized(self.0, 1)
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        grad.spread(at.shape(0)).into()
    }
}

impl Structure for SumDim {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        args[0].shape.axis(self.0).map(drop)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        if_single(&args[0], self.0).or_else(|| batch.on_stacks(&Self(self.0 + 1), args))
    }
}

/// A sample is often a batch of one, along which a sum or a mean changes nothing.
fn if_single<M: Machine>(x: &Lane<M>, dim: usize) -> Stacks<M> {
    if x.shape()[dim] == 1 { stacked(x.value()) } else { None }
}

/// The mean of all elements.
#[derive(Clone, Debug)]
pub struct Mean;

op!(Mean "mean": [Number] -> 1, AsLinear, precision: Full, on_empty: Kernel);

impl Linear for Mean {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped([1]))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        share_out(grad, at.meta(0), at.shape(0).count()).into()
    }
}

impl Structure for Mean {
    fn check(&self, _: &[Meta]) -> Inferred<()> {
        Ok(())
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        batch.on_stacks(&MeanDim(1), &[args[0].reshaped(&[args[0].shape().count()])])
    }
}

/// The mean along an axis.
#[derive(Clone, Debug)]
pub struct MeanDim(pub usize);

op!(MeanDim(dim) "mean_dim": [Number] -> 1, AsLinear, precision: Full, on_empty: Kernel);

impl Linear for MeanDim {
    fn infer(&self, args: &[Meta]) -> Inferred {
        args[0].resized(self.0, 1)
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        share_out(grad, at.meta(0), at.shape(0)[self.0]).into()
    }
}

impl Structure for MeanDim {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        args[0].shape.axis(self.0).map(drop)
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        if_single(&args[0], self.0).or_else(|| batch.on_stacks(&Self(self.0 + 1), args))
    }
}

/// The division is widened, because half precision cannot hold a large count.
fn share_out<M: Machine>(grad: Val<M>, input: &Meta, count: usize) -> Val<M> {
    (grad.widened() / count as f64).cast(input.dtype).spread(&input.shape)
}

/// The product of all elements.
#[derive(Clone, Debug)]
pub struct Prod;

op!(Prod "prod": [Number] -> 1, AsGeneral, precision: Full);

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

impl Structure for Prod {
    fn check(&self, _: &[Meta]) -> Inferred<()> {
        Ok(())
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        batch.on_stacks(&ProdDim(1), &[args[0].reshaped(&[args[0].shape().count()])])
    }
}

/// The product along an axis.
#[derive(Clone, Debug)]
pub struct ProdDim(pub usize);

op!(ProdDim(dim) "prod_dim": [Number] -> 1, AsGeneral along dim, precision: Full);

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
