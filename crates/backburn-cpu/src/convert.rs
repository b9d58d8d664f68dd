//! Converts runs of elements to and from `f32`.

use std::slice;

use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::Element;

/// `half` takes only initialised slices, so its conversions go through a block of this length.
const BLOCK: usize = 128;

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
        Element::F16 => {
            let mut block = [0.0; BLOCK];
            for (number, halves) in slice::from_raw_parts(from.cast::<f16>(), len).chunks(BLOCK).enumerate() {
                halves.convert_to_f32_slice(&mut block[..halves.len()]);
                to.add(number * BLOCK).copy_from_nonoverlapping(block.as_ptr(), halves.len());
            }
        }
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
        Element::F16 => {
            let mut block = [f16::ZERO; BLOCK];
            for (number, floats) in slice::from_raw_parts(from, len).chunks(BLOCK).enumerate() {
                block[..floats.len()].convert_from_f32_slice(floats);
                to.cast::<f16>().add(number * BLOCK).copy_from_nonoverlapping(block.as_ptr(), floats.len());
            }
        }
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
