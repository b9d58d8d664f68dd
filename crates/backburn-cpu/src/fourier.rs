//! The Fourier transform of real signals along the last axis, and its inverse. Their length is a power of two.
//!
//! Each lane holds a signal of its own, so a butterfly is plain arithmetic on whole vectors, at every stage.

use std::f64::consts::TAU;

use crate::stream::rounded;
use crate::threads::{self, Shared};
use crate::transpose::transpose;
use crate::view::{common_element, count};
use crate::{Array, Shape, View};

const LANES: usize = 16;

/// A longer signal would take the lanes out of the cache.
const LONGEST: usize = 1 << 13;

/// The real and imaginary parts of the `len / 2 + 1` bins of signals of `len` samples.
pub fn rfft(signals: &View, len: usize) -> Option<[Array; 2]> {
    let (element, bins) = (common_element([signals])?, len / 2 + 1);
    let (rows, shape) = resized(signals, len, bins).filter(|_| is_covered(len))?;
    let (parts, signals) = ([(); 2].map(|()| signals.result_floats(rows * bins)), signals.floats());
    let (results, signals) = (parts.each_ref().map(|part| Shared(part.ptr::<f32>())), &*signals);
    each_block(rows, len, &|block, first, rows| {
        load(&signals[first * len..][..rows * len], len, &mut block.re);
        block.im.fill([0.0; LANES]);
        block.transform();
        for (part, result) in [&block.re, &block.im].into_iter().zip(&results) {
            // SAFETY: the result has so many bins for each signal, and these signals belong to this block alone.
            unsafe { store(&part[..bins], rows, result.at(first * bins)) };
        }
    });
    // SAFETY: the blocks have written every signal.
    Some(parts.map(|part| unsafe { rounded(part, &shape, element) }))
}

/// The signals of `len` samples that have those bins. The imaginary parts of the first and the last are ignored.
pub fn irfft(re: &View, im: &View, len: usize) -> Option<Array> {
    let (element, bins) = (common_element([re, im])?, len / 2 + 1);
    let (rows, shape) = resized(re, bins, len).filter(|_| is_covered(len) && re.shape == im.shape)?;
    let (buffer, re, im) = (re.result_floats(rows * len), re.floats(), im.floats());
    let (result, re, im) = (Shared(buffer.ptr::<f32>()), &*re, &*im);
    each_block(rows, len, &|block, first, rows| {
        load(&re[first * bins..][..rows * bins], bins, &mut block.re);
        load(&im[first * bins..][..rows * bins], bins, &mut block.im);
        // The inverse is the transform of the conjugate spectrum, whose upper half mirrors the lower.
        (block.im[0], block.im[len / 2]) = ([0.0; LANES], [0.0; LANES]);
        for bin in 1..len / 2 {
            (block.re[len - bin], block.im[len - bin]) = (block.re[bin], block.im[bin]);
            block.im[bin] = block.im[bin].map(|part| -part);
        }
        block.transform();
        block.re.as_flattened_mut().iter_mut().for_each(|sample| *sample *= 1.0 / len as f32);
        // SAFETY: as in `rfft`.
        unsafe { store(&block.re, rows, result.at(first * len)) };
    });
    // SAFETY: the blocks have written every signal.
    Some(unsafe { rounded(buffer, &shape, element) })
}

fn is_covered(len: usize) -> bool {
    len.is_power_of_two() && (2..=LONGEST).contains(&len)
}

/// The rows of `x`, if they have the length `from`, and its shape with rows of the length `to`.
fn resized(x: &View, from: usize, to: usize) -> Option<(usize, Shape)> {
    let (_, outer) = x.shape.split_last().filter(|(len, _)| **len == from)?;
    Some((count(x.shape)? / from, outer.iter().copied().chain([to]).collect()))
}

/// Gives `work` room for a block of signals, the first of them and their number.
fn each_block(rows: usize, len: usize, work: &(dyn Fn(&mut Block, usize, usize) + Sync)) {
    let twiddle = |step: usize| (-TAU * step as f64 / len as f64).sin_cos();
    let twiddles: Vec<_> = (0..len / 2).map(twiddle).map(|(sin, cos)| [cos as f32, sin as f32]).collect();
    threads::split(rows.div_ceil(LANES), rows * len * 16 * len.ilog2() as usize, &|blocks| {
        let mut block = Block { re: vec![[0.0; LANES]; len], im: vec![[0.0; LANES]; len], twiddles: &twiddles };
        blocks.map(|block| block * LANES).for_each(|first| work(&mut block, first, LANES.min(rows - first)));
    });
}

/// Puts each of the `rows`, which have `len` entries, into a lane.
fn load(rows: &[f32], len: usize, lanes: &mut [[f32; LANES]]) {
    assert!(rows.len() <= LANES * len && len <= lanes.len());
    // SAFETY: that is room for the transpose.
    unsafe {
        transpose(rows.as_ptr(), 4 * len as isize, [rows.len() / len, len], lanes.as_mut_ptr().cast(), LANES as isize)
    }
}

/// Writes the first `rows` lanes as rows.
///
/// # Safety
///
/// `to` has room for them.
unsafe fn store(lanes: &[[f32; LANES]], rows: usize, to: *mut f32) {
    transpose(lanes.as_ptr().cast(), 4 * LANES as isize, [lanes.len(), rows], to, lanes.len() as isize);
}

/// Complex signals, side by side.
struct Block<'a> {
    re: Vec<[f32; LANES]>,
    im: Vec<[f32; LANES]>,
    twiddles: &'a [[f32; 2]],
}

impl Block<'_> {
    /// Radix two, by decimation in frequency, which leaves the bins in the order of their reversed bits.
    fn transform(&mut self) {
        let (re, im, twiddles) = (&mut self.re[..], &mut self.im[..], self.twiddles);
        let (len, bits) = (re.len(), re.len().ilog2());
        dispatch!(|_isa| {
            for stage in 0..bits {
                let half = len >> (stage + 1);
                for pair in 0..len / 2 {
                    let step = pair & (half - 1);
                    let (low, [cos, sin]) = (2 * pair - step, twiddles[step << stage]);
                    let ([mut a, mut b], [mut c, mut d]) = ([re[low], im[low]], [re[low + half], im[low + half]]);
                    for lane in 0..LANES {
                        let (x, y) = (a[lane] - c[lane], b[lane] - d[lane]);
                        (a[lane], b[lane]) = (a[lane] + c[lane], b[lane] + d[lane]);
                        (c[lane], d[lane]) = (x * cos - y * sin, x * sin + y * cos);
                    }
                    (re[low], im[low], re[low + half], im[low + half]) = (a, b, c, d);
                }
            }
            for bin in 0..len {
                let place = bin.reverse_bits() >> (usize::BITS - bits);
                if bin < place {
                    (re[bin], re[place], im[bin], im[place]) = (re[place], re[bin], im[place], im[bin]);
                }
            }
        });
    }
}
