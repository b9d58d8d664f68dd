//! Padding, by itself and for a convolution.

use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::meta::Shape;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::*;

/// What lies beyond the ends of an axis.
#[derive(Clone, Copy)]
pub enum Border {
    /// This number.
    Constant(f64),
    /// The mirror image, without the entry at the end.
    Reflect,
    /// The entry at the end.
    Edge,
}

/// `x` with so many entries before and after it along each axis.
pub fn pad<M: Machine>(x: Val<M>, padding: &[(usize, usize)], border: Border) -> Val<M> {
    let shape = x.shape();
    let padded = Shape::from_fn(shape.len(), |dim| padding[dim].0 + shape[dim] + padding[dim].1);
    if let Border::Constant(value) = border {
        let middle = shape.iter().zip(padding).map(|(&len, &(start, _))| Span { start, len, step: 1 });
        return SliceAssign(middle.collect()).of([x.full(padded, value), x]);
    }
    (0..shape.len()).filter(|&dim| padded[dim] != shape[dim]).fold(x, |x, dim| {
        let (before, last) = (padding[dim].0, shape[dim] - 1);
        let sources = x.indices((0..padded[dim]).map(|place| match border {
            Border::Reflect => last - last.abs_diff(place.abs_diff(before)),
            _ => place.saturating_sub(before).min(last),
        }));
        Select { dim }.of([x, sources])
    })
}

/// A convolution that may pad the two ends of an axis differently. [`Conv`] pads both alike, so the input gets the
/// rest.
pub struct UnevenConv<const N: usize> {
    even: Conv,
    /// The zeros before and after each spatial axis that `even` does not add.
    rest: [(usize, usize); N],
}

impl<const N: usize> UnevenConv<N> {
    /// `padding` has the zeros before and after each spatial axis.
    pub fn new(stride: [usize; N], padding: [(usize, usize); N], dilation: [usize; N], groups: usize) -> Self {
        let even = padding.map(|(before, after)| before.min(after));
        let sliding = Sliding { stride: stride.into(), padding: even.into(), dilation: dilation.into() };
        Self {
            even: Conv(Arc::new(ConvGeometry { sliding, groups, padding_out: None })),
            rest: padding.map(|(before, after)| (before.saturating_sub(after), after.saturating_sub(before))),
        }
    }

    /// Of the operands of a [`Conv`].
    pub fn of<M: Machine>(&self, mut args: Vec<Val<M>>) -> Val<M> {
        let x = args.remove(0);
        args.insert(0, self.padded(x));
        self.even.of(args)
    }

    /// The gradient of an input of this shape.
    pub fn input_grad<M: Machine>(&self, input: &Shape, weight: Val<M>, grad: Val<M>) -> Val<M> {
        let axes = || (2..).zip(self.rest);
        let padded = axes().fold(input.clone(), |shape, (dim, rest)| shape.with(dim, rest.0 + input[dim] + rest.1));
        axes()
            .fold(self.even.input_grad(&padded, weight, grad), |grad, (dim, rest)| grad.narrow(dim, rest.0, input[dim]))
    }

    /// The gradient of a weight of this shape.
    pub fn weight_grad<M: Machine>(&self, x: Val<M>, weight: &Shape, grad: Val<M>) -> Val<M> {
        self.even.weight_grad(self.padded(x), weight, grad)
    }

    fn padded<M: Machine>(&self, x: Val<M>) -> Val<M> {
        if self.rest == [(0, 0); N] {
            return x;
        }
        pad(x, &[&[(0, 0); 2][..], &self.rest].concat(), Border::Constant(0.0))
    }
}
