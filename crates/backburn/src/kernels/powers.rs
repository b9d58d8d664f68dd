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
    let zeros = B::int_mul_scalar(B::int_add(base.clone(), exponents.clone()), 0.into());
    let (mut square, exponents) = (B::int_add(base, zeros.clone()), B::int_add(exponents, zeros.clone()));
    let is_fraction = B::bool_and(
        B::int_lower_elem(exponents.clone(), 0.into(), dtype),
        B::int_greater_elem(B::int_abs(square.clone()), 1.into(), dtype),
    );
    let mut power = B::int_add_scalar(zeros, 1.into());
    for bit in 0..=6 {
        let bits = match bit {
            6 => B::bitwise_right_shift_scalar(exponents.clone(), bit.into()),
            _ => B::bitwise_and_scalar(exponents.clone(), (1 << bit).into()),
        };
        power = B::int_mul(power, B::int_mask_fill(square.clone(), B::int_equal_elem(bits, 0.into(), dtype), 1.into()));
        square = B::int_mul(square.clone(), square);
    }
    B::int_mask_fill(power, is_fraction, 0.into())
}
