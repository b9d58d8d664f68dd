//! Ops that pass on some elements and replace the others.

use super::structure::fits;
use crate::ops::machine::{Machine, Val};
use crate::ops::rule::families::{Broadcasting, Pointwise};
use crate::ops::rule::{Needs, Saved, Slope};

/// Limits each element from below, from above, or both.
#[derive(Clone, Debug)]
pub struct Clamp {
    pub min: Option<f64>,
    pub max: Option<f64>,
}

op!(Clamp { min, max } "clamp": [Float] -> 1, AsPointwise);

impl Pointwise for Clamp {
    const NEEDS: Needs = Needs::INPUT;

    fn slope(&self) -> Slope {
        Slope::Selecting
    }

    /// An element exactly at a limit passes its gradient.
    fn scale<M: Machine>(&self, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        let x = at.input();
        let below = self.min.map(|min| x.clone().below(min));
        let above = self.max.map(|max| x.above(max));
        below.into_iter().chain(above).fold(delta, Val::zero_where)
    }
}

/// Of `(x, mask)`: a number where the mask is set, and `x` elsewhere.
#[derive(Clone, Debug)]
pub struct MaskFill(pub f64);

op!(MaskFill(value) "mask_fill": [Any, Mask] -> 1, AsBroadcasting; |op, args| fits(op.0, args[0].dtype));

impl Broadcasting for MaskFill {
    fn needs(&self, _: usize) -> Needs {
        Needs::input(1)
    }

    fn slope(&self) -> Slope {
        Slope::Selecting
    }

    fn makes_infinities(&self) -> bool {
        !self.0.is_finite()
    }

    fn scale<M: Machine>(&self, _: usize, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta.zero_where(at.arg(1))
    }
}

/// Of `(x, mask, other)`: `other` where the mask is set, and `x` elsewhere.
#[derive(Clone, Debug)]
pub struct MaskWhere;

op!(MaskWhere "mask_where": [Any, Mask, Same] -> 1, AsBroadcasting);

impl Broadcasting for MaskWhere {
    fn needs(&self, _: usize) -> Needs {
        Needs::input(1)
    }

    fn slope(&self) -> Slope {
        Slope::Selecting
    }

    fn scale<M: Machine>(&self, arg: usize, at: &mut Saved<M>, delta: Val<M>) -> Val<M> {
        delta.zero_where(if arg == 0 { at.arg(1) } else { !at.arg(1) })
    }
}
