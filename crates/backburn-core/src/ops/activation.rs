//! Activation functions, and the backward kernels that Burn has for some of them.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{Broadcasting, Pointwise};
use crate::ops::rule::{Composite, Needs, Saved, Slope};

/// `max(x, 0)`
#[derive(Clone, Debug)]
pub struct Relu;

op!(Relu "relu": [Float] -> 1, AsPointwise);

impl Pointwise for Relu {
    const NEEDS: Needs = Needs::OUTPUT;

    fn slope(&self) -> Slope {
        Slope::Selecting
    }

    /// Zero at zero.
    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        ReluGrad.of([at.output(), delta])
    }
}

/// Of `(y, delta)`: `delta` where `y` is positive, and zero elsewhere.
#[derive(Clone, Debug)]
pub struct ReluGrad;

op!(ReluGrad "relu_backward": [Float, Same] -> 1, AsBroadcasting);

impl Broadcasting for ReluGrad {
    fn needs(&self, arg: usize) -> Needs {
        if arg == 0 { Needs::NOTHING } else { Needs::INPUT }
    }

    fn slope(&self) -> Slope {
        Slope::Selecting
    }

    fn scale<M: Machine>(&self, arg: usize, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        if arg == 0 { delta.zeros_like() } else { ReluGrad.of([at.input(), delta]) }
    }
}

/// `x` where it is positive, and `slope * x` elsewhere.
#[derive(Clone, Debug)]
pub struct LeakyRelu {
    pub slope: f64,
}

op!(LeakyRelu { slope } "leaky_relu": [Float] -> 1, AsPointwise);

impl Pointwise for LeakyRelu {
    const NEEDS: Needs = Needs::INPUT;

    fn slope(&self) -> Slope {
        Slope::Selecting
    }

    /// The slope applies at zero.
    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        (delta.clone() * self.slope).replace_where(at.input().above(0.0), delta)
    }
}

/// Of `(x, slope)`: a leaky ReLU whose slope is a tensor.
#[derive(Clone, Debug)]
pub struct Prelu;

op!(Prelu "prelu": [Float, Same] -> 1, AsBroadcasting);

impl Prelu {
    /// The op from simpler ones, for backends whose kernel is not known to broadcast the slope.
    pub fn formula<M: Machine>(x: Val<M>, slope: Val<M>) -> Val<M> {
        x.clone().replace_where(x.clone().below(0.0), x * slope)
    }
}

impl Broadcasting for Prelu {
    fn needs(&self, arg: usize) -> Needs {
        if arg == 0 { Needs::inputs(2) } else { Needs::INPUT }
    }

    /// The slope applies at zero.
    fn scale<M: Machine>(&self, arg: usize, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        let x = at.input().expand(delta.shape());
        let positive = x.clone().above(0.0);
        if arg == 0 {
            (delta.clone() * at.arg(1)).replace_where(positive, delta)
        } else {
            delta * x.zero_where(positive)
        }
    }
}

/// `x Φ(x)`, with the exact normal distribution function.
#[derive(Clone, Debug)]
pub struct Gelu;

op!(Gelu "gelu": [Float] -> 1, AsPointwise, work: Special);

impl Gelu {
    /// The op from simpler ones, for backends whose kernel is not known to be exact.
    pub fn formula<M: Machine>(x: Val<M>) -> Val<M> {
        normal_distribution(x.clone()) * x
    }
}

impl Pointwise for Gelu {
    const NEEDS: Needs = Needs::INPUT;

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        GeluGrad.of([at.input(), delta])
    }
}

/// Of `(x, delta)`: `delta` times the derivative of GELU.
#[derive(Clone, Debug)]
pub struct GeluGrad;

op!(GeluGrad "gelu_backward": [Float, Same] -> 1, AsBroadcasting);

impl GeluGrad {
    /// The op from simpler ones, for backends whose kernel is not exact.
    pub fn formula<M: Machine>(x: Val<M>, delta: Val<M>) -> Val<M> {
        delta * (normal_distribution(x.clone()) + normal_density(x.clone().square()) * x)
    }
}

impl Broadcasting for GeluGrad {
    fn needs(&self, arg: usize) -> Needs {
        if arg == 0 { Needs::inputs(2) } else { Needs::INPUT }
    }

    fn scale<M: Machine>(&self, arg: usize, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        if arg == 1 {
            return self.of([at.input(), delta]);
        }
        let square = at.input().square();
        normal_density(square.clone()) * (2.0 - square) * delta * at.arg(1)
    }
}

