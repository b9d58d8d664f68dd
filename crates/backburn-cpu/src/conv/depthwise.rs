//! Convolutions in which each channel has a filter of its own. The lanes of a vector are the channels of one pixel.

use super::windows::Windows;
use super::{Pass, Sizes};
use crate::Buffer;
use crate::product::tile::DEPTH;
use crate::simd::{self, Isa, Lanes, MOST_LANES};
use crate::threads::{self, PASS, Shared};
use crate::transpose::transpose;

/// A padded image of one vector of channels.
struct Image<'a> {
    windows: &'a Windows,
    lanes: usize,
    turned: Buffer,
    padded: Buffer,
}

impl<'a> Image<'a> {
    fn new(windows: &'a Windows, lanes: usize) -> Self {
        Self {
            windows,
            lanes,
            turned: Buffer::zeros(windows.source_pixels() * lanes),
            padded: Buffer::zeros(windows.padded * lanes),
        }
    }

    unsafe fn load(&self, from: *const f32, channels: usize) {
        let pixels = self.windows.source_pixels();
        transpose(from, 4 * pixels as isize, [channels, pixels], self.turned.ptr(), self.lanes as isize);
        self.windows.pad(self.turned.ptr(), 1, self.lanes, self.padded.ptr());
    }

    /// For each of `rows`, adds up the pixels at that offset plus each of `terms`, times that term's vector of
    /// `factors`. The sums start from vectors that lie `start_step` floats apart.
    unsafe fn sum(
        &self,
        rows: &[usize],
        terms: &[usize],
        factors: *const f32,
        (start, start_step): (*const f32, usize),
        to: *mut f32,
    ) {
        /// Enough sums to hide the latency of an addition.
        const ROWS: usize = 5;
        let image = self.padded.ptr::<f32>().cast_const();
        dispatch!(|isa| for first in (0..rows.len()).step_by(ROWS) {
            let (lanes, mut sums, mut corners) = (isa.lanes(), [Lanes::splat(isa, 0.0); ROWS], [image; ROWS]);
            for row in 0..ROWS {
                corners[row] = image.add(rows[(first + row).min(rows.len() - 1)] * lanes);
            }
            for term in 0..terms.len() {
                let factor = Lanes::load(isa, factors.add(term * lanes));
                for row in 0..ROWS {
                    sums[row] = Lanes::load(isa, corners[row].add(terms[term] * lanes)).mul_add(factor, sums[row]);
                }
            }
            for row in 0..ROWS {
                if first + row < rows.len() {
                    (sums[row] + Lanes::load(isa, start.add((first + row) * start_step)))
                        .store(to.add((first + row) * lanes));
                }
            }
        });
    }
}

fn work(sizes: &Sizes, windows: &Windows) -> usize {
    (sizes.batch * sizes.groups * windows.corners.len()).saturating_mul(4 * windows.taps.len() + 3 * PASS)
}

/// # Safety
///
/// The pass has the arrays that its sizes describe, and the windows are those of the same sizes.
pub unsafe fn slide(pass: &Pass, windows: &Windows) {
    let (Sizes { batch, groups, .. }, lanes, taps) = (*pass.sizes, simd::lanes(), pass.sizes.taps());
    threads::split(groups.div_ceil(lanes) * batch, work(pass.sizes, windows), &|range| {
        let (image, filters, sums) =
            (Image::new(windows, lanes), Buffer::zeros(taps * lanes), Buffer::floats(DEPTH * lanes));
        for (vector, items) in threads::groups(range, batch) {
            let (first, channels, mut bias) = (vector * lanes, lanes.min(groups - vector * lanes), [0.0; MOST_LANES]);
            windows.pack(pass.weight.as_ptr().add(first * taps), [1, channels], [0, taps], filters.ptr(), lanes);
            pass.bias.inspect(|all| bias[..channels].copy_from_slice(&all[first..first + channels]));
            for plane in items.map(|item| item * groups + first) {
                image.load(pass.source.as_ptr().add(plane * windows.source_pixels()), channels);
                for (block, corners) in windows.corners.chunks(DEPTH).enumerate() {
                    image.sum(corners, &windows.taps, filters.ptr(), (bias.as_ptr(), 0), sums.ptr());
                    let own = block * DEPTH..block * DEPTH + corners.len();
                    windows.unpack(sums.ptr(), lanes, own, channels, pass.result.at(plane * windows.target_pixels()));
                }
            }
        }
    });
}

/// Writes the gradient of the weight.
///
/// # Safety
///
/// The arrays are those that the sizes describe, and the windows are those of the forward pass.
pub unsafe fn correlate(sizes: &Sizes, windows: &Windows, x: &[f32], grad: &[f32], result: Shared<f32>) {
    let (Sizes { batch, groups, .. }, lanes, taps, count) =
        (*sizes, simd::lanes(), sizes.taps(), windows.corners.len());
    threads::split(groups.div_ceil(lanes), work(sizes, windows), &|vectors| {
        let (image, factors) = (Image::new(windows, lanes), Buffer::zeros(DEPTH * lanes));
        for first in vectors.map(|vector| vector * lanes) {
            let (channels, sums) = (lanes.min(groups - first), Buffer::zeros(taps * lanes));
            for plane in (0..batch).map(|item| item * groups + first) {
                image.load(x.as_ptr().add(plane * windows.source_pixels()), channels);
                for (block, corners) in windows.corners.chunks(DEPTH).enumerate() {
                    let from = grad.as_ptr().add(plane * count + block * DEPTH);
                    transpose(from, 4 * count as isize, [channels, corners.len()], factors.ptr(), lanes as isize);
                    image.sum(&windows.taps, corners, factors.ptr(), (sums.ptr(), lanes), sums.ptr());
                }
            }
            transpose(sums.ptr(), 4 * lanes as isize, [taps, channels], result.at(first * taps), taps as isize);
        }
    });
}
