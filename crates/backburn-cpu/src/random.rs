//! Dropout's draws.

use crate::stream::{Cut, Stream};
use crate::threads::PASS;
use crate::view::count;
use crate::{Array, Element};

/// Ones with the given probability, and zeros elsewhere.
///
/// Each is a hash of its position under `key`, which should be drawn anew for each call. So no state is carried along,
/// and any number of lanes and threads gives the same draws.
pub fn bernoulli(shape: &[usize], element: Element, probability: f64, key: [u32; 3]) -> Option<Array> {
    /// A block must not straddle a multiple of 2³², since only the low bits of a position are counted in lanes.
    const BLOCK: usize = 2048;
    count(shape).filter(|_| element.is_computed() && (0.0..=1.0).contains(&probability))?;
    let (array, threshold) = (Array::uninit(shape, element), (probability * f64::from(1_u32 << 31)).round() as u32);
    let stream = Stream { shape, element, cut: Cut::Every(BLOCK), work: 2 * PASS };
    // SAFETY: each element of a block is written, and the array has room for all blocks.
    unsafe {
        stream.run_into(array.buffer.ptr(), &[], &|block| {
            let (low, high) = (block.position as u32, mix(key[2] ^ (block.position as u64 >> 32) as u32));
            dispatch!(|_isa| for index in 0..block.len {
                let hash = mix(mix(mix((low + index as u32) ^ key[0]).wrapping_add(key[1])) ^ high);
                block.result.add(index).write(if hash >> 1 < threshold { 1.0 } else { 0.0 });
            });
        });
    }
    Some(array)
}

/// The finaliser of MurmurHash3: a bijection in which each bit changes about half of the others.
#[inline(always)]
fn mix(x: u32) -> u32 {
    let x = (x ^ x >> 16).wrapping_mul(0x85eb_ca6b);
    let x = (x ^ x >> 13).wrapping_mul(0xc2b2_ae35);
    x ^ x >> 16
}
