//! Elementary functions of vectors, without branches.
//!
//! Each reduces its argument to a short interval and evaluates a polynomial there. The coefficients are minimax fits
//! of the relative error, highest power first. `tests/maps.rs` holds each function to its bound.

use std::f32::consts::{FRAC_1_PI, LOG2_E, SQRT_2};

use crate::simd::{Isa, Lanes};

/// Adding this rounds a small number to an integer, which is then in the low bits of the sum.
const ROUND: f32 = 12_582_912.0;

/// The logarithm of two as a sum. A product of the first term with an exponent is exact.
const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];

const MANTISSA_BITS: u32 = 23;
const BIAS: u32 = 127;

impl<S: Isa> Lanes<S> {
    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
        let mut sum = self.mul_add(coefficients[0], coefficients[1]);
        for power in 2..N {
            sum = sum.mul_add(self, coefficients[power]);
        }
        sum
    }

    #[inline(always)]
    pub fn exp(self) -> Self {
        // Lanes whose result is zero compute with zero, since an underflow is slow on some processors.
        let vanishes = self.below(-104.0);
        let x = vanishes.select(0.0, self.above(89.0).select(89.0, self));
        let rounded = x.mul_add(LOG2_E, ROUND);
        let exponent = rounded - ROUND;
        let rest = exponent.mul_add(-LN_2[1], exponent.mul_add(-LN_2[0], x));
        let power =
            rest.polynomial([1.381_446_7e-3, 8.368_781e-3, 4.166_839_3e-2, 0.166_665_2, 0.499_999_94, 1.0, 1.0]);
        vanishes.select(0.0, S::scale(power, exponent, rounded))
    }

    #[inline(always)]
    pub fn log(self) -> Self {
        const SHIFT: f32 = (1 << MANTISSA_BITS) as f32;
        const LEAST: u32 = (SQRT_2 / 2.0).to_bits();
        let is_subnormal = self.below(f32::MIN_POSITIVE);
        let bits = is_subnormal.select(self * SHIFT, self).bits_add(1.0_f32.to_bits() - LEAST);
        let offset = is_subnormal.select(SHIFT + (BIAS + MANTISSA_BITS) as f32, SHIFT + BIAS as f32);
        let exponent = bits.bits_shr(MANTISSA_BITS).bits_or(SHIFT) - offset;
        let mantissa = bits.bits_and((1_u32 << MANTISSA_BITS) - 1).bits_add(LEAST);

        // `log m = 2 atanh((m - 1) / (m + 1))`
        let ratio = (mantissa - 1.0) / (mantissa + 1.0);
        let of_mantissa = ratio * (ratio * ratio).polynomial([0.298_745_96, 0.399_774_43, 0.666_667_76, 2.0]);
        let log = exponent.mul_add(LN_2[0], exponent.mul_add(LN_2[1], of_mantissa));
        let log = self.at_most(0.0).select(self.equals(0.0).select(f32::NEG_INFINITY, f32::NAN), log);
        self.below(f32::INFINITY).select(log, self)
    }

    #[inline(always)]
    pub fn log1p(self) -> Self {
        let sum = self + 1.0;
        let lost_by_rounding = (self - (sum - 1.0)) / sum;
        sum.log() + lost_by_rounding.abs().below(1.0).select(lost_by_rounding, 0.0)
    }

    #[inline(always)]
    pub fn sigmoid(self) -> Self {
        let small = (-self.abs()).exp();
        self.below(0.0).select(small, 1.0) / (small + 1.0)
    }

    #[inline(always)]
    pub fn log_sigmoid(self) -> Self {
        self.below(0.0).select(self, 0.0) - (-self.abs()).exp().log1p()
    }

    #[inline(always)]
    pub fn tanh(self) -> Self {
        let (size, square) = (self.abs(), self * self);
        let near = square.polynomial([-5.716_591_6e-3, 2.065_02e-2, -5.374_338_5e-2, 0.133_314_91, -0.333_332_84]);
        let far = 1.0 - 2.0 / ((size + size).exp() + 1.0);
        size.below(0.625).select((near * square).mul_add(size, size), far).signed_like(self)
    }

    /// Of a size `a`: the share of the normal distribution above it, and `exp(-a² / 2)`.
    #[inline(always)]
    fn normal_tail(self, half_square: Self) -> (Self, Self) {
        const FIT: [f32; 9] = [
            2.517_489_3e-2,
            -0.150_111_14,
            0.290_471_05,
            -0.199_215_98,
            0.197_136_25,
            3.494_067_5e-2,
            0.103_218_146,
            9.859_323_5e-2,
            9.979_284e-2,
        ];
        let (bell, t) = ((-half_square).exp(), 1.0 / self.mul_add(0.25, 1.0));
        (t.polynomial(FIT) * t * bell, bell)
    }

    #[inline(always)]
    pub fn erf(self) -> Self {
        const FIT: [f32; 6] = [
            -6.761_097e-4,
            5.115_981_7e-3,
            -2.683_543_4e-2,
            0.112_833_93,
            -0.376_126_2,
            std::f32::consts::FRAC_2_SQRT_PI,
        ];
        let (size, square) = (self.abs(), self * self);
        let far = (size * SQRT_2).normal_tail(square).0.mul_add(-2.0, 1.0);
        size.below(0.75).select(size * square.polynomial(FIT), far).signed_like(self)
    }

    /// The cumulative function and the density of the normal distribution.
    #[inline(always)]
    pub fn normal(self) -> (Self, Self) {
        const PEAK_DENSITY: f32 = 0.398_942_3;
        let (tail, bell) = self.abs().normal_tail(self * self * 0.5);
        (self.below(0.0).select(tail, 1.0 - tail), bell * PEAK_DENSITY)
    }

    #[inline(always)]
    pub fn sin(self) -> Self {
        self.wave(0.0, f32::sin)
    }

    #[inline(always)]
    pub fn cos(self) -> Self {
        self.wave(0.5, f32::cos)
    }

    /// `sin(self + phase * π)`. Arguments too large to be reduced here go to `exact`.
    #[inline(always)]
    fn wave(mut self, phase: f32, exact: fn(f32) -> f32) -> Self {
        const LARGEST: f32 = 4096.0;
        // A product of any term but the last with the number of half turns is exact.
        const PI: [f32; 4] = [201.0 / 64.0, 9.675_026e-4, 1.509_906_7e-7, 5.126_688e-12];
        let rounded = self.mul_add(FRAC_1_PI, phase) + ROUND;
        let (half_turns, mut rest) = (rounded - ROUND - phase, self);
        for term in 0..PI.len() {
            rest = half_turns.mul_add(-PI[term], rest);
        }
        let square = rest * rest;
        let fit = square.polynomial([-2.388_298_4e-8, 2.752_505_5e-6, -1.984_086_3e-4, 8.333_331e-3, -0.166_666_67]);
        let mut wave = (fit * square).mul_add(rest, rest).bits_xor(rounded.bits_shl(31_u32));
        if self.abs().above(LARGEST).select(1.0, 0.0).total() > 0.0 {
            for lane in 0..S::LANES {
                let x = self.as_mut_slice()[lane];
                if x.abs() > LARGEST {
                    wave.as_mut_slice()[lane] = exact(x);
                }
            }
        }
        wave
    }
}
