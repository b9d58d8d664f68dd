//! Zero stays zero.
//!
//! A mask, a clamp or a saturated function makes a gradient exactly zero. If the next derivative is infinite, the plain
//! product is NaN, though nothing depends on that element. The rules of element-wise ops run through the functions
//! here, which put those zeros back. Only zeros are restored, so a gradient that has overflowed stays infinite.
//!
//! That takes a comparison and a fill. They are left out wherever the derivative is known to be finite: by a look at
//! the saved values where the machine has them at hand, and else by which ops made the operands.

use super::{Needs, Saved};
use crate::ops::machine::{Machine, Val};

/// Where the derivative of an element-wise op is not finite.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slope {
    /// Nowhere: the rule only chooses between elements.
    Selecting,
    /// Where a saved value is not. The op keeps numbers finite.
    Regular,
    /// Where a saved value is not, which takes no more than an ordinary operand.
    Steep,
    /// There, and where this saved value is zero.
    PoleAtZero(Needs),
    /// At points that the saved values do not show.
    Singular,
}

impl Slope {
    /// That of a product with the number `factor`.
    pub fn constant(factor: f64) -> Self {
        if factor.is_finite() { Self::Selecting } else { Self::Singular }
    }

    /// Whether the op can turn numbers into infinities.
    #[inline]
    pub fn is_unbounded(self) -> bool {
        !matches!(self, Self::Selecting | Self::Regular)
    }

    /// The mask of the zeros of `delta`, if the derivative at `at` could turn one into NaN.
    #[inline]
    pub(crate) fn zeros_at_risk<M: Machine>(self, at: &Saved<M>, delta: &Val<M>) -> Option<Val<M>> {
        let is_safe = self == Self::Selecting || self == Self::Regular && at.values().next().is_none();
        if is_safe { None } else { self.look_for_zeros_at_risk(at, delta) }
    }

    fn look_for_zeros_at_risk<M: Machine>(self, at: &Saved<M>, delta: &Val<M>) -> Option<Val<M>> {
        let is_tame = |(role, value): (Needs, &Val<M>)| {
            let contents = M::contents(&value.0)?;
            Some(!(contents.has_non_finite || contents.has_zero && self == Self::PoleAtZero(role)))
        };
        let is_finite = self != Self::Singular
            && at
                .values()
                .try_fold(true, |all, value| Some(all && is_tame(value)?))
                .unwrap_or_else(|| self == Self::Regular && !at.has_unbounded_operand());
        let has_zero = || M::contents(&delta.0).is_none_or(|contents| contents.has_zero);
        (!is_finite && has_zero()).then(|| delta.clone().equals(0.0))
    }

    /// What `scale` makes of `tangent`, with the zeros of both the tangent and the derivative kept. Going forward, the
    /// infinity comes first, and it is the derivative of a saturated function that is zero.
    pub(crate) fn push_forward<M: Machine>(
        self,
        at: &mut Saved<M>,
        tangent: Val<M>,
        scale: impl FnOnce(&mut Saved<M>, Val<M>) -> Val<M>,
    ) -> Val<M> {
        let is_wild = || M::contents(&tangent.0).map_or(at.has_unbounded_operand(), |seen| seen.has_non_finite);
        if self != Self::Selecting && at.values().next().is_some() && is_wild() {
            return absorbing_product(scale(at, tangent.full(tangent.shape(), 1.0)), tangent);
        }
        let zeros = self.zeros_at_risk(at, &tangent);
        keep_zeros(scale(at, tangent), zeros)
    }
}

/// `product` with zeros where the mask `zeros` says that one of its factors is zero.
#[inline]
pub fn keep_zeros<M: Machine>(product: Val<M>, zeros: Option<Val<M>>) -> Val<M> {
    match zeros {
        None => product,
        Some(zeros) => restore(product, zeros),
    }
}

/// A factor that only happens to be zero still has a derivative. So where one may be taken, only NaNs are replaced.
fn restore<M: Machine>(product: Val<M>, zeros: Val<M>) -> Val<M> {
    let spoiled = if M::is_differentiable() { !product.clone().zero_where(!zeros).equals(0.0) } else { zeros };
    product.zero_where(spoiled)
}

/// `a * b`, which is zero wherever one of them is.
pub fn absorbing_product<M: Machine>(a: Val<M>, b: Val<M>) -> Val<M> {
    let is_finite = |factor: &Val<M>| M::contents(&factor.0).is_some_and(|contents| !contents.has_non_finite);
    let zeros = [(&a, &b), (&b, &a)].map(|(one, other)| (!is_finite(other)).then(|| one.clone().equals(0.0)));
    zeros.into_iter().fold(a * b, keep_zeros)
}
