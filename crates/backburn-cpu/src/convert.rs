//! Converts runs of elements to and from `f32`.

use half::f16;

use crate::Element;

/// A boolean becomes zero or not, and an integer its own value.
///
/// # Safety
///
/// `len` elements can be read at `from`, and as many floats written at `to`. The two do not overlap.
pub unsafe fn widen(element: Element, from: *const u8, to: *mut f32, len: usize) {
    match element {
        Element::F32 => to.copy_from_nonoverlapping(from.cast(), len),
        Element::F64 => convert(from.cast(), to, len, |x: f64| x as f32),
        Element::I64 => convert(from.cast(), to, len, |x: i64| x as f32),
        Element::I32 => convert(from.cast(), to, len, |x: i32| x as f32),
        Element::I8 | Element::Bool => dequantize(from.cast(), 1.0, to, len),
        Element::BF16 => dispatch!(|_isa| convert(from.cast(), to, len, |x: u16| f32::from_bits(u32::from(x) << 16))),
        #[cfg(target_arch = "x86_64")]
        Element::F16 if f16c::is_usable() => f16c::widen(from.cast(), to, len),
        Element::F16 => convert(from.cast(), to, len, f16::to_f32_const),
    }
}

/// # Safety
///
/// As for [`widen`].
pub unsafe fn dequantize(from: *const i8, scale: f32, to: *mut f32, len: usize) {
    dispatch!(|_isa| convert(from, to, len, move |x| scale * f32::from(x)));
}

/// Rounds to the nearest float of the type `element`, and at a tie to the even one.
///
/// # Safety
///
/// `len` floats can be read at `from`, and as many elements written at `to`. The two do not overlap.
pub unsafe fn narrow(from: *const f32, element: Element, to: *mut u8, len: usize) {
    match element {
        Element::F32 => from.copy_to_nonoverlapping(to.cast(), len),
        Element::F64 => convert(from, to.cast(), len, f64::from),
        Element::BF16 => dispatch!(|_isa| convert(from, to.cast(), len, round_to_bf16)),
        #[cfg(target_arch = "x86_64")]
        Element::F16 if f16c::is_usable() => f16c::narrow(from, to.cast(), len),
        Element::F16 => convert(from, to.cast(), len, f16::from_f32_const),
        Element::I64 | Element::I32 | Element::I8 | Element::Bool => unreachable!("only floats are computed"),
    }
}

/// `half` has this too, with branches that keep a loop from being vectorised.
#[inline(always)]
fn round_to_bf16(x: f32) -> u16 {
    const QUIET: u32 = 1 << 22;
    let bits = x.to_bits();
    let rounded = if x.is_nan() { bits | QUIET } else { bits.wrapping_add(0x7fff + (bits >> 16 & 1)) };
    (rounded >> 16) as u16
}

#[inline(always)]
unsafe fn convert<A, B>(from: *const A, to: *mut B, len: usize, one: impl Fn(A) -> B) {
    for index in 0..len {
        to.add(index).write(one(from.add(index).read()));
    }
}

/// `half` has these instructions too, behind a call for every eight elements.
#[cfg(target_arch = "x86_64")]
mod f16c {
    use std::arch::x86_64::*;

    use super::{convert, f16};
    use crate::InstructionSet;

    pub fn is_usable() -> bool {
        InstructionSet::current() != InstructionSet::Portable && is_x86_feature_detected!("f16c")
    }

    #[target_feature(enable = "avx,f16c")]
    pub unsafe fn widen(from: *const f16, to: *mut f32, len: usize) {
        let whole = len / 8 * 8;
        for start in (0..whole).step_by(8) {
            _mm256_storeu_ps(to.add(start), _mm256_cvtph_ps(_mm_loadu_si128(from.add(start).cast())));
        }
        convert(from.add(whole), to.add(whole), len - whole, f16::to_f32_const);
    }

    #[target_feature(enable = "avx,f16c")]
    pub unsafe fn narrow(from: *const f32, to: *mut f16, len: usize) {
        let whole = len / 8 * 8;
        for start in (0..whole).step_by(8) {
            let halves = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_loadu_ps(from.add(start)));
            _mm_storeu_si128(to.add(start).cast(), halves);
        }
        convert(from.add(whole), to.add(whole), len - whole, f16::from_f32_const);
    }
}
