//! Ops that normalise along an axis. Each is one kernel forward and saves one activation.

use crate::meta::{Meta, Shape};
use crate::ops::machine::{Machine, Val};
use crate::ops::rule::families::{General, only, sum};
use crate::ops::rule::{Needs, Saved};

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

    /// The Jacobian is symmetric.
    fn push_forward<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Val<M>> {
        Some(softmax_gradient(at.output(), only(tangents), self.0))
    }
}

pub(super) fn softmax_gradient<M: Machine>(y: Val<M>, grad: Val<M>, dim: usize) -> Val<M> {
    let weighted = grad * y.clone();
    let expected = weighted.clone().sum_dim(dim);
    weighted - y * expected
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
        at.give(0, |at| at.output().exp() * -total + grad);
    }

    fn push_forward<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Val<M>> {
        let tangent = only(tangents);
        let expected = (at.output().exp() * tangent.clone()).sum_dim(self.0);
        Some(tangent - expected)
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

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(2, |at| grad.clone().sum_to(at.shape(2)));
        if !at.wants(0) && !at.wants(1) {
            return;
        }
        let (dtype, grad) = (at.meta(0).dtype, grad.widened());
        let standard = Standardised::new(at.input(), self.epsilon);
        at.give(1, |at| (grad.clone() * standard.values.clone()).sum_to(at.shape(1)).cast(dtype));
        at.give(0, |at| standard.derivative(grad * along_last(at.arg(1), at.shape(0))).cast(dtype));
    }

    fn push_forward<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Val<M>> {
        let Meta { shape, dtype } = at.meta(0);
        let beta = tangents.get_mut(2).and_then(Option::take).map(|beta| along_last(beta, shape));
        let (x, gamma) = (tangents[0].take(), tangents[1].take());
        let scaled = (x.is_some() || gamma.is_some()).then(|| Standardised::new(at.input(), self.epsilon)).and_then(
            |standard| {
                let gamma = gamma.map(|gamma| standard.values.clone() * along_last(gamma, shape));
                sum([x.map(|x| standard.derivative(x.widened()) * along_last(at.arg(1), shape)), gamma])
            },
        );
        Some(sum([scaled, beta])?.expand(shape).cast(*dtype))
    }
}

fn along_last<M: Machine>(vector: Val<M>, shape: &Shape) -> Val<M> {
    vector.widened().reshape(shape.only(shape.last_dim()))
}

/// Vectors with mean zero and variance one. The kernel does not give its statistics, so they are computed again, in
/// a type that can hold a variance.
struct Standardised<M: Machine> {
    values: Val<M>,
    deviation: Val<M>,
}

impl<M: Machine> Standardised<M> {
    fn new(x: Val<M>, epsilon: f64) -> Self {
        let (last, x) = (x.shape().last_dim(), x.widened());
        let mean = x.clone().mean_dim(last);
        let centred = x - mean;
        let deviation = (centred.clone().square().mean_dim(last) + epsilon).sqrt();
        Self { values: centred / deviation.clone(), deviation }
    }

    /// The Jacobian, which is symmetric, times `delta`.
    fn derivative(self, delta: Val<M>) -> Val<M> {
        let last = delta.shape().last_dim();
        let shift = delta.clone().mean_dim(last);
        let stretch = (delta.clone() * self.values.clone()).mean_dim(last);
        (delta - shift - self.values * stretch) / self.deviation
    }
}
