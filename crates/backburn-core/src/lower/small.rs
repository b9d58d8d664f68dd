//! Arithmetic on small tensors without a kernel, whose call would take far longer than its loop.
//!
//! Each function is one operation of IEEE's, so it has the same bits as any kernel.

use super::Runtime;
use super::prelude::*;

/// The most elements of a small tensor.
const FEW: usize = 256;

#[inline(always)]
pub fn is_small<K: Runtime>(float: &K::Float) -> bool {
    K::with_shape(float, |shape| shape.iter().product::<usize>() <= FEW)
}

/// `function` of each element if `x` is small, and else `otherwise`.
#[inline(always)]
pub fn map_or<K: Kernels>(
    mut x: Concrete<K>,
    function: impl Fn(f32) -> f32,
    otherwise: impl FnOnce(Concrete<K>) -> Concrete<K>,
) -> Concrete<K> {
    if K::can(Capability::CpuKernels)
        && let Value::Float(float) = &mut x.0
        && is_small::<K>(float)
        && let Some(floats) = K::floats_mut(float)
    {
        floats.iter_mut().for_each(|x| *x = function(*x));
        return x;
    }
    out_of_line(x, otherwise)
}

/// The same for two operands of one shape, of which either may take the result.
#[inline(always)]
pub fn zip_or<K: Kernels>(
    mut a: Concrete<K>,
    mut b: Concrete<K>,
    function: impl Fn(f32, f32) -> f32,
    otherwise: impl FnOnce([Concrete<K>; 2]) -> Concrete<K>,
) -> Concrete<K> {
    if K::can(Capability::CpuKernels)
        && let (Value::Float(left), Value::Float(right)) = (&mut a.0, &mut b.0)
        && is_small::<K>(left)
        && K::with_shape(left, |left| K::with_shape(right, |right| left.iter().eq(right)))
    {
        if K::is_unique(left) || !K::is_unique(right) {
            if update::<K>(left, right, function) {
                return a;
            }
        } else if update::<K>(right, left, |b, a| function(a, b)) {
            return b;
        }
    }
    out_of_line([a, b], otherwise)
}

#[inline(always)]
fn update<K: Kernels>(target: &mut K::Float, other: &K::Float, function: impl Fn(f32, f32) -> f32) -> bool {
    let Some(other) = K::floats(other) else { return false };
    let Some(target) = K::floats_mut(target) else { return false };
    target.iter_mut().zip(other).for_each(|(x, &y)| *x = function(*x, y));
    true
}

#[inline(never)]
fn out_of_line<A, T>(args: A, run: impl FnOnce(A) -> T) -> T {
    run(args)
}
