//! Casting an op's operands to the type that it runs in: in an `autocast` scope, or if their types differ.
//!
//! The casts are ordinary ops, so gradients return to the types of the parameters, and replays need no scope.

use crate::memory::OpenRegion;
use crate::meta::DType;
use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::{Cast, Op, Precision};
use crate::scope::autocast::{self, Guard};

/// Lasts while the op runs. An inner decorator must not cast what an outer one computes.
pub(crate) struct Casts {
    _region: Option<OpenRegion>,
    _suspended: Guard,
}

#[inline]
pub(crate) fn cast_operands<M: Machine, O: Signature + Into<Op>>(op: &O, args: &mut [Val<M>]) -> Option<Casts> {
    let differ = || {
        let mut dtypes = args.iter().map(Val::dtype).filter(|dtype| dtype.is_float());
        dtypes.next().is_some_and(|first| dtypes.any(|dtype| dtype != first))
    };
    let may_differ = args.len() > 1 && O::FACTS.precision != Precision::Given;
    (autocast::current().is_some() || may_differ && differ()).then(|| cast(&op.clone().into(), args))
}

/// Some casts cost more to keep than their operands: those of parameters, and those that widen. They share a
/// checkpoint region with the op. So no weight is kept twice, and a softmax keeps half-precision scores in place of
/// single-precision results.
#[cold]
fn cast<M: Machine>(op: &Op, args: &mut [Val<M>]) -> Casts {
    let reduced = autocast::current();
    let (_suspended, mut _region) = (autocast::suspend(), None);
    let given = args.iter().map(Val::dtype).filter(|dtype| dtype.is_float());
    let Some(dtype) = op.facts().precision.dtype(reduced, given) else { return Casts { _region, _suspended } };
    if let Op::Attention(op) = op
        && let Some(bias) = op.bias()
    {
        args[bias] = saturate(args[bias].clone(), dtype);
    }
    for recomputed in [false, true] {
        for arg in args.iter_mut().filter(|arg| arg.dtype().is_float() && arg.dtype() != dtype) {
            if recomputed {
                _region.get_or_insert_with(OpenRegion::enter);
            } else if M::is_parameter(&arg.0) || arg.dtype().size() < dtype.size() {
                continue;
            }
            expect_support(op, arg, dtype);
            *arg = Cast(dtype).of([arg.clone()]);
        }
    }
    Casts { _region, _suspended }
}

/// Brings the finite entries of `x` into the range of `dtype`. A bias of -1e9 is to make a key unlikely, and as minus
/// infinity it would hide it.
fn saturate<M: Machine>(x: Val<M>, dtype: DType) -> Val<M> {
    if dtype != DType::F16 || x.dtype() == dtype {
        return x;
    }
    let is_infinite = x.clone().abs().equals(f64::INFINITY);
    x.clone().clamp(dtype.saturate(f64::MIN), dtype.saturate(f64::MAX)).replace_where(is_infinite, x)
}

fn expect_support<M: Machine>(op: &Op, operand: &Val<M>, dtype: DType) {
    if let Some(device) = M::lacks(&operand.0, dtype) {
        panic!(
            "autocast: `{}` on shape {:?} is to run in {}, and {device} cannot compute in that type. Choose a type for \
             which `supports_dtype` holds, or leave `autocast` out",
            op.name(),
            operand.shape(),
            alloc::format!("{dtype:?}").to_lowercase(),
        );
    }
}
