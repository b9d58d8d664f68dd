//! Elementary functions of one tensor.
//!
//! A rule reads the result instead of the operand where either would do: the next op often keeps the result anyway.

use core::f64::consts::FRAC_2_SQRT_PI;

use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::Pointwise;
use crate::ops::rule::{Composite, Needs, Saved, Slope};

/// `1 / x`
#[derive(Clone, Debug)]
pub struct Recip;

op!(Recip "recip": [Float] -> 1, AsPointwise, precision: Full);

impl Pointwise for Recip {
    const NEEDS: Needs = Needs::OUTPUT;

    fn slope(&self) -> Slope {
        Slope::Steep
    }

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        let y = at.output();
        -(delta * y.clone() * y)
    }
}

/// The square root.
#[derive(Clone, Debug)]
pub struct Sqrt;

op!(Sqrt "sqrt": [Float] -> 1, AsPointwise);

impl Pointwise for Sqrt {
    const NEEDS: Needs = Needs::OUTPUT;

    fn slope(&self) -> Slope {
        Slope::PoleAtZero(Needs::OUTPUT)
    }

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta / at.output() * 0.5
    }
}

/// `e^x`
#[derive(Clone, Debug)]
pub struct Exp;

op!(Exp "exp": [Float] -> 1, AsPointwise, work: Exponential, precision: Full);

impl Pointwise for Exp {
    const NEEDS: Needs = Needs::OUTPUT;

    fn slope(&self) -> Slope {
        Slope::Steep
    }

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta * at.output()
    }
}

/// The natural logarithm.
#[derive(Clone, Debug)]
pub struct Log;

op!(Log "log": [Float] -> 1, AsPointwise, work: Exponential, precision: Full);

impl Pointwise for Log {
    const NEEDS: Needs = Needs::INPUT;

    fn slope(&self) -> Slope {
        Slope::PoleAtZero(Needs::INPUT)
    }

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta / at.input()
    }
}

/// `ln(1 + x)`
#[derive(Clone, Debug)]
pub struct Log1p;

op!(Log1p "log1p": [Float] -> 1, AsPointwise, precision: Full);

impl Pointwise for Log1p {
    const NEEDS: Needs = Needs::INPUT;

    fn slope(&self) -> Slope {
        Slope::Singular
    }

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta / (at.input() + 1.0)
    }
}

/// The error function.
#[derive(Clone, Debug)]
pub struct Erf;

op!(Erf "erf": [Float] -> 1, AsPointwise, work: Special);

impl Pointwise for Erf {
    const NEEDS: Needs = Needs::INPUT;

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta * (-at.input().square()).exp() * FRAC_2_SQRT_PI
    }
}

/// The sine.
#[derive(Clone, Debug)]
pub struct Sin;

op!(Sin "sin": [Float] -> 1, AsPointwise, work: Exponential);

impl Pointwise for Sin {
    const NEEDS: Needs = Needs::INPUT;

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta * at.input().cos()
    }
}

/// The cosine.
#[derive(Clone, Debug)]
pub struct Cos;

op!(Cos "cos": [Float] -> 1, AsPointwise, work: Exponential);

impl Pointwise for Cos {
    const NEEDS: Needs = Needs::INPUT;

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        -(delta * at.input().sin())
    }
}

/// The tangent.
#[derive(Clone, Debug)]
pub struct Tan;

op!(Tan "tan": [Float] -> 1, AsPointwise, precision: Full);

impl Pointwise for Tan {
    const NEEDS: Needs = Needs::OUTPUT;

    fn slope(&self) -> Slope {
        Slope::Singular
    }

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta * (at.output().square() + 1.0)
    }
}

/// The hyperbolic sine.
#[derive(Clone, Debug)]
pub struct Sinh;

op!(Sinh "sinh": [Float] -> 1, AsPointwise, precision: Full);

impl Pointwise for Sinh {
    const NEEDS: Needs = Needs::INPUT;

    fn slope(&self) -> Slope {
        Slope::Singular
    }

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta * at.input().cosh()
    }
}

/// The hyperbolic cosine.
#[derive(Clone, Debug)]
pub struct Cosh;

op!(Cosh "cosh": [Float] -> 1, AsPointwise, precision: Full);

impl Pointwise for Cosh {
    const NEEDS: Needs = Needs::INPUT;

    fn slope(&self) -> Slope {
        Slope::Singular
    }

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta * at.input().sinh()
    }
}

/// The hyperbolic tangent.
#[derive(Clone, Debug)]
pub struct Tanh;

