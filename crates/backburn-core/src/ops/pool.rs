//! Pooling over windows, in one or two dimensions.

use alloc::sync::Arc;

use smallvec::smallvec;

use crate::meta::{DType, Inferred, Meta, Metas, Shape};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{Linear, one, only};
use crate::ops::rule::{Gradient, Needs, Rule, Saved, Slots};
use crate::ops::{MaskFill, OnInts, Sliding};

/// The windows of a pool.
#[derive(Clone, Debug)]
pub struct PoolGeometry {
    pub kernel: Shape,
    pub sliding: Sliding,
    /// Whether a last window that sticks out counts too.
    pub ceil_mode: bool,
}

impl PoolGeometry {
    fn infer(&self, x: &Meta) -> Inferred {
        let places = if self.ceil_mode { Sliding::places_with_overhang } else { Sliding::places };
        Ok(x.reshaped(places(&self.sliding, &x.shape, &self.kernel)?))
    }
}

/// The maximum of each window, and its position among the flattened spatial axes.
#[derive(Clone, Debug)]
pub struct MaxPool(pub Arc<PoolGeometry>);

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

impl Linear for MaxPoolGrad {
    const NEEDS: Needs = Needs::input(1);

    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(&*self.input))
    }

    fn transpose<M: Machine>(&self, at: &mut Saved<M>, x: Val<M>) -> Gradient<M> {
        pick(x, at.arg(1)).into()
    }
}

/// The entries of `x` that a max pool's indices name. A window with nothing but padding or minus infinity has the
/// index -1 on some backends, and picks nothing.
fn pick<M: Machine>(x: Val<M>, indices: Val<M>) -> Val<M> {
    let ((planes, pixels), pooled) = (x.shape().split_counts(2), indices.shape());
    let indices = indices.reshape_indices([planes, pooled.split_counts(2).1]);
    let picks_nothing = indices.clone().to_float(x.dtype().widened()).below(0.0);
    let indices = OnInts(MaskFill(0.0)).of([indices, picks_nothing.clone()]);
    x.reshape([planes, pixels]).gather(1, indices).zero_where(picks_nothing).reshape(pooled)
}

/// The mean of each window.
#[derive(Clone, Debug)]
pub struct AvgPool {
    pub geometry: Arc<PoolGeometry>,
    pub count_padding: bool,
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

impl Linear for AvgPoolGrad {
    fn infer(&self, args: &[Meta]) -> Inferred {
        Ok(args[0].reshaped(&*self.input))
    }

    fn transpose<M: Machine>(&self, _: &mut Saved<M>, x: Val<M>) -> Gradient<M> {
        self.pool.of([x]).into()
    }
}
