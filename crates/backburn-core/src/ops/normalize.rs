//! Ops that normalise along an axis. Each is one kernel forward and saves one activation.

use crate::machine::{Machine, Val};
use crate::meta::Meta;
use crate::rule::families::General;
use crate::rule::{Needs, Saved};

/// `e^x`, scaled to sum to one along an axis.
#[derive(Clone, Debug)]
pub struct Softmax(pub usize);

impl General for Softmax {
    fn needs(&self, _: usize) -> Needs {
        Needs::OUTPUT
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(0, |at| softmax_gradient(at.output(), grad, self.0));
    }
}

pub(super) fn softmax_gradient<M: Machine>(y: Val<M>, grad: Val<M>, dim: usize) -> Val<M> {
    let expected = (grad.clone() * y.clone()).sum_dim(dim);
    (grad - expected) * y
}

/// The softmax of `-x`.
#[derive(Clone, Debug)]
pub struct Softmin(pub usize);

impl General for Softmin {
    fn needs(&self, _: usize) -> Needs {
        Needs::OUTPUT
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(0, |at| -softmax_gradient(at.output(), grad, self.0));
    }
}

/// The logarithm of the softmax.
#[derive(Clone, Debug)]
pub struct LogSoftmax(pub usize);

impl General for LogSoftmax {
    fn needs(&self, _: usize) -> Needs {
        Needs::OUTPUT
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        let total = grad.clone().sum_dim(self.0);
        at.give(0, |at| grad - at.output().exp() * total);
    }
}

/// Of `(x, gamma, beta?)`: `x` standardised along its last axis, times `gamma`, plus `beta`.
#[derive(Clone, Debug)]
pub struct LayerNorm {
    pub epsilon: f64,
}

impl General for LayerNorm {
    fn needs(&self, arg: usize) -> Needs {
        match arg {
            0 => Needs::inputs(2),
            1 => Needs::INPUT,
            _ => Needs::NOTHING,
        }
    }

    fn scratch(&self, args: &[Meta]) -> usize {
        2 * args[0].retyped(args[0].dtype.widened()).bytes()
    }

    /// The kernel does not give its statistics, so they are computed again, in a type that can hold a variance.
    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(2, |at| grad.clone().sum_to(at.shape(2)));
        if !at.wants(0) && !at.wants(1) {
            return;
        }
        let (dtype, last) = (at.meta(0).dtype, at.shape(0).last_dim());
        let (x, grad) = (at.input().widened(), grad.widened());
        let mean = x.clone().mean_dim(last);
        let centred = x - mean;
        let deviation = (centred.clone().square().mean_dim(last) + self.epsilon).sqrt();
        let standard = centred / deviation.clone();
        at.give(1, |at| (grad.clone() * standard.clone()).sum_to(at.shape(1)).cast(dtype));
        at.give(0, |at| {
            let grad = grad * at.arg(1).widened().reshape(at.shape(0).only(last));
            let shift = grad.clone().mean_dim(last);
            let stretch = (grad.clone() * standard.clone()).mean_dim(last);
            ((grad - shift - standard * stretch) / deviation).cast(dtype)
        });
    }
}
