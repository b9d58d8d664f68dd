//! Convolutions that mix channels, on the tiles of a product.

use super::windows::{Windows, repeated};
use super::{Pass, Sizes};
use crate::Buffer;
use crate::product::tile::{Block, DEPTH, Indirect, Panels, Start, Tiling, WIDTH};
use crate::threads::{self, Shared};
use crate::transpose::transpose;

/// The windows in a block.
const WINDOWS: usize = DEPTH;

/// Small images are padded several at a time, so that a block has enough windows.
fn images_in_chunk(sizes: &Sizes, windows: &Windows) -> usize {
    (WINDOWS / windows.corners.len()).clamp(1, sizes.batch)
}

fn work(sizes: &Sizes, windows: &Windows) -> usize {
    let factors = [sizes.batch, sizes.groups, sizes.inputs, sizes.outputs, windows.corners.len(), windows.taps.len()];
    factors.into_iter().fold(2, usize::saturating_mul)
}

/// # Safety
///
/// The pass has the arrays that its sizes describe, and the windows are those of the same sizes.
pub unsafe fn slide(pass: &Pass, windows: &Windows) {
    let Pass { sizes, sources, targets, .. } = *pass;
    let (tiling, images, count) = (Tiling::of(targets), images_in_chunk(sizes, windows), windows.corners.len());
    let corners = repeated(&windows.corners, images, sources * windows.padded);
    let taps = repeated(&windows.taps, sources, windows.padded);
    let (terms, lanes) = (taps.len(), targets.next_multiple_of(tiling.width));

    let floats = sizes.groups * lanes * terms;
    let packed = if lanes == targets { Buffer::floats(floats) } else { Buffer::zeros(floats) };
    for group in 0..sizes.groups {
        for lane in (0..targets).step_by(tiling.width) {
            let from = pass.weight.as_ptr().add(group * sources * targets * sizes.taps() + lane * pass.target_stride);
            let (size, to) =
                ([sources, tiling.width.min(targets - lane)], packed.ptr::<f32>().add((group * lanes + lane) * terms));
            windows.pack(from, size, [pass.source_stride, pass.target_stride], to, tiling.width);
        }
    }

    let (chunks, blocks) = (sizes.batch.div_ceil(images), corners.len().div_ceil(WINDOWS));
    threads::split(sizes.groups * chunks * blocks, work(sizes, windows), &|range| {
        let (padded, stride) = (Buffer::zeros(images * sources * windows.padded), lanes.min(WIDTH));
        let sums = Buffer::floats(WINDOWS.min(corners.len()) * stride);
        for (item, blocks) in threads::groups(range, blocks) {
            let (group, first) = (item / chunks, item % chunks * images);
            let images = images.min(sizes.batch - first);
            let plane = |image: usize, channels: usize| ((first + image) * sizes.groups + group) * channels;
            for image in 0..images {
                let from = pass.source.as_ptr().add(plane(image, sources) * windows.source_pixels());
                windows.pad(from, sources, 1, padded.ptr::<f32>().add(image * sources * windows.padded));
            }
            for row in blocks.map(|block| block * WINDOWS) {
                let rows = WINDOWS.min(images * count - row);
                for column in (0..targets).step_by(WIDTH) {
                    let columns = WIDTH.min(targets - column);
                    let start = pass.bias.map_or(Start::Zero, |bias| Start::Rows(bias[group * targets..].as_ptr(), 0));
                    // Pixels that no tap reaches still get their bias.
                    for term in (0..terms.max(1)).step_by(DEPTH) {
                        let left = Indirect {
                            first: padded.ptr(),
                            rows: corners[row..].as_ptr(),
                            terms: taps[term..].as_ptr(),
                        };
                        let first = packed.ptr::<f32>().add((group * lanes + column) * terms + term * tiling.width);
                        let right = Panels { first, term_stride: tiling.width, column_stride: terms };
                        let (terms, start) = (DEPTH.min(terms - term), start.at(term, [0, column]));
                        Block { tiling, rows, columns, terms, left, right, start, result: sums.ptr(), stride }
                            .multiply();
                    }
                    for (image, own) in threads::groups(row..row + rows, count) {
                        let from = sums.ptr::<f32>().add((image * count + own.start - row) * stride);
                        let to = pass.result.at((plane(image, targets) + column) * windows.target_pixels());
                        windows.unpack(from, stride, own, columns, to);
                    }
                }
            }
        }
    });
}

/// Writes the gradient of the weight. Threads share the channels of the input, so no sum is split between them.
///
/// # Safety
///
/// The arrays are those that the sizes describe, and the windows are those of the forward pass.
pub unsafe fn correlate(sizes: &Sizes, windows: &Windows, x: &[f32], grad: &[f32], result: Shared<f32>) {
    let Sizes { batch, groups, inputs, outputs, .. } = *sizes;
    let (tiling, images, count) = (Tiling::of(outputs), images_in_chunk(sizes, windows), windows.corners.len());
    let (lanes, filter) = (outputs.next_multiple_of(tiling.width), inputs * windows.taps.len());
    threads::split(groups * inputs, work(sizes, windows), &|range| {
        let depth = WINDOWS.min(images * count);
        let panels = Buffer::zeros(depth * lanes.min(WIDTH));
        for (group, channels) in threads::groups(range, inputs) {
            let taps = repeated(&windows.taps, channels.len(), windows.padded);
            let corners = repeated(&windows.corners, images, channels.len() * windows.padded);
            let (padded, sums) =
                (Buffer::zeros(images * channels.len() * windows.padded), Buffer::floats(taps.len() * lanes));
            for first in (0..batch).step_by(images) {
                let images = images.min(batch - first);
                let plane = |image: usize, channels: usize| ((first + image) * groups + group) * channels;
                for image in 0..images {
                    let from = x.as_ptr().add((plane(image, inputs) + channels.start) * windows.source_pixels());
                    windows.pad(
                        from,
                        channels.len(),
                        1,
                        padded.ptr::<f32>().add(image * channels.len() * windows.padded),
                    );
                }
                for term in (0..images * count).step_by(WINDOWS) {
                    let terms = WINDOWS.min(images * count - term);
                    for column in (0..outputs).step_by(WIDTH) {
                        let columns = WIDTH.min(outputs - column);
                        for (image, own) in threads::groups(term..term + terms, count) {
                            for lane in (0..columns).step_by(tiling.width) {
                                let from =
                                    grad.as_ptr().add((plane(image, outputs) + column + lane) * count + own.start);
                                let to = panels
                                    .ptr::<f32>()
                                    .add(lane * depth + (image * count + own.start - term) * tiling.width);
                                let size = [tiling.width.min(columns - lane), own.len()];
                                transpose(from, 4 * count as isize, size, to, tiling.width as isize);
                            }
                        }
                        let left =
                            Indirect { first: padded.ptr(), rows: taps.as_ptr(), terms: corners[term..].as_ptr() };
                        let right = Panels { first: panels.ptr(), term_stride: tiling.width, column_stride: depth };
                        let (start, result) =
                            (Start::Zero.at(first + term, [0, column]), sums.ptr::<f32>().add(column));
                        Block { tiling, rows: taps.len(), columns, terms, left, right, start, result, stride: lanes }
                            .multiply();
                    }
                }
            }
            let to = result.at(group * outputs * filter + channels.start * windows.taps.len());
            transpose(sums.ptr(), 4 * lanes as isize, [taps.len(), outputs], to, filter as isize);
        }
    });
}
