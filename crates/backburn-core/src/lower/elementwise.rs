//! Cures for the other ops that work element by element.

use super::prelude::*;
use super::{discrete, powers};

cures! {
    PowInt => |op, base, exponent| match K::has(Quirk::InexactIntPowers) && !base.is_float() {
        true => powers::by_squaring(base, exponent),
        false => op.call(fitted([base, exponent])),
    };
    Pow => |op, base, exponent| op.call(fitted([base, exponent]));
    Atan2 => |op, y, x| op.call(fitted([y, x]));
    Remainder => |op, a, b| op.call(fitted([a, b]));
    Recip => |op, x| op.call([x.dense_if(Quirk::ScramblesViews)]);
    Abs => |op, x| op.call([x.dense_if(Quirk::ScramblesViews)]);
    Clamp => |op, x| {
        let [min, max] = [op.min, op.max].map(|limit| limit.map(|limit| x.dtype().saturate(limit)));
        Clamp { min, max }.call([x])
    };
    MaskFill => |op, x, mask| match x.dtype() {
        // Fusion has no boolean scalars, and cannot go on after it has met one.
        DType::Bool if op.0 == 0.0 => Bitwise(Bits::And).call([x, !mask]),
        DType::Bool => Bitwise(Bits::Or).call([x, mask]),
        dtype => MaskFill(dtype.saturate(op.0)).call(enlarged([x, mask])),
    };
    MaskWhere => |op, x, mask, other| op.call(enlarged(fitted([x, mask, other])));

    Prelu => |op, x, slope| if K::has(Quirk::RefusesPreluSlopes) {
        Prelu::formula(x, slope)
    } else {
        op.call([x, slope])
    };
    Gelu => |op, x| if K::has(Quirk::TanhGelu) { Gelu::formula(x) } else { op.call([x]) };
    GeluGrad => |op, x, delta| match K::has(Quirk::TanhGeluGrad) {
        true => GeluGrad::formula(x, delta),
        false => op.call([x, delta]),
    };
    Sigmoid => |op, x| if loses_digits(&x) { Recip.of([(-x).exp() + 1.0]) } else { op.call([x]) };
    HardSigmoid => |op, x| if loses_digits(&x) { (x * op.alpha + op.beta).clamp(0.0, 1.0) } else { op.call([x]) };
    StraightThrough => |op, value, carrier| match K::can(Capability::Differentiates) {
        true => StraightThrough::graft(value, carrier),
        false => op.call([value, carrier]),
    };
}

#[inline]
fn fitted<K: Kernels, const N: usize>(args: [Concrete<K>; N]) -> [Concrete<K>; N] {
    if K::has(Quirk::RefusesBroadcasts) { discrete::alike(args) } else { args }
}

/// `args` with the first in the shape of the result. The others stay, since a view of one would keep it from being fused.
#[inline]
fn enlarged<K: Kernels, const N: usize>(mut args: [Concrete<K>; N]) -> [Concrete<K>; N] {
    if K::has(Quirk::KeepsMaskedShape)
        && let Some(shape) = discrete::joint_shape(&args).filter(|shape| *shape != args[0].shape())
    {
        args[0] = args[0].clone().expand(shape);
    }
    args
}

#[inline]
fn loses_digits<K: Kernels>(x: &Concrete<K>) -> bool {
    K::has(Quirk::SingleSigmoids) && x.dtype() == DType::F64
}

impl Custom {
    /// A trace must say that it does not hold the op's rule.
    pub(super) fn lower<K: Kernels>(&self, args: Vec<Concrete<K>>) -> Vec<Concrete<K>> {
        if !K::can(Capability::Traces) || self.0.schema.is_traced() {
            return K::call(self, args);
        }
        let mark = |result| CustomRule(RuleSource::CustomOp).of([result].into_iter().chain(args.clone()).collect());
        K::call(self, args.clone()).into_iter().map(mark).collect()
    }
}
