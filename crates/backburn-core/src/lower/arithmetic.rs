//! The four operations. They are most of what a backward pass runs, so they alone mind the layout of their operands.

use core::ops::RangeInclusive;

use super::blocks;
use super::prelude::*;
use super::spread::Compact;
use super::strided::{self, Binary};
use crate::ops::machine::Fixed;

cures! {
    Add => |op, a, b| binary(op, a, b, Binary::commuting(|args| Add.call(args)));
    Sub => |op, a, b| binary(op, a, b, Binary::ordered(|args| Sub.call(args)));
    Mul => |op, a, b| binary(op, a, b, Binary::commuting(|args| Mul.call(args)));
    Div => |op, a, b| binary(op, a, b, Binary::ordered(|args| Div.call(args)));

    AddScalar => |op, x| with_scalar(op, op.0, x);
    SubScalar => |op, x| with_scalar(op, op.0, x);
    MulScalar => |op, x| scaling(x, |x| with_scalar(op, op.0, x));
    DivScalar => |op, x| scaling(x, |x| with_scalar(op, op.0, x));
    Neg => |op, x| scaling(x, |x| op.call([x]));
    Cast => |op, x| scaling(x, |x| blocks::cast(op, x));
}

#[inline]
fn binary<K: Kernels + Kernel<O>, O: Signature<Args = Fixed<2>, Outputs = Fixed<1>>>(
    op: &O,
    a: Concrete<K>,
    b: Concrete<K>,
    careful: Binary<K>,
) -> Concrete<K> {
    match (&a.0, &b.0) {
        (Value::Float(_), Value::Float(_)) if strided::is_plain(&a) => op.call([a, b]),
        _ => with_care(careful, a, b),
    }
}

#[inline(never)]
fn with_care<K: Kernels>(op: Binary<K>, a: Concrete<K>, b: Concrete<K>) -> Concrete<K> {
    match a.shape().broadcast(&b.shape()) {
        Ok(shape) if a.is_float() => Compact::spreading(op.run([a, b].map(Compact::sample)), shape),
        // Integers have one shape by now, and the backend has its own words for floats that do not fit.
        _ => (op.kernel)([a, b]),
    }
}

/// Applies a function of each element alone. A broadcast that is put off stays so.
#[inline]
fn scaling<K: Kernels>(x: Concrete<K>, scale: impl Fn(Concrete<K>) -> Concrete<K>) -> Concrete<K> {
    if let Value::Spread(compact) = x.0 { compact.map(&scale) } else { scale(x) }
}

/// Backends round the number to the type of the tensor first. In `f16` that would make 1e5 infinite and 1e-8 zero,
/// though the result may well be in range.
#[inline]
fn with_scalar<K: Kernels + Kernel<O>, O: Signature<Args = Fixed<1>, Outputs = Fixed<1>>>(
    op: &O,
    scalar: f64,
    x: Concrete<K>,
) -> Concrete<K> {
    const NORMAL_IN_F16: RangeInclusive<f64> = 6.2e-5..=65_504.0;
    if NORMAL_IN_F16.contains(&scalar.abs()) || scalar == 0.0 || x.dtype() != DType::F16 {
        return op.call([x]);
    }
    Cast(DType::F16).call([op.call([Cast(DType::F32).call([x])])])
}
