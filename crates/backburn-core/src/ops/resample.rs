//! Ops that resize the spatial axes of `[batch, channels, ..]` to given lengths.

use alloc::sync::Arc;

use super::structure::{WRONG_RANK, gives};
use super::{Batch, Lane, Stacks, Structure};
use crate::meta::{Inferred, Meta, Shape, require};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::Linear;
use crate::ops::rule::{Gradient, Saved};

fn resized(x: &Meta, size: &[usize]) -> Inferred {
    require(x.shape.len() == size.len() + 2, "the operand has the wrong rank")?;
    Ok(x.reshaped(Shape::join(&x.shape[..2], size)))
}

/// The means of as many evenly spread windows as the given lengths say.
#[derive(Clone, Debug)]
pub struct AdaptiveAvgPool(pub Shape);

op! {
    AdaptiveAvgPool(size) "adaptive_avg_pool": [Float] -> 1, AsLinear folded, precision: Full;
    |op, _| require((1..=2).contains(&op.0.len()), WRONG_RANK)
}

impl Linear for AdaptiveAvgPool {
    fn infer(&self, args: &[Meta]) -> Inferred {
        resized(&args[0], &self.0)
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        AdaptiveAvgPoolGrad { input: at.shape(0).clone() }.of([grad]).into()
    }
}

/// The gradient of an adaptive pool's input.
#[derive(Clone, Debug)]
pub struct AdaptiveAvgPoolGrad {
    pub input: Shape,
}

op!(AdaptiveAvgPoolGrad { input } "adaptive_avg_pool_backward": [Float] -> 1, AsLinear);

impl Linear for AdaptiveAvgPoolGrad {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(&self.input))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, x: Val<M>) -> Gradient<M> {
        AdaptiveAvgPool(at.shape(0)[2..].into()).of([x]).into()
    }
}

impl Structure for AdaptiveAvgPoolGrad {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        let pool = AdaptiveAvgPool(args[0].shape.get(2..).unwrap_or_default().into());
        gives(&pool, &[args[0].reshaped(&self.input)], &args[0])
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        batch.folding(&Self { input: batch.folded_shape(&self.input) }, args, 1)
    }
}

/// How values between pixels are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    Nearest,
    Bilinear,
    Bicubic,
    Lanczos3,
}

/// An image at another size.
#[derive(Clone, Debug)]
pub struct Interpolate {
    pub size: [usize; 2],
    pub filter: Filter,
    pub align_corners: bool,
}

op! {
    Interpolate { size, filter, align_corners } "interpolate": [Float] -> 1, AsLinear folded, precision: Full;
    |_, args| require(args[0].shape.len() == 4, WRONG_RANK)
}

impl Linear for Interpolate {
    fn infer(&self, args: &[Meta]) -> Inferred {
        resized(&args[0], &self.size)
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        InterpolateGrad { resize: self.clone(), input: Arc::new(at.shape(0).clone()) }.of([grad]).into()
    }
}

/// The gradient of a resized image's source.
#[derive(Clone, Debug)]
pub struct InterpolateGrad {
    pub resize: Interpolate,
    pub input: Arc<Shape>,
}

op!(InterpolateGrad { resize, input } "interpolate_backward": [Float] -> 1, AsLinear);

impl Linear for InterpolateGrad {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(&*self.input))
    }

    fn transpose<M: Machine>(&self, _: &mut Saved<M>, x: Val<M>) -> Gradient<M> {
        self.resize.of([x]).into()
    }
}

impl Structure for InterpolateGrad {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        gives(&self.resize, &[args[0].reshaped(&*self.input)], &args[0])
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        batch.folding(&Self { input: Arc::new(batch.folded_shape(&self.input)), ..self.clone() }, args, args.len())
    }
}
