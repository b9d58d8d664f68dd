//! Arithmetic between tensors, and with a number.

use super::structure::fits;
use crate::meta::Meta;
use crate::ops::Recip;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::rule::families::{Broadcasting, Pointwise};
use crate::ops::rule::{Needs, Saved, Slope};

/// `a + b`
#[derive(Clone, Debug)]
pub struct Add;

op!(Add "add": [Number, Same] -> 1, AsBroadcasting broadcasting);

impl Broadcasting for Add {
    fn needs(&self, _: usize) -> Needs {
        Needs::NOTHING
    }

    fn scale<M: Machine>(&self, _: usize, _: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta
    }
}

/// `a - b`
#[derive(Clone, Debug)]
pub struct Sub;

op!(Sub "sub": [Number, Same] -> 1, AsBroadcasting broadcasting);

impl Broadcasting for Sub {
    fn needs(&self, _: usize) -> Needs {
        Needs::NOTHING
    }

    fn scale<M: Machine>(&self, arg: usize, _: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        if arg == 0 { delta } else { -delta }
    }

    fn scale_and_sum<M: Machine>(&self, arg: usize, at: &mut Saved<M>, grad: Val<M>) -> Val<M> {
        let total = grad.sum_to(at.shape(arg));
        self.scale(arg, at, total)
    }
}

/// `a * b`
#[derive(Clone, Debug)]
pub struct Mul;

op!(Mul "mul": [Number, Same] -> 1, AsBroadcasting broadcasting);

impl Broadcasting for Mul {
    fn needs(&self, arg: usize) -> Needs {
        Needs::input(1 - arg)
    }

    fn scale<M: Machine>(&self, arg: usize, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        if arg == 0 { delta * at.arg(1) } else { at.arg(0) * delta }
    }
}

/// `a / b`
#[derive(Clone, Debug)]
pub struct Div;

op!(Div "div": [Number, Same] -> 1, AsBroadcasting broadcasting);

impl Broadcasting for Div {
    fn needs(&self, arg: usize) -> Needs {
        if arg == 0 { Needs::input(1) } else { Needs::input(1) | Needs::OUTPUT }
    }

    fn slope(&self) -> Slope {
        Slope::PoleAtZero(Needs::input(1))
    }

    /// The quotient is divided again, because `b * b` leaves the range of the type long before the derivative does.
    fn scale<M: Machine>(&self, arg: usize, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        if arg == 0 { delta / at.arg(1) } else { -(at.output() * delta / at.arg(1)) }
    }

    fn scale_and_sum<M: Machine>(&self, arg: usize, at: &mut Saved<M>, grad: Val<M>) -> Val<M> {
        let Meta { shape, dtype } = at.meta(arg);
        // In half precision, the sum could overflow before it is divided.
        if arg == 0 || *dtype != dtype.widened() {
            return self.scale(arg, at, grad).sum_to(shape);
        }
        -((at.output() * grad).sum_to(shape) / at.arg(1))
    }
}

/// `a - b * floor(a / b)`
#[derive(Clone, Debug)]
pub struct Remainder;

op!(Remainder "remainder": [Number, Same] -> 1, AsBroadcasting);

impl Broadcasting for Remainder {
    fn needs(&self, arg: usize) -> Needs {
        if arg == 0 { Needs::NOTHING } else { Needs::inputs(2) }
    }

    fn slope(&self) -> Slope {
        Slope::PoleAtZero(Needs::input(1))
    }

    fn scale<M: Machine>(&self, arg: usize, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        if arg == 0 { delta } else { -(delta * (at.arg(0) / at.arg(1)).floor()) }
    }
}

/// `a` to the power `b`.
#[derive(Clone, Debug)]
pub struct Pow;

op!(Pow "powf": [Float, Same] -> 1, AsBroadcasting, work: Special, precision: Full);

impl Broadcasting for Pow {
    fn needs(&self, arg: usize) -> Needs {
        if arg == 0 { Needs::inputs(2) } else { Needs::INPUT | Needs::OUTPUT }
    }

    fn slope(&self) -> Slope {
        Slope::Singular
    }

    /// At a zero base the derivative in the exponent is zero.
    fn scale<M: Machine>(&self, arg: usize, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        if arg == 0 {
            delta * power_slope(at.arg(0), at.arg(1))
        } else {
            delta * at.output() * at.arg(0).zeros_as(1.0).log()
        }
    }
}

/// `a` to the power `b`, which holds integers.
#[derive(Clone, Debug)]
pub struct PowInt;

op!(PowInt "powi": [Number, Int] -> 1, AsBroadcasting, precision: Full);

impl Broadcasting for PowInt {
    fn needs(&self, _: usize) -> Needs {
        Needs::inputs(2)
    }

    fn slope(&self) -> Slope {
        Slope::Singular
    }

    fn scale<M: Machine>(&self, _: usize, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta * power_slope(at.arg(0), at.arg(1).to_float(at.meta(0).dtype))
    }
}

