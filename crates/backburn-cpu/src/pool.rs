//! Pooling over the last one or two axes of `[batch, channels, ..]`.

use std::{hint, iter, slice};

use crate::index::integers;
use crate::stream::rounded;
use crate::threads::{self, PASS, Shared};
use crate::view::{common_element, count, same};
use crate::{Array, Element, View};

/// Which entries each result of a pool stands for.
#[derive(Clone, Copy)]
pub enum Pool<'a> {
    /// A window that slides. Each list has an entry for each spatial axis.
    #[expect(missing_docs, reason = "these are the usual words")]
    Sliding {
        kernel: &'a [usize],
        stride: &'a [usize],
        padding: &'a [usize],
        dilation: &'a [usize],
        counts_padding: bool,
    },
    /// Windows that cover the input as evenly as they can.
    Adaptive,
}

/// The entries of one window along one axis.
#[derive(Clone, Copy)]
struct Window {
    start: usize,
    len: usize,
    step: usize,
    /// What a mean divides by.
    size: usize,
}

impl Window {
    fn entries(self) -> impl Iterator<Item = usize> {
        (0..self.len).map(move |entry| self.start + entry * self.step)
    }
}

/// The windows of a pool, as if it had two axes.
struct Windows {
    down: Vec<Window>,
    across: Vec<Window>,
    width: usize,
    planes: usize,
    pixels: usize,
}

impl Pool<'_> {
    /// The maximum of each window, in the shape `pooled`, and its position in its plane. NaN is the largest.
    pub fn max(self, x: &View, pooled: &[usize]) -> Option<[Array; 2]> {
        let (windows, floats) = (common_element([x]).and(self.windows(x.shape, pooled))?, x.floats());
        let indices = Array::uninit(pooled, Element::I64);
        let (positions, places) = (Shared(indices.buffer.ptr::<i64>()), windows.places());
        // The column that each tap reads in each window. A window that is cut short reads its last one again.
        let column = |tap: usize, window: &Window| window.start + tap.min(window.len - 1) * window.step;
        let widest = windows.across.iter().map(|window| window.len).max()?;
        let taps: Vec<Vec<usize>> =
            (0..widest).map(|tap| windows.across.iter().map(|own| column(tap, own)).collect()).collect();
        let values = planes(x, pooled, x.count, &|plane, maxima| {
            let x = &floats[plane * windows.pixels..][..windows.pixels];
            // SAFETY: this plane of the indices belongs to this thread, and is written before it is read.
            let positions = unsafe {
                positions.at(plane * places).write_bytes(0, places);
                slice::from_raw_parts_mut(positions.at(plane * places), places)
            };
            let rows = iter::zip(maxima.chunks_mut(windows.across.len()), positions.chunks_mut(windows.across.len()));
            for ((maxima, positions), down) in rows.zip(&windows.down) {
                // Each tap goes along the whole row, so that no comparison waits for the one before it.
                for (tap, (row, columns)) in
                    down.entries().flat_map(|row| taps.iter().map(move |tap| (row, tap))).enumerate()
                {
                    for ((most, best), column) in iter::zip(&mut *maxima, &mut *positions).zip(columns) {
                        let position = row * windows.width + column;
                        let wins = (tap == 0) | (x[position] > *most) | x[position].is_nan();
                        let (new, kept) = ((x[position].to_bits(), position as i64), (most.to_bits(), *best));
                        let (bits, position) = hint::select_unpredictable(wins, new, kept);
                        (*most, *best) = (f32::from_bits(bits), position);
                    }
                }
            }
        });
        Some([values, indices])
    }

    /// The mean of each window, in the shape `pooled`.
    pub fn mean(self, x: &View, pooled: &[usize]) -> Option<Array> {
        let (windows, floats) = (common_element([x]).and(self.windows(x.shape, pooled))?, x.floats());
        Some(planes(x, pooled, x.count, &|plane, means| {
            let x = &floats[plane * windows.pixels..][..windows.pixels];
            windows.visit(|place, down, across| {
                let of_row = |row| across.entries().map(|column| x[row * windows.width + column]).sum::<f32>();
                means[place] = down.entries().map(of_row).sum::<f32>() / (down.size * across.size) as f32;
            });
        }))
    }

    /// The gradient of [`mean`](Self::mean), for an operand of the shape `input`.
    pub fn mean_grad(self, grad: &View, input: &[usize]) -> Option<Array> {
        let (windows, floats) = (common_element([grad]).and(self.windows(input, grad.shape))?, grad.floats());
        Some(planes(grad, input, windows.planes * windows.pixels, &|plane, sums| {
            windows.visit(|place, down, across| {
                let share = floats[plane * windows.places() + place] / (down.size * across.size) as f32;
                for row in down.entries() {
                    across.entries().for_each(|column| sums[row * windows.width + column] += share);
                }
            });
        }))
    }

    /// `None` if a window would hold nothing but padding, for which libraries have different conventions.
    fn windows(self, input: &[usize], pooled: &[usize]) -> Option<Windows> {
        count(input).and(count(pooled))?;
        if !matches!(input.len(), 3 | 4) || pooled.len() != input.len() || input[..2] != pooled[..2] {
            return None;
        }
        let along = |axis: usize| -> Option<Vec<Window>> {
            (0..pooled[axis + 2]).map(|place| self.window(axis, input[axis + 2], place, pooled[axis + 2])).collect()
        };
        let down = if input.len() == 4 { along(0)? } else { vec![Window { start: 0, len: 1, step: 1, size: 1 }] };
        let (planes, pixels) = (input[0] * input[1], input[2..].iter().product());
        Some(Windows { down, across: along(input.len() - 3)?, width: input[input.len() - 1], planes, pixels })
    }

    fn window(self, axis: usize, len: usize, place: usize, places: usize) -> Option<Window> {
        let Self::Sliding { kernel, stride, padding, dilation, counts_padding } = self else {
            let (start, end) = (place * len / places, ((place + 1) * len).div_ceil(places));
            return Some(Window { start, len: end - start, step: 1, size: end - start });
        };
        let (kernel, padding, step) =
            (*kernel.get(axis)?, *padding.get(axis)?, *dilation.get(axis).filter(|&&step| step > 0)?);
        let corner = place * stride.get(axis)?;
        let entries_before = |end: usize| kernel.min(end.saturating_sub(corner).div_ceil(step));
        let (first, end) = (entries_before(padding), entries_before(padding + len));
        let size = if counts_padding { entries_before(2 * padding + len) } else { end - first };
        (first < end).then(|| Window { start: corner + first * step - padding, len: end - first, step, size })
    }
}

