//! Pooling over windows, in one or two dimensions.

use alloc::sync::Arc;

use smallvec::smallvec;

use super::structure::{WRONG_RANK, gives};
use super::{Batch, Lane, Stacks, Structure};
use crate::meta::{DType, Inferred, Meta, Metas, Shape, require};
use crate::ops::Sliding;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{Linear, one, only};
use crate::ops::rule::{Gradient, Needs, Rule, Saved, Slots};

/// The windows of a pool.
#[derive(Clone, Debug)]
pub struct PoolGeometry {
    pub kernel: Shape,
    pub sliding: Sliding,
    /// Whether a last window that sticks out counts too.
    pub ceil_mode: bool,
}

attributes!(PoolGeometry { kernel, sliding, ceil_mode });

impl PoolGeometry {
    fn check(&self, x: &Meta) -> Inferred<()> {
        require(self.kernel.len() <= 2, WRONG_RANK)?;
        self.sliding.check(&x.shape, &self.kernel)
    }

    fn infer(&self, x: &Meta) -> Inferred {
        let places = if self.ceil_mode { Sliding::places_with_overhang } else { Sliding::places };
        Ok(x.reshaped(places(&self.sliding, &x.shape, &self.kernel)?))
    }
}

/// The maximum of each window, and its position among the flattened spatial axes.
#[derive(Clone, Debug)]
pub struct MaxPool(pub Arc<PoolGeometry>);

op!(MaxPool(geometry) "max_pool": [Float] -> 2, Own folded, on_empty: Zeros; |op, args| op.0.check(&args[0]));

impl Rule for MaxPool {
    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        let values = self.0.infer(&args[0])?;
        let indices = values.retyped(DType::Int);
        Ok(smallvec![values, indices])
    }

    fn needs(&self, _: usize) -> Needs {
        Needs::output(1)
    }

    fn vjp<M: Machine>(&self, at: &mut Saved<M>, grads: &mut [Option<Val<M>>]) {
        let transposed = MaxPoolGrad { pool: self.clone(), input: Arc::new(at.shape(0).clone()) };
        if let Some(grad) = grads[0].take() {
            at.give(0, |at| transposed.of([grad, at.output_indices()]));
        }
    }

    fn jvp<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Slots<M>> {
        one(Some(pick(only(tangents), at.output_indices())))
    }
}

/// Of `(grad, indices)`: the gradient of a max pool's input.
#[derive(Clone, Debug)]
pub struct MaxPoolGrad {
    pub pool: MaxPool,
    pub input: Arc<Shape>,
}

op!(MaxPoolGrad { pool, input } "max_pool_backward": [Float, Int] -> 1, AsLinear);

impl Linear for MaxPoolGrad {
    const NEEDS: Needs = Needs::input(1);

    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(&*self.input))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, x: Val<M>) -> Gradient<M> {
        pick(x, at.arg(1)).into()
    }
}

impl Structure for MaxPoolGrad {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        args.iter().try_for_each(|arg| gives(&self.pool, &[args[0].reshaped(&*self.input)], arg))
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        batch.folding(&Self { input: Arc::new(batch.folded_shape(&self.input)), ..self.clone() }, args, args.len())
    }
}

/// The entries of `x` that a max pool's indices name. A window with nothing but padding or minus infinity has the
/// index -1 on some backends, and picks nothing.
fn pick<M: Machine>(x: Val<M>, indices: Val<M>) -> Val<M> {
    let ((planes, pixels), pooled) = (x.shape().split_counts(2), indices.shape());
    let indices = indices.reshape([planes, pooled.split_counts(2).1]);
    let picks_nothing = indices.clone().to_float(x.dtype().widened()).below(0.0);
    let indices = indices.zero_where(picks_nothing.clone());
    x.reshape([planes, pixels]).gather(1, indices).zero_where(picks_nothing).reshape(pooled)
}

/// The mean of each window.
#[derive(Clone, Debug)]
pub struct AvgPool {
    pub geometry: Arc<PoolGeometry>,
    pub count_padding: bool,
}

op! {
    AvgPool { geometry, count_padding } "avg_pool": [Float] -> 1, AsLinear folded, precision: Full;
    |op, args| op.geometry.check(&args[0])
}

impl Linear for AvgPool {
    fn infer(&self, args: &[Meta]) -> Inferred {
        self.geometry.infer(&args[0])
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) -> Gradient<M> {
        AvgPoolGrad { pool: self.clone(), input: Arc::new(at.shape(0).clone()) }.of([grad]).into()
    }
}

/// The gradient of an average pool's input.
#[derive(Clone, Debug)]
pub struct AvgPoolGrad {
    pub pool: AvgPool,
    pub input: Arc<Shape>,
}

op!(AvgPoolGrad { pool, input } "avg_pool_backward": [Float] -> 1, AsLinear);

impl Linear for AvgPoolGrad {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(&*self.input))
    }

    fn transpose<M: Machine>(&self, _: &mut Saved<M>, x: Val<M>) -> Gradient<M> {
        self.pool.of([x]).into()
    }
}

impl Structure for AvgPoolGrad {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        gives(&self.pool, &[args[0].reshaped(&*self.input)], &args[0])
    }

    fn batch<M: Machine>(&self, batch: Batch, args: &[Lane<M>]) -> Stacks<M> {
        batch.folding(&Self { input: Arc::new(batch.folded_shape(&self.input)), ..self.clone() }, args, args.len())
    }
}
