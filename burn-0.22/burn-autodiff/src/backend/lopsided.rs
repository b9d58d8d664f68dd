//! Convolutions that may pad the two ends of an axis differently. The core's pad both alike, so the input gets the rest.

use alloc::vec::Vec;

use backburn_core::meta::Shape;
use backburn_core::ops::Conv;
use backburn_core::ops::machine::{Machine, Signature, Val};
use burn_backend::ops::{ConvOptions, PadMode};

use super::{formulas, geometry};

/// It has those methods of [`Conv`] that the tables call.
pub struct Lopsided<const N: usize> {
    even: Conv,
    /// The zeros before and after each spatial axis that `even` does not add.
    rest: [(usize, usize); N],
}

pub fn conv<const N: usize>(ConvOptions { stride, padding, dilation, groups }: ConvOptions<N>) -> Lopsided<N> {
    Lopsided {
        even: geometry::symmetric(stride, padding.map(|(before, after)| before.min(after)), dilation, groups),
        rest: padding.map(|(before, after)| (before.saturating_sub(after), after.saturating_sub(before))),
    }
}

impl<const N: usize> Lopsided<N> {
    pub fn of<M: Machine>(&self, mut args: Vec<Val<M>>) -> Val<M> {
        let x = args.remove(0);
        args.insert(0, self.padded(x));
        self.even.of(args)
    }

    pub fn input_grad<M: Machine>(&self, input: &Shape, weight: Val<M>, grad: Val<M>) -> Val<M> {
        let axes = || (2..).zip(self.rest);
        let padded = axes().fold(input.clone(), |shape, (dim, rest)| shape.with(dim, rest.0 + input[dim] + rest.1));
        axes()
            .fold(self.even.input_grad(&padded, weight, grad), |grad, (dim, rest)| grad.narrow(dim, rest.0, input[dim]))
    }

    pub fn weight_grad<M: Machine>(&self, x: Val<M>, weight: &Shape, grad: Val<M>) -> Val<M> {
        self.even.weight_grad(self.padded(x), weight, grad)
    }

    fn padded<M: Machine>(&self, x: Val<M>) -> Val<M> {
        if self.rest == [(0, 0); N] {
            return x;
        }
        formulas::pad(x, &[&[(0, 0); 2][..], &self.rest].concat(), PadMode::Constant(0.0))
    }
}