impl Windows {
    fn places(&self) -> usize {
        self.down.len() * self.across.len()
    }

    #[inline]
    fn visit(&self, mut visit: impl FnMut(usize, Window, Window)) {
        for (row, &down) in self.down.iter().enumerate() {
            for (column, &across) in self.across.iter().enumerate() {
                visit(row * self.across.len() + column, down, across);
            }
        }
    }
}

/// The gradient of a max pool that gave `indices`, for an operand of the shape `input`. A negative index takes nothing.
pub fn max_pool_grad(grad: &View, indices: &View, input: &[usize]) -> Option<Array> {
    let elements = common_element([grad]).and(count(input))?;
    if !same(grad.shape, indices.shape) || input.len() < 3 || grad.shape.get(..2)? != &input[..2] {
        return None;
    }
    let (positions, floats, places) = (integers(indices)?, grad.floats(), grad.count / (input[0] * input[1]));
    Some(planes(grad, input, elements, &|plane, sums| {
        for (&position, share) in iter::zip(&positions[plane * places..][..places], &floats[plane * places..]) {
            if let Some(sum) = sums.get_mut(position) {
                *sum += share;
            }
        }
    }))
}

/// An array of the type of `x` whose planes start as zeros, and are then changed by `fill`. `elements` is a measure
/// of the work.
fn planes(x: &View, shape: &[usize], elements: usize, fill: &(dyn Fn(usize, &mut [f32]) + Sync)) -> Array {
    let (planes, len) = (shape[0] * shape[1], shape[2..].iter().product::<usize>());
    let buffer = x.result_floats(planes * len);
    let floats = Shared(buffer.ptr::<f32>());
    // SAFETY: each plane belongs to one thread, which writes it before it is read.
    unsafe {
        threads::split(planes, elements.saturating_mul(6 * PASS), &|range| {
            for plane in range {
                floats.at(plane * len).write_bytes(0, len);
                fill(plane, slice::from_raw_parts_mut(floats.at(plane * len), len));
            }
        });
        rounded(buffer, shape, x.element)
    }
}