/// The derivative of a power in its base. It is zero for `0^0`, where the formula would give `0 * inf`.
///
/// A negative power is taken of the inverse, because shader languages have no odd negative power of a negative base.
fn power_slope<M: Machine>(base: Val<M>, exponent: Val<M>) -> Val<M> {
    let both_zero = (base.clone().abs() + exponent.clone().abs()).equals(0.0);
    let shape = both_zero.shape();
    let (base, lowered) = (base.expand(&shape).fill(both_zero, 1.0), (exponent.clone() - 1.0).expand(shape));
    let negative = lowered.clone().below(0.0);
    let inverse = Recip.of([base.clone().fill(!negative.clone(), 1.0)]);
    base.replace_where(negative.clone(), inverse).pow(lowered.clone().replace_where(negative, -lowered)) * exponent
}

/// The angle of the point `(b, a)`.
#[derive(Clone, Debug)]
pub struct Atan2;

op!(Atan2 "atan2": [Float, Same] -> 1, AsBroadcasting);

impl Broadcasting for Atan2 {
    fn needs(&self, _: usize) -> Needs {
        Needs::inputs(2)
    }

    /// The point is scaled to about unit size first, so that its squares stay in range. Zero at the origin.
    fn scale<M: Machine>(&self, arg: usize, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        let (y, x) = (at.arg(0), at.arg(1));
        let size = (y.clone().abs() + x.clone().abs()).zeros_as(1.0);
        let (y, x) = (y / size.clone(), x / size.clone());
        let norm = (y.clone().square() + x.clone().square()).zeros_as(1.0);
        delta * if arg == 0 { x } else { -y } / norm / size
    }
}

/// `x + c`
#[derive(Clone, Debug)]
pub struct AddScalar(pub f64);

op!(AddScalar(value) "add_scalar": [Float] -> 1, AsPointwise);

impl Pointwise for AddScalar {
    const NEEDS: Needs = Needs::NOTHING;

    fn scale<M: Machine>(&self, _: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta
    }
}

/// `x - c`
#[derive(Clone, Debug)]
pub struct SubScalar(pub f64);

op!(SubScalar(value) "sub_scalar": [Float] -> 1, AsPointwise);

impl Pointwise for SubScalar {
    const NEEDS: Needs = Needs::NOTHING;

    fn scale<M: Machine>(&self, _: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta
    }
}

/// `x * c`
#[derive(Clone, Debug)]
pub struct MulScalar(pub f64);

op!(MulScalar(value) "mul_scalar": [Number] -> 1, AsPointwise; |op, args| fits(op.0, args[0].dtype));

impl Pointwise for MulScalar {
    const NEEDS: Needs = Needs::NOTHING;

    fn slope(&self) -> Slope {
        Slope::constant(self.0)
    }

    fn scale<M: Machine>(&self, _: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta * self.0
    }
}

/// `x / c`
#[derive(Clone, Debug)]
pub struct DivScalar(pub f64);

op!(DivScalar(value) "div_scalar": [Float] -> 1, AsPointwise);

impl Pointwise for DivScalar {
    const NEEDS: Needs = Needs::NOTHING;

    fn slope(&self) -> Slope {
        Slope::constant(self.0.recip())
    }

    fn scale<M: Machine>(&self, _: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta / self.0
    }
}

/// `x - c * floor(x / c)`
#[derive(Clone, Debug)]
pub struct RemainderScalar(pub f64);

op!(RemainderScalar(value) "remainder_scalar": [Float] -> 1, AsPointwise);

impl Pointwise for RemainderScalar {
    const NEEDS: Needs = Needs::NOTHING;

    fn scale<M: Machine>(&self, _: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta
    }
}

/// `x` to the power `c`.
#[derive(Clone, Debug)]
pub struct PowScalar(pub f64);

op!(PowScalar(value) "powf_scalar": [Float] -> 1, AsPointwise, precision: Full);

impl Pointwise for PowScalar {
    const NEEDS: Needs = Needs::INPUT;

    fn slope(&self) -> Slope {
        if [0.0, 1.0, 2.0].contains(&self.0) { Slope::Regular } else { Slope::Singular }
    }

    /// `x^0` is constant, also at zero. A negative power divides, as in `power_slope`.
    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        let x = at.input();
        match self.0 {
            0.0 => x.zeros_like(),
            2.0 => delta * 2.0 * x,
            c @ ..0.0 => delta / x.pow_scalar(1.0 - c) * c,
            c => delta * x.pow_scalar(c - 1.0) * c,
        }
    }
}

/// `-x`
#[derive(Clone, Debug)]
pub struct Neg;

op!(Neg "neg": [Number] -> 1, AsPointwise);

impl Pointwise for Neg {
    const NEEDS: Needs = Needs::NOTHING;

    fn scale<M: Machine>(&self, _: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        -delta
    }
}
