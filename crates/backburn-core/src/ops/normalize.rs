//! Ops that normalise along an axis. Each is one kernel forward and saves one activation.

use alloc::vec::Vec;

use super::batch::{shares_weights, stacked};
use super::structure::{WRONG_SHAPE, alike};
use super::{Batch, Lane, Stacks, Structure};
use crate::meta::{Inferred, Meta, Metas, Shape, require};
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{General, only, sum};
use crate::ops::rule::{Composite, Needs, Saved};

/// `e^x`, scaled to sum to one along an axis.
#[derive(Clone, Debug)]
pub struct Softmax(pub usize);

op!(Softmax(dim) "softmax": [Float] -> 1, AsGeneral along dim, work: Exponential, precision: Full, on_empty: Zeros);

impl General for Softmax {
    fn needs(&self, _: usize) -> Needs {
        Needs::OUTPUT
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(0, |at| SoftmaxGrad(self.0).of([at.output(), grad]));
    }

    /// The Jacobian is symmetric.
    fn push_forward<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Val<M>> {
        Some(SoftmaxGrad(self.0).of([at.output(), only(tangents)]))
    }
}

/// Of `(y, grad)`: the gradient of a softmax whose result is `y`.
#[derive(Clone, Debug)]
pub struct SoftmaxGrad(pub usize);

op!(SoftmaxGrad "softmax_backward" unstored: [Float, Same] -> 1, AsComposite looped; |_, _| Ok(()));

impl Composite for SoftmaxGrad {
    fn expand<M: Machine>(&self, [y, grad]: [Val<M>; 2]) -> [Val<M>; 1] {
        let weighted = grad * y.clone();
        let expected = weighted.clone().sum_dim(self.0);
        [weighted - y * expected]
    }
}

/// The softmax of `-x`.
#[derive(Clone, Debug)]
pub struct Softmin(pub usize);

op!(Softmin(dim) "softmin": [Float] -> 1, AsGeneral along dim, precision: Full, on_empty: Zeros);

impl General for Softmin {
    fn needs(&self, _: usize) -> Needs {
        Needs::OUTPUT
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(0, |at| -SoftmaxGrad(self.0).of([at.output(), grad]));
    }
}

/// The logarithm of the softmax.
#[derive(Clone, Debug)]
pub struct LogSoftmax(pub usize);

op! {
    LogSoftmax(dim) "log_softmax": [Float] -> 1,
    AsGeneral along dim, work: Exponential, precision: Full, on_empty: Zeros
}

impl General for LogSoftmax {
    fn needs(&self, _: usize) -> Needs {
        Needs::OUTPUT
    }

    fn pull_back<M: Machine>(&self, at: &mut Saved<M>, grad: Val<M>) {
        at.give(0, |at| LogSoftmaxGrad(self.0).of([at.output(), grad]));
    }

    fn push_forward<M: Machine>(&self, at: &mut Saved<M>, tangents: &mut [Option<Val<M>>]) -> Option<Val<M>> {
        let tangent = only(tangents);
        let expected = (at.output().exp() * tangent.clone()).sum_dim(self.0);
        Some(tangent - expected)
    }
}

/// Of `(y, grad)`: the gradient of a log-softmax whose result is `y`.
#[derive(Clone, Debug)]
pub struct LogSoftmaxGrad(pub usize);

op!(LogSoftmaxGrad "log_softmax_backward" unstored: [Float, Same] -> 1, AsComposite looped; |_, _| Ok(()));

impl Composite for LogSoftmaxGrad {
    fn expand<M: Machine>(&self, [y, grad]: [Val<M>; 2]) -> [Val<M>; 1] {
        let total = grad.clone().sum_dim(self.0);
        [y.exp() * -total + grad]
    }
}

/// Of `(x, gamma, beta?)`: `x` standardised along its last axis, times `gamma`, plus `beta`.
#[derive(Clone, Debug)]
pub struct LayerNorm {
    pub epsilon: f64,
}

op!(LayerNorm { epsilon } "layer_norm": [Float, Same] + more -> 1, AsGeneral, precision: Full, on_empty: Zeros);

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
        let op = LayerNormGrad { epsilon: self.epsilon, of_gamma: at.wants(1) };
        let operands = [at.input(), grad].into_iter().chain(at.wants(0).then(|| at.arg(1))).collect();
        let mut gradients = op.all_of(operands).into_iter();
        for arg in [1, 0] {
            at.give(arg, |at| gradients.next().expect("it was asked for").reshape(at.shape(arg)));
        }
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

impl Structure for LayerNorm {
    fn check(&self, args: &[Meta]) -> Inferred<()> {
        alike(args, 3)?;
        let x = &args[0].shape;
        require(args[1..].iter().all(|vector| vector.shape[..] == x[x.last_dim()..]), WRONG_SHAPE)
    }

    fn batch<M: Machine>(&self, _: Batch, args: &[Lane<M>]) -> Stacks<M> {
        if shares_weights(args) { stacked(self.of(args.iter().map(Lane::value).collect())) } else { None }
    }
}

/// Of `(x, grad, gamma?)`: the gradient of a layer norm's `gamma` if it is asked for, and then that of its `x` if
/// `gamma` is given.
#[derive(Clone, Debug)]
pub struct LayerNormGrad {
    pub epsilon: f64,
    pub of_gamma: bool,
}

op!(LayerNormGrad "layer_norm_backward" unstored: [Float, Same] + more -> _, AsComposite looped; |_, _| Ok(()));

impl Composite for LayerNormGrad {
    fn infer(&self, args: &[Meta]) -> Inferred<Metas> {
        let of_gamma = self.of_gamma.then(|| args[0].reshaped(&args[0].shape[args[0].shape.last_dim()..]));
        Ok(of_gamma.into_iter().chain(args.get(2).map(|_| args[0].clone())).collect())
    }

    fn expand<M: Machine>(&self, mut args: Vec<Val<M>>) -> Vec<Val<M>> {
        let (x, grad, gamma) = (args.remove(0), args.remove(0).widened(), args.pop());
        let Meta { shape, dtype } = x.meta();
        let standard = Standardised::new(x, self.epsilon);
        let of_gamma =
            self.of_gamma.then(|| (grad.clone() * standard.values.clone()).sum_to(&shape[shape.last_dim()..].into()));
        let of_x = gamma.map(|gamma| standard.derivative(grad * along_last(gamma, &shape)));
        of_gamma.into_iter().chain(of_x).map(|gradient| gradient.cast(dtype)).collect()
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
