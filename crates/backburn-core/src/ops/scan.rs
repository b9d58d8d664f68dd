//! Running sums, products and extremes along an axis.

use crate::meta::{Inferred, Meta};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{General, Linear};
use crate::ops::rule::{Gradient, Needs, Saved, absorbing_product};

/// The running sum.
#[derive(Clone, Debug)]
pub struct CumSum(pub usize);

op!(CumSum(dim) "cumsum": [Number] -> 1, AsLinear along dim, precision: Full);

impl Linear for CumSum {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].clone())
    }

    fn transpose<M: Machine>(&self, _: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        self.of([grad.flip(self.0)]).flip(self.0).into()
    }
}

/// The running product.
#[derive(Clone, Debug)]
pub struct CumProd(pub usize);

op!(CumProd(dim) "cumprod": [Number] -> 1, AsGeneral along dim, precision: Full, on_empty: Zeros);

impl General for CumProd {
    const MAKES_INFINITIES: bool = true;

    fn needs(&self, _: usize) -> Needs {
        Needs::INPUT | Needs::OUTPUT
    }

    /// The gradient at `i` is `y[i-1] * tail[i]`, where `tail[i] = grad[i] + x[i+1] * tail[i+1]`. The recurrence is
    /// solved by doubling its reach. Nothing is divided, so zeros are exact to any order, also before a tail
    /// whose product overflows.
    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        let (dim, len) = (self.0, at.shape(0)[self.0] as isize);
        let (mut tail, mut link, mut reach) = (grad.widened(), at.input().widened().shift(dim, -1, 0.0), 1);
        while reach < len {
            tail = tail.clone() + absorbing_product(link.clone(), tail.shift(dim, -reach, 0.0));
            link = absorbing_product(link.clone(), link.shift(dim, -reach, 0.0));
            reach *= 2;
        }
        at.give(0, |at| absorbing_product(tail, at.output().widened().shift(dim, 1, 1.0)).cast(at.meta(0).dtype));
    }
}

/// The running maximum.
#[derive(Clone, Debug)]
pub struct CumMax(pub usize);

op!(CumMax(dim) "cummax": [Number] -> 1, AsGeneral along dim, on_empty: Zeros);

impl General for CumMax {
    fn needs(&self, _: usize) -> Needs {
        Needs::INPUT | Needs::OUTPUT
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(0, |at| to_record_holders(at, grad, self.0));
    }
}

/// The running minimum.
#[derive(Clone, Debug)]
pub struct CumMin(pub usize);

op!(CumMin(dim) "cummin": [Number] -> 1, AsGeneral along dim, on_empty: Zeros);

impl General for CumMin {
    fn needs(&self, _: usize) -> Needs {
        Needs::INPUT | Needs::OUTPUT
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(0, |at| to_record_holders(at, grad, self.0));
    }
}

/// Sends each gradient to the latest entry that equals the running extreme.
fn to_record_holders<M: Machine>(at: &mut Saved<M>, grad: Val<M>, dim: usize) -> Gradient<M> {
    let shape = at.shape(0);
    let positions = grad.arange(shape[dim]).reshape(shape.only(dim)).expand(shape);
    let records = positions.zero_where(at.input().differs_from(at.output()));
    Gradient::elements(dim, CumMax(dim).of([records]), grad)
}
