//! Elementary functions of one tensor.
//!
//! A rule reads the result instead of the operand where either would do: the next op often keeps the result anyway.

use core::f64::consts::FRAC_2_SQRT_PI;

use crate::ops::machine::{Machine, Val};
use crate::ops::rule::families::Pointwise;
use crate::ops::rule::{Needs, Saved, Slope};

/// `1 / x`
#[derive(Clone, Debug)]
pub struct Recip;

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

impl Pointwise for Erf {
    const NEEDS: Needs = Needs::INPUT;

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta * (-at.input().square()).exp() * FRAC_2_SQRT_PI
    }
}

/// The sine.
#[derive(Clone, Debug)]
pub struct Sin;

impl Pointwise for Sin {
    const NEEDS: Needs = Needs::INPUT;

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta * at.input().cos()
    }
}

/// The cosine.
#[derive(Clone, Debug)]
pub struct Cos;

impl Pointwise for Cos {
    const NEEDS: Needs = Needs::INPUT;

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        -(delta * at.input().sin())
    }
}

/// The tangent.
#[derive(Clone, Debug)]
pub struct Tan;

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

impl Pointwise for Tanh {
    const NEEDS: Needs = Needs::OUTPUT;

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta * (1.0 - at.output().square())
    }
}

/// The inverse sine.
#[derive(Clone, Debug)]
pub struct Asin;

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

impl Pointwise for Atan {
    const NEEDS: Needs = Needs::INPUT;

    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta / (at.input().square() + 1.0)
    }
}

/// The inverse hyperbolic sine.
#[derive(Clone, Debug)]
pub struct Asinh;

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

impl Pointwise for Abs {
    const NEEDS: Needs = Needs::INPUT;

    /// Zero at zero.
    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta * at.input().sign()
    }
}

/// Step functions stay in the graph, with a gradient of zero even at their jumps.
macro_rules! steps {
    ($($(#[$doc:meta])+ $op:ident;)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Debug)]
        pub struct $op;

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
    Sign;
    /// The nearest integer.
    Round;
    /// The nearest integer below.
    Floor;
    /// The nearest integer above.
    Ceil;
    /// The nearest integer toward zero.
    Trunc;
}
