//! Powers of integers. Burn's default truncates a float's power, which makes 24 of five squared on a GPU.

use burn_backend::tensor::IntTensor;
use burn_backend::{Scalar, get_device_settings};

use super::prelude::*;

pub fn by_scalar<B: Backend>(base: IntTensor<B>, exponent: Scalar) -> IntTensor<B> {
    if Profile::of::<B>().int_powers {
        return B::int_powi_scalar(base, exponent);
    }
    match exponent.elem::<i64>() {
        count @ 1..=4 => (1..count).fold(base.clone(), |power, _| B::int_mul(power, base.clone())),
        _ => {
            by_ints::<B>(base.clone(), B::int_full(base.shape(), exponent, &B::int_device(&base), base.dtype().into()))
        }
    }
}

/// Squares the base for each bit of the exponent. From the 64th power on, only a base of -1, 0 or 1 does not overflow,
/// so the higher bits count as one.
pub fn by_ints<B: Backend>(base: IntTensor<B>, exponents: IntTensor<B>) -> IntTensor<B> {
    if Profile::of::<B>().int_powers {
        return B::int_powi(base, exponents);
    }
    let dtype = get_device_settings::<B>(&B::int_device(&base)).bool_dtype;
    let zeros = B::int_add(B::int_mul_scalar(base.clone(), 0.into()), B::int_mul_scalar(exponents.clone(), 0.into()));
    let (mut square, exponents) = (B::int_add(base, zeros.clone()), B::int_add(exponents, zeros.clone()));
    let is_fraction = B::bool_and(
        B::int_lower_elem(exponents.clone(), 0.into(), dtype),
        B::int_greater_elem(B::int_abs(square.clone()), 1.into(), dtype),
    );
    let mut bits = B::int_mask_fill(exponents, is_fraction.clone(), 0.into());
    let or_one = |square, bits| B::int_mask_fill(square, B::int_equal_elem(bits, 0.into(), dtype), 1.into());
    let mut power = B::int_add_scalar(zeros, 1.into());
    for _ in 0..6 {
        power = B::int_mul(power, or_one(square.clone(), B::bitwise_and_scalar(bits.clone(), 1.into())));
        bits = B::bitwise_right_shift_scalar(bits, 1.into());
        // A square that is not needed might overflow, at which a debug build of a CPU backend panics.
        square = or_one(square, bits.clone());
        square = B::int_mul(square.clone(), square);
    }
    power = B::int_mul(power, square);
    B::int_mask_fill(power, is_fraction, 0.into())
}
