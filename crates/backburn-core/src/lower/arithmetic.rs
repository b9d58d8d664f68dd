//! The four operations. They are most of what a backward pass runs, so they keep a broadcast that is put off small.

use core::ops::RangeInclusive;

use super::prelude::*;
use super::small;
use super::spread::Compact;
use crate::ops::machine::Fixed;

cures! {
    Add => |op, a, b| small::zip_or(a, b, |a, b| a + b, |args| binary(op, args, Order::Any));
    Sub => |op, a, b| small::zip_or(a, b, |a, b| a - b, |args| binary(op, args, Order::Given));
    Mul => |op, a, b| small::zip_or(a, b, |a, b| a * b, |args| binary(op, args, Order::Any));
    Div => |op, a, b| small::zip_or(a, b, |a, b| a / b, |args| binary(op, args, Order::Given));

    AddScalar => |op, x| small::map_or(x, |x| x + op.0 as f32, |x| with_scalar(op, op.0, x));
    SubScalar => |op, x| small::map_or(x, |x| x - op.0 as f32, |x| with_scalar(op, op.0, x));
    MulScalar => |op, x| small::map_or(x, |x| x * op.0 as f32, |x| scaling(x, |x| with_scalar(op, op.0, x)));
    DivScalar => |op, x| small::map_or(x, |x| x / op.0 as f32, |x| scaling(x, |x| with_scalar(op, op.0, x)));
    Neg => |op, x| small::map_or(x, |x| -x, |x| scaling(x, |x| op.call([x])));
    Cast => |op, x| scaling(x, |x| op.call([x]));
}

/// In which order an op takes its operands.
#[derive(PartialEq)]
enum Order {
    Any,
    Given,
}

#[inline(always)]
fn binary<K: Kernels + Kernel<O>, O: Lower<Args = Fixed<2>, Outputs = Fixed<1>>>(
    op: &O,
    args: [Concrete<K>; 2],
    order: Order,
) -> Concrete<K> {
    match [&args[0].0, &args[1].0] {
        [Value::Spread(_), _] | [_, Value::Spread(_)] => on_samples(args, order, &|args| op.call(args)),
        _ => op.call(args),
    }
}

#[inline(never)]
fn on_samples<K: Kernels>(
    args: [Concrete<K>; 2],
    order: Order,
    kernel: &dyn Fn([Concrete<K>; 2]) -> Concrete<K>,
) -> Concrete<K> {
    // The backend has its own words for operands that do not fit.
    let Ok(shape) = args[0].shape().broadcast(&args[1].shape()) else { return kernel(args) };
    let mut samples = args.map(Compact::sample);
    // Backends work in place on the left operand, if it has the size of the result.
    if order == Order::Any && samples[0].shape().count() < samples[1].shape().count() {
        samples.swap(0, 1);
    }
    Compact::spreading(kernel(samples), shape)
}

/// Applies a function of each element alone. A broadcast that is put off stays so.
#[inline]
fn scaling<K: Kernels>(x: Concrete<K>, scale: impl Fn(Concrete<K>) -> Concrete<K>) -> Concrete<K> {
    if let Value::Spread(compact) = x.0 { compact.map(&scale) } else { scale(x) }
}

/// Backends round the number to the type of the tensor first. In `f16` that would make 1e5 infinite and 1e-8 zero,
/// though the result may well be in range.
#[inline]
fn with_scalar<K: Kernels + Kernel<O>, O: Lower<Args = Fixed<1>, Outputs = Fixed<1>>>(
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
