//! Convolutions, plain and transposed, in one to three dimensions.
//!
//! `sum(conv(x, weight) * grad)` is linear in each of its three tensors. The three ops here are its three partial
//! derivatives, so the gradients of each are the other two.

use alloc::sync::Arc;

use crate::meta::{Inferred, Meta, Shape, ShapeError, require};
use crate::ops::Sliding;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::Gradient;
use crate::ops::rule::families::Bilinear;

/// Everything about a convolution but its tensors.
#[derive(Clone, Debug)]
pub struct ConvGeometry {
    pub sliding: Sliding,
    pub groups: usize,
    /// Set for a transposed convolution: the entries added at the end of each spatial axis.
    pub padding_out: Option<Shape>,
}

/// Of `(x, weight, bias?)`: the convolution.
#[derive(Clone, Debug)]
pub struct Conv(pub Arc<ConvGeometry>);

impl Conv {
    /// The gradient of an input of shape `input`.
    pub fn input_grad<M: Machine>(&self, input: &Shape, weight: Val<M>, grad: Val<M>) -> Val<M> {
        ConvInputGrad { conv: self.clone(), input: Arc::new(input.clone()) }.of([grad, weight])
    }

    /// The gradient of a weight of shape `weight`.
    pub fn weight_grad<M: Machine>(&self, x: Val<M>, weight: &Shape, grad: Val<M>) -> Val<M> {
        ConvWeightGrad { conv: self.clone(), weight: Arc::new(weight.clone()) }.of([x, grad])
    }

    /// Each element of the result, or of a transposed convolution's input, meets one filter.
    fn products_of(&self, input: &Shape, weight: &Shape, output: &Shape) -> u64 {
        let filtered = if self.0.padding_out.is_some() { input } else { output };
        filtered.count() as u64 * weight.split_counts(1).1 as u64
    }

    fn unbiased<M: Machine>(&self, x: Val<M>, weight: Val<M>) -> Val<M> {
        self.of([x, weight].into())
    }
}

impl Bilinear for Conv {
    fn bias_dim(&self, _: usize) -> usize {
        1
    }

    fn infer(&self, args: &[Meta]) -> Inferred {
        let ConvGeometry { sliding, groups, padding_out } = &*self.0;
        let (x, weight) = (&args[0].shape, &args[1].shape);
        require([x.len(), weight.len()] == [sliding.rank() + 2; 2], "an operand has the wrong rank")?;
        let Some(padding_out) = padding_out else {
            return Ok(args[0].reshaped(sliding.places(x, &weight[2..])?.with(1, weight[0])));
        };
        let mut output = x.with(1, weight[1] * groups);
        for (axis, len) in output[2..].iter_mut().enumerate() {
            let covered = len.saturating_sub(1) * sliding.stride[axis] + sliding.reach(axis, weight[axis + 2]) + 1;
            let cropped = (covered + padding_out[axis]).checked_sub(2 * sliding.padding[axis]);
            *len = cropped.ok_or(ShapeError("the padding must leave something of the result"))?;
        }
        Ok(args[0].reshaped(output))
    }

    fn products(&self, args: &[Meta], output: &Meta) -> u64 {
        self.products_of(&args[0].shape, &args[1].shape, &output.shape)
    }

    /// Every backend rearranges an image or its gradient on the way.
    fn scratch(&self, args: &[Meta]) -> usize {
        args[0].bytes()
    }

    fn transpose_left<M: Machine>(&self, x: &Meta, weight: Val<M>, grad: Val<M>) -> Val<M> {
        self.input_grad(&x.shape, weight, grad)
    }

    fn transpose_right<M: Machine>(&self, x: Val<M>, weight: &Meta, grad: Val<M>) -> Gradient<M> {
        self.weight_grad(x, &weight.shape, grad).into()
    }
}

/// Of `(grad, weight)`: the gradient of a convolution's input.
#[derive(Clone, Debug)]
pub struct ConvInputGrad {
    pub conv: Conv,
    pub input: Arc<Shape>,
}

impl Bilinear for ConvInputGrad {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(&*self.input))
    }

    fn products(&self, args: &[Meta], output: &Meta) -> u64 {
        self.conv.products_of(&output.shape, &args[1].shape, &args[0].shape)
    }

    fn transpose_left<M: Machine>(&self, _: &Meta, weight: Val<M>, x: Val<M>) -> Val<M> {
        self.conv.unbiased(x, weight)
    }

    fn transpose_right<M: Machine>(&self, grad: Val<M>, weight: &Meta, x: Val<M>) -> Gradient<M> {
        self.conv.weight_grad(x, &weight.shape, grad).into()
    }
}

/// Of `(x, grad)`: the gradient of a convolution's weight.
#[derive(Clone, Debug)]
pub struct ConvWeightGrad {
    pub conv: Conv,
    pub weight: Arc<Shape>,
}

impl Bilinear for ConvWeightGrad {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(&*self.weight))
    }

    fn products(&self, args: &[Meta], output: &Meta) -> u64 {
        self.conv.products_of(&args[0].shape, &output.shape, &args[1].shape)
    }

    fn transpose_left<M: Machine>(&self, x: &Meta, grad: Val<M>, weight: Val<M>) -> Val<M> {
        self.conv.input_grad(&x.shape, weight, grad)
    }

    fn transpose_right<M: Machine>(&self, x: Val<M>, _: &Meta, weight: Val<M>) -> Gradient<M> {
        self.conv.unbiased(x, weight).into()
    }
}