/// `Φ(x)`
fn normal_distribution<M: Machine>(x: Val<M>) -> Val<M> {
    ((x * FRAC_1_SQRT_2).erf() + 1.0) * 0.5
}

/// `φ(x)`, from `x²`.
fn normal_density<M: Machine>(square: Val<M>) -> Val<M> {
    (square * -0.5).exp() * (0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2)
}

/// `1 / (1 + e^-x)`
#[derive(Clone, Debug)]
pub struct Sigmoid;

// A probability near one keeps no digit of its complement in half precision, and a cross-entropy reads that.
op!(Sigmoid "sigmoid": [Float] -> 1, AsPointwise, work: Exponential, precision: Full);

impl Pointwise for Sigmoid {
    const NEEDS: Needs = Needs::OUTPUT;

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        SigmoidGrad.of([at.output(), delta])
    }
}

/// Of `(y, delta)`: `delta` times the derivative of the sigmoid where its value is `y`.
#[derive(Clone, Debug)]
pub struct SigmoidGrad;

op!(SigmoidGrad "sigmoid_backward": [Float, Same] -> 1, AsComposite elementwise);

impl Composite for SigmoidGrad {
    fn expand<M: Machine>(&self, [y, delta]: [Val<M>; 2]) -> [Val<M>; 1] {
        [delta * y.clone() * (1.0 - y)]
    }
}

/// Of `(x, gate)`, where `gate` is the sigmoid of `x` as a constant, perhaps in a wider type: their product, as a
/// function of `x` alone.
///
/// Burn has no SiLU kernel, and spells it as two ops, which would save the gate as well.
#[derive(Clone, Debug)]
pub struct Silu;

op!(Silu "silu" unstored: [Float, Float] -> 1, AsBroadcasting, precision: Given);

impl Silu {
    /// The op from simpler ones.
    pub fn formula<M: Machine>(x: Val<M>, gate: Val<M>) -> Val<M> {
        let dtype = x.dtype();
        x * gate.cast(dtype)
    }
}

impl Broadcasting for Silu {
    fn needs(&self, _: usize) -> Needs {
        Needs::INPUT
    }

    fn scale<M: Machine>(&self, _: usize, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        SiluGrad.of([at.input(), delta])
    }
}

/// Of `(x, delta)`: `delta` times the derivative of SiLU.
#[derive(Clone, Debug)]
pub struct SiluGrad;

op!(SiluGrad "silu_backward" unstored: [Float, Same] -> 1, AsComposite elementwise);

impl Composite for SiluGrad {
    fn expand<M: Machine>(&self, [x, delta]: [Val<M>; 2]) -> [Val<M>; 1] {
        let gate = x.clone().sigmoid();
        [delta * (SigmoidGrad.of([gate.clone(), x]) + gate)]
    }
}

/// `alpha * x + beta`, clamped between zero and one.
#[derive(Clone, Debug)]
pub struct HardSigmoid {
    pub alpha: f64,
    pub beta: f64,
}

op!(HardSigmoid { alpha, beta } "hard_sigmoid": [Float] -> 1, AsPointwise);

impl Pointwise for HardSigmoid {
    const NEEDS: Needs = Needs::OUTPUT;

    fn slope(&self) -> Slope {
        Slope::Selecting
    }

    /// Zero at both kinks.
    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        let y = at.output();
        (delta * self.alpha).zero_where(y.clone().at_most(0.0)).zero_where(y.at_least(1.0))
    }
}

/// The logarithm of the sigmoid.
#[derive(Clone, Debug)]
pub struct LogSigmoid;

op!(LogSigmoid "log_sigmoid": [Float] -> 1, AsPointwise, work: Special, precision: Full);

impl Pointwise for LogSigmoid {
    const NEEDS: Needs = Needs::INPUT;

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        LogSigmoidGrad.of([at.input(), delta])
    }
}

/// Of `(x, delta)`: `delta` times the derivative of the log-sigmoid.
#[derive(Clone, Debug)]
pub struct LogSigmoidGrad;

op!(LogSigmoidGrad "log_sigmoid_backward": [Float, Same] -> 1, AsComposite elementwise);

impl Composite for LogSigmoidGrad {
    fn expand<M: Machine>(&self, [x, delta]: [Val<M>; 2]) -> [Val<M>; 1] {
        [delta * (-x).sigmoid()]
    }
}
