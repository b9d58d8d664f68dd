//! Where the windows of a convolution lie, as tables of offsets into a padded image.

use std::ops::Range;

use super::{Axis, Sizes};
use crate::Element;
use crate::copy::Move;
use crate::transpose::transpose;

/// `len` numbers from `first`, `step` apart.
#[derive(Clone, Copy)]
struct Progression {
    first: isize,
    step: isize,
    len: usize,
}

impl Progression {
    fn new(first: usize, step: usize, len: usize) -> Self {
        Self { first: first as isize, step: step as isize, len }
    }

    fn at(self, index: usize) -> isize {
        self.first + index as isize * self.step
    }
}

/// The windows along one axis. Tap `t` of window `w` reads the source at `corners[w] + shifts[t]`.
#[derive(Clone, Copy)]
struct Line {
    source: usize,
    target: usize,
    kernel: usize,
    corners: Progression,
    shifts: Progression,
    /// Where each window's result lies in the target.
    places: Progression,
    /// Where each tap lies in the kernel.
    entries: Progression,
}

impl Line {
    fn forward(Axis { input, output, kernel, stride, padding, dilation }: Axis) -> Self {
        let shifts = Progression { first: -(padding as isize), step: dilation as isize, len: kernel };
        let (corners, places, entries) =
            (Progression::new(0, stride, output), Progression::new(0, 1, output), Progression::new(0, 1, kernel));
        Self { source: input, target: output, kernel, corners, shifts, places, entries }
    }

    /// For the pixels of the input whose position leaves `remainder` by the stride. Only some taps reach those.
    fn backward(Axis { input, output, kernel, stride, padding, dilation }: Axis, remainder: usize) -> Self {
        let distance = |tap: usize| (remainder + padding) as isize - (tap * dilation) as isize;
        let taps: Vec<usize> = (0..kernel).filter(|&tap| distance(tap) % stride as isize == 0).collect();
        let (first, step) = (taps.first().copied().unwrap_or(0), taps.get(1).map_or(1, |second| second - taps[0]));
        let shifts = Progression {
            first: distance(first) / stride as isize,
            step: -((step * dilation / stride) as isize),
            len: taps.len(),
        };
        let count = (input - remainder).div_ceil(stride);
        let (corners, places) = (Progression::new(0, 1, count), Progression::new(remainder, stride, count));
        Self {
            source: output,
            target: input,
            kernel,
            corners,
            shifts,
            places,
            entries: Progression::new(first, step, taps.len()),
        }
    }

    /// The positions in the source that the padded image covers.
    fn covered(&self) -> Range<isize> {
        let ends = [self.shifts.first, self.shifts.at(self.shifts.len.saturating_sub(1))];
        ends[0].min(ends[1])..ends[0].max(ends[1]) + self.corners.at(self.corners.len - 1) + 1
    }
}

/// The windows of one pass.
pub struct Windows {
    lines: [Line; 3],
    /// The pixels of a padded image.
    pub padded: usize,
    /// The offset in it of each window, and that of each tap within a window.
    pub corners: Vec<usize>,
    pub taps: Vec<usize>,
    /// The place in the target of each window. It is empty if that is the window's own number.
    places: Vec<usize>,
    /// For each row of the source that a window reads: its offset there, and in the padded image.
    rows: Vec<[usize; 2]>,
    row_len: usize,
}

impl Windows {
    pub(super) fn forward(sizes: &Sizes) -> Self {
        Self::new(sizes.axes.map(Line::forward))
    }

    pub(super) fn backward(sizes: &Sizes) -> impl Iterator<Item = Self> {
        let [a, b, c] = sizes.axes;
        let lines = |axis: Axis| (0..axis.stride.min(axis.input)).map(move |remainder| Line::backward(axis, remainder));
        lines(a).flat_map(move |a| lines(b).flat_map(move |b| lines(c).map(move |c| Self::new([a, b, c]))))
    }