op!(Tanh "tanh": [Float] -> 1, AsPointwise, work: Special);

impl Pointwise for Tanh {
    const NEEDS: Needs = Needs::OUTPUT;

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        TanhGrad.of([at.output(), delta])
    }
}

/// Of `(y, delta)`: `delta` times the derivative of `tanh` where its value is `y`.
#[derive(Clone, Debug)]
pub struct TanhGrad;

op!(TanhGrad "tanh_backward" unstored: [Float, Same] -> 1, AsComposite elementwise);

impl Composite for TanhGrad {
    fn expand<M: Machine>(&self, [y, delta]: [Val<M>; 2]) -> [Val<M>; 1] {
        [delta * (1.0 - y.square())]
    }
}

/// The inverse sine.
#[derive(Clone, Debug)]
pub struct Asin;

op!(Asin "asin": [Float] -> 1, AsPointwise, precision: Full);

impl Pointwise for Asin {
    const NEEDS: Needs = Needs::INPUT;

    fn slope(&self) -> Slope {
        Slope::Singular
    }

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta / one_minus_square(at.input()).sqrt()
    }
}

/// The inverse cosine.
#[derive(Clone, Debug)]
pub struct Acos;

op!(Acos "acos": [Float] -> 1, AsPointwise, precision: Full);

impl Pointwise for Acos {
    const NEEDS: Needs = Needs::INPUT;

    fn slope(&self) -> Slope {
        Slope::Singular
    }

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        -(delta / one_minus_square(at.input()).sqrt())
    }
}

/// The inverse tangent.
#[derive(Clone, Debug)]
pub struct Atan;

op!(Atan "atan": [Float] -> 1, AsPointwise);

impl Pointwise for Atan {
    const NEEDS: Needs = Needs::INPUT;

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta / (at.input().square() + 1.0)
    }
}

/// The inverse hyperbolic sine.
#[derive(Clone, Debug)]
pub struct Asinh;

op!(Asinh "asinh": [Float] -> 1, AsPointwise);

impl Pointwise for Asinh {
    const NEEDS: Needs = Needs::OUTPUT;

    /// Unlike `sqrt(x² + 1)`, the divisor does not overflow on the way.
    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta / at.output().cosh()
    }
}

/// The inverse hyperbolic cosine.
#[derive(Clone, Debug)]
pub struct Acosh;

op!(Acosh "acosh": [Float] -> 1, AsPointwise, precision: Full);

impl Pointwise for Acosh {
    const NEEDS: Needs = Needs::OUTPUT;

    fn slope(&self) -> Slope {
        Slope::PoleAtZero(Needs::OUTPUT)
    }

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta / at.output().sinh()
    }
}

/// The inverse hyperbolic tangent.
#[derive(Clone, Debug)]
pub struct Atanh;

op!(Atanh "atanh": [Float] -> 1, AsPointwise, precision: Full);

impl Pointwise for Atanh {
    const NEEDS: Needs = Needs::INPUT;

    fn slope(&self) -> Slope {
        Slope::Singular
    }

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta / one_minus_square(at.input())
    }
}

/// `1 - x²`, factored so that it keeps its digits near one.
fn one_minus_square<M: Machine>(x: Val<M>) -> Val<M> {
    (1.0 - x.clone()) * (x + 1.0)
}

/// The absolute value.
#[derive(Clone, Debug)]
pub struct Abs;

op!(Abs "abs": [Number] -> 1, AsPointwise);

impl Pointwise for Abs {
    const NEEDS: Needs = Needs::INPUT;

    /// Zero at zero.
    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta * at.input().sign()
    }
}

/// Step functions stay in the graph, with a gradient of zero even at their jumps.
macro_rules! steps {
    ($($(#[$doc:meta])+ $op:ident $name:literal: $kind:ident;)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Debug)]
        pub struct $op;

        op!($op $name: [$kind] -> 1, AsPointwise);

        impl Pointwise for $op {
            const NEEDS: Needs = Needs::NOTHING;

            fn scale<M: Machine>(&self, _: &mut Saved<M>, delta: Val<M>) -> Val<M> {
                delta.zeros_like()
            }
        }
    )+};
}

steps! {
    /// -1, 0 or 1.
    Sign "sign": Number;
    /// The nearest integer.
    Round "round": Float;
    /// The nearest integer below.
    Floor "floor": Float;
    /// The nearest integer above.
    Ceil "ceil": Float;
    /// The nearest integer toward zero.
    Trunc "trunc": Float;
}
