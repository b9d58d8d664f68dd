//! Moves elements of any type between layouts.

use std::iter;

use smallvec::SmallVec;

use crate::convert::narrow;
use crate::threads::{self, PASS, Shared};
use crate::transpose::transpose;
use crate::view::{Shape, Strides, count, dense_strides};
use crate::{Array, Element, Output, View};

/// Evaluates `$body` with `$word` as the unsigned integer of `$size` bytes.
macro_rules! by_size {
    ($size:expr, $word:ident => $body:expr) => {
        match $size {
            1 => by_size!(@as u8, $word => $body),
            2 => by_size!(@as u16, $word => $body),
            4 => by_size!(@as u32, $word => $body),
            _ => by_size!(@as u64, $word => $body),
        }
    };
    (@as $type:ty, $word:ident => $body:expr) => {{
        type $word = $type;
        $body
    }};
}
pub(crate) use by_size;

/// The elements of `x` in row-major order, in a `shape` that has as many.
pub fn copy(x: &View, shape: &[usize]) -> Option<Array> {
    let array = (count(shape)? == x.count).then(|| Array::uninit(shape, x.element))?;
    // SAFETY: the array has room for all elements.
    unsafe { x.copy_to(array.buffer.ptr()) };
    Some(array)
}

/// One float everywhere.
pub fn full(shape: &[usize], element: Element, value: f64) -> Option<Array> {
    let (count, mut word) = (count(shape)?, value);
    match element {
        Element::F64 => {}
        // SAFETY: the word has room for a narrower float.
        _ if element.is_computed() => unsafe { narrow(&(value as f32), element, (&raw mut word).cast(), 1) },
        _ => return None,
    }
    let array = Array::uninit(shape, element);
    // SAFETY: one element is read, and the array has room for so many.
    unsafe { Move::new(&[count], &[0], &[1]).run(element, (&raw const word).cast(), array.buffer.ptr()) };
    Some(array)
}

/// Whole copies of `x`, end to end along `dim`.
pub fn repeat(x: &View, dim: usize, times: usize) -> Option<Array> {
    let (mut shape, mut split, mut strides) = (Shape::from(x.shape), Shape::from(x.shape), Strides::from(x.strides));
    shape[dim] = x.shape.get(dim)?.checked_mul(times).filter(|&len| len > 0)?;
    split.insert(dim, times);
    strides.insert(dim, 0);
    let array = Array::uninit(&shape, x.element);
    // SAFETY: the new axis reads no further element, and the array has room for all copies.
    unsafe { Move::new(&split, &strides, &dense_strides(&split)).run(x.element, x.first, array.buffer.ptr()) };
    Some(array)
}

/// `parts` end to end along `dim`.
pub fn cat(parts: &[View], dim: usize) -> Option<Array> {
    let first = parts.first().filter(|first| dim < first.shape.len())?;
    let fits = |part: &View| {
        let is_alike = iter::zip(part.shape, first.shape).enumerate().all(|(axis, (a, b))| axis == dim || a == b);
        part.element == first.element && part.shape.len() == first.shape.len() && is_alike
    };
    let mut shape = Shape::from(first.shape);
    shape[dim] =
        parts.iter().try_fold(0_usize, |len, part| len.checked_add(*part.shape.get(dim).filter(|_| fits(part))?))?;
    let (array, strides) = (Array::uninit(&shape, first.element), dense_strides(&shape));
    let mut to = array.buffer.ptr::<u8>();
    for part in parts {
        // SAFETY: the parts are blocks of the array, which they fill.
        unsafe { Move::new(part.shape, part.strides, &strides).run(part.element, part.first, to) };
        to = to.wrapping_add(part.shape[dim] * strides[dim] as usize * part.element.size());
    }
    Some(array)
}

/// `len` positions along one axis: `start`, then every `step` from there.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the struct's own words cover them")]
pub struct Span {
    pub start: usize,
    pub len: usize,
    pub step: isize,
}

/// Of `(x, values)`: `x` with the block at `spans` overwritten.
pub fn assign(operands: &mut [View], spans: &[Span]) -> Option<Output> {
    let [x, values] = operands else { return None };
    let lies_within = |(span, &len): (&Span, &usize)| {
        let last = span.start as i128 + (span.len as i128 - 1) * span.step as i128;
        span.len > 0 && span.step != 0 && span.start < len && (0..len as i128).contains(&last)
    };
    let block: Shape = spans.iter().map(|span| span.len).collect();
    let fits = spans.len() == x.shape.len() && iter::zip(spans, x.shape).all(lies_within);
    if !fits || x.element != values.element || !values.broadcasts_to(&block) {
        return None;
    }
    let ((output, first), strides) = (x.spare_or_copy(), dense_strides(x.shape));
    let start: isize = iter::zip(spans, &strides).map(|(span, stride)| span.start as isize * stride).sum();
    let steps: Strides = iter::zip(spans, &strides).map(|(span, stride)| span.step.wrapping_mul(*stride)).collect();
    let corner = first.wrapping_offset(start * x.element.size() as isize);
    // SAFETY: the block lies within the result, which is not the buffer of the values.
    unsafe { Move::new(&block, &values.broadcast_strides(), &steps).run(x.element, values.first, corner) };
    Some(output)
}