    fn new(lines: [Line; 3]) -> Self {
        let covered = lines.each_ref().map(Line::covered);
        let extents = covered.each_ref().map(|covered| covered.len());
        let shifted =
            |axis: usize| Progression { first: lines[axis].shifts.first - covered[axis].start, ..lines[axis].shifts };
        let is_in_order = lines.iter().all(|line| line.places.len == line.target);

        let read = [0, 1, 2].map(|axis| covered[axis].start.max(0)..covered[axis].end.min(lines[axis].source as isize));
        let rows_from = |origin: [isize; 3]| {
            let len = |axis: usize| if axis == 2 { read[2].len().min(1) } else { read[axis].len() };
            [0, 1, 2].map(|axis| Progression { first: read[axis].start - origin[axis], step: 1, len: len(axis) })
        };
        let in_source = lattice(rows_from([0; 3]), lines.map(|line| line.source));
        let in_padded = lattice(rows_from(covered.each_ref().map(|covered| covered.start)), extents);
        Self {
            lines,
            // An odd number of cache lines keeps the channels from competing for the same ones.
            padded: (extents.iter().product::<usize>().div_ceil(16) | 1) * 16,
            corners: lattice(lines.map(|line| line.corners), extents),
            taps: lattice([0, 1, 2].map(shifted), extents),
            places: if is_in_order {
                Vec::new()
            } else {
                lattice(lines.map(|line| line.places), lines.map(|line| line.target))
            },
            rows: in_source.into_iter().zip(in_padded).map(Into::into).collect(),
            row_len: read[2].len(),
        }
    }

    pub fn source_pixels(&self) -> usize {
        self.lines.iter().map(|line| line.source).product()
    }

    pub fn target_pixels(&self) -> usize {
        self.lines.iter().map(|line| line.target).product()
    }

    /// Copies images into the middle of padded ones. A pixel has `depth` floats.
    ///
    /// # Safety
    ///
    /// There are so many images at `from`, and room for as many padded ones at `to`.
    pub unsafe fn pad(&self, from: *const f32, images: usize, depth: usize, to: *mut f32) {
        let (pixels, len) = (self.source_pixels(), self.row_len * depth);
        dispatch!(|isa| for image in 0..images {
            for &[in_source, in_padded] in &self.rows {
                let (from, to) =
                    (from.add((image * pixels + in_source) * depth), to.add((image * self.padded + in_padded) * depth));
                strips!(isa, len, |strip| strip.store(to, strip.load(from)));
            }
        });
    }

    /// Writes the taps of `channels` by `lanes` kernels, which lie `strides` apart, as one row of lanes for each
    /// channel and tap. The rows lie `width` apart.
    ///
    /// # Safety
    ///
    /// There are those kernels at `from`, and room for the rows at `to`.
    pub unsafe fn pack(
        &self,
        from: *const f32,
        [channels, lanes]: [usize; 2],
        strides: [usize; 2],
        to: *mut f32,
        width: usize,
    ) {
        if self.taps.is_empty() {
            return;
        }
        let ([a, b, c], [_, rows, columns]) =
            (self.lines.map(|line| line.entries), self.lines.map(|line| line.kernel as isize));
        let first = (a.first * rows + b.first) * columns + c.first;
        let from_strides =
            [strides[0] as isize, a.step * rows * columns, b.step * columns, c.step, strides[1] as isize];
        let to_strides =
            [self.taps.len() * width, b.len * c.len * width, c.len * width, width, 1].map(|stride| stride as isize);
        let copy = Move::new(&[channels, a.len, b.len, c.len, lanes], &from_strides, &to_strides);
        copy.run(Element::F32, from.offset(first).cast(), to.cast());
    }

    /// Writes the results of some `windows`, which are rows of `sums` that lie `stride` apart, into target images.
    ///
    /// # Safety
    ///
    /// Each row has a sum for each of the `channels`, and as many images can be written at `to`.
    pub unsafe fn unpack(&self, sums: *const f32, stride: usize, windows: Range<usize>, channels: usize, to: *mut f32) {
        let pixels = self.target_pixels();
        if self.places.is_empty() {
            return transpose(
                sums,
                4 * stride as isize,
                [windows.len(), channels],
                to.add(windows.start),
                pixels as isize,
            );
        }
        for channel in 0..channels {
            for (row, &place) in self.places[windows.clone()].iter().enumerate() {
                to.add(channel * pixels + place).write(*sums.add(row * stride + channel));
            }
        }
    }
}

/// The offsets, in an image of these extents, of all points that have a coordinate from each progression.
fn lattice([a, b, c]: [Progression; 3], [_, rows, columns]: [usize; 3]) -> Vec<usize> {
    let mut offsets = Vec::with_capacity(a.len * b.len * c.len);
    for (layer, row) in (0..a.len).flat_map(|layer| (0..b.len).map(move |row| (layer, row))) {
        let start = (a.at(layer) * rows as isize + b.at(row)) * columns as isize;
        offsets.extend((0..c.len).map(|column| (start + c.at(column)) as usize));
    }
    offsets
}

/// `offsets` once for each of `times` images that lie `stride` apart.
pub fn repeated(offsets: &[usize], times: usize, stride: usize) -> Vec<usize> {
    let mut all = Vec::with_capacity(times * offsets.len());
    (0..times).for_each(|image| all.extend(offsets.iter().map(|offset| image * stride + offset)));
    all
}