impl View<'_> {
    /// # Safety
    ///
    /// All its elements can be written at `to`.
    pub(crate) unsafe fn copy_to(&self, to: *mut u8) {
        Move::new(self.shape, self.strides, &dense_strides(self.shape)).run(self.element, self.first, to);
    }

    /// Its elements in row-major order, to be changed, if it is a kernel's first operand.
    pub(crate) fn spare_or_copy(&mut self) -> (Output, *mut u8) {
        let (output, first) = Output::among(std::slice::from_ref(self), self.shape, self.element);
        if !self.is_spare {
            // SAFETY: it is a new array of this shape.
            unsafe { self.copy_to(first) };
        }
        (output, first)
    }
}

#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    from: isize,
    to: isize,
}

/// A copy between two layouts of one shape. It has at least two axes, of which the innermost comes first.
pub struct Move(SmallVec<[Axis; 5]>);

impl Move {
    pub fn new(shape: &[usize], from: &[isize], to: &[isize]) -> Self {
        let mut axes = SmallVec::<[Axis; 5]>::new();
        for ((&len, &from), &to) in iter::zip(shape, from).zip(to).rev().filter(|((len, _), _)| **len > 1) {
            match axes.last_mut() {
                Some(inner) if [inner.from, inner.to].map(|step| step * inner.len as isize) == [from, to] => {
                    inner.len *= len
                }
                _ => axes.push(Axis { len, from, to }),
            }
        }
        axes.resize(axes.len().max(2), Axis { len: 1, from: 0, to: 0 });
        // Where the source runs along another axis than the target, those two make the plane that is transposed.
        if let Some(across) = (1..axes.len()).find(|&axis| axes[axis].from == 1 && axes[0].from.abs() > 1) {
            axes.swap(1, across);
        }
        Self(axes)
    }

    /// # Safety
    ///
    /// Each position can be read from `from`, and written at a place of its own from `to`. The two do not overlap.
    pub unsafe fn run(&self, element: Element, from: *const u8, to: *mut u8) {
        by_size!(element.size(), T => self.run_on::<T>(Shared(from.cast_mut().cast()), Shared(to.cast())));
    }

    unsafe fn run_on<T: Copy>(&self, from: Shared<T>, to: Shared<T>) {
        /// The side of the squares in which a plane is transposed, so that it touches few pages at a time.
        const SIDE: usize = 64;
        let [inner, middle, ref outer @ ..] = self.0[..] else { unreachable!("there are two axes") };
        let rows = middle.len * outer.iter().map(|axis| axis.len).product::<usize>();
        threads::split(rows, (rows * inner.len).saturating_mul(PASS), &|range| {
            for (mut plane, rows) in threads::groups(range, middle.len) {
                let mut from = from.at(0).offset(rows.start as isize * middle.from).cast_const();
                let mut to = to.at(0).offset(rows.start as isize * middle.to);
                for axis in outer {
                    let index = (plane % axis.len) as isize;
                    (from, to, plane) = (from.offset(index * axis.from), to.offset(index * axis.to), plane / axis.len);
                }
                let is_transposed = middle.from == 1 && inner.to == 1 && inner.from.abs() > 1;
                let (height, width) = if is_transposed { (SIDE, SIDE) } else { (rows.len(), inner.len) };
                for row in (0..rows.len()).step_by(height) {
                    for column in (0..inner.len).step_by(width) {
                        let (height, width) = (height.min(rows.len() - row), width.min(inner.len - column));
                        let from = from.offset(row as isize * middle.from + column as isize * inner.from);
                        let to = to.offset(row as isize * middle.to + column as isize * inner.to);
                        if is_transposed && size_of::<T>() == 4 && height * width >= 32 {
                            transpose(from.cast(), 4 * inner.from, [width, height], to.cast(), middle.to);
                            continue;
                        }
                        for row in 0..height as isize {
                            copy_run(
                                from.offset(row * middle.from),
                                inner.from,
                                to.offset(row * middle.to),
                                inner.to,
                                width,
                            );
                        }
                    }
                }
            }
        });
    }
}

/// # Safety
///
/// `len` elements can be read and written with these steps. The two runs do not overlap.
#[inline(always)]
pub unsafe fn copy_run<T: Copy>(from: *const T, from_step: isize, to: *mut T, to_step: isize, len: usize) {
    match (from_step, to_step) {
        (1, 1) if len > 2 => from.copy_to_nonoverlapping(to, len),
        (0, 1) => {
            let value = from.read();
            (0..len).for_each(|index| to.add(index).write(value));
        }
        _ => {
            (0..len as isize).for_each(|index| to.offset(index * to_step).write(from.offset(index * from_step).read()))
        }
    }
}
