//! Reads a view of any layout and type as floats in row-major order.

use std::borrow::Cow;
use std::{iter, slice};

use smallvec::SmallVec;

use crate::buffer::Scratch;
use crate::convert::widen;
use crate::copy::{by_size, copy_run};
use crate::simd::MOST_LANES;
use crate::{Element, View};

/// Shorter runs are copied together, since a call of the kernel for each would cost more.
const LONG_RUN: usize = 128;

struct Axis {
    len: usize,
    stride: isize,
    index: usize,
}

/// A position in a view that is broadcast to some shape.
pub struct Reader<'a> {
    view: &'a View<'a>,
    /// The innermost comes first. Axes that continue each other are one.
    axes: SmallVec<[Axis; 4]>,
    offset: isize,
    gathered: Scratch,
    widened: Scratch,
}

impl<'a> Reader<'a> {
    /// # Panics
    ///
    /// Unless `view` broadcasts to `shape`.
    pub fn new(view: &'a View<'a>, shape: &[usize], position: usize) -> Self {
        assert!(view.broadcasts_to(shape));
        let mut axes = SmallVec::<[Axis; 4]>::new();
        for ((&len, &own), &stride) in
            iter::zip(shape, view.shape).zip(view.strides).rev().filter(|((len, _), _)| **len > 1)
        {
            let stride = if own == 1 { 0 } else { stride };
            match axes.last_mut() {
                Some(inner) if inner.stride * inner.len as isize == stride => inner.len *= len,
                _ => axes.push(Axis { len, stride, index: 0 }),
            }
        }
        if axes.is_empty() {
            axes.push(Axis { len: 1, stride: 1, index: 0 });
        }
        let mut reader = Self { view, axes, offset: 0, gathered: Scratch::default(), widened: Scratch::default() };
        if position > 0 {
            reader.seek(position);
        }
        reader
    }

    pub fn seek(&mut self, mut position: usize) {
        self.offset = 0;
        for axis in &mut self.axes {
            (axis.index, position) = (position % axis.len, position / axis.len);
            self.offset += axis.index as isize * axis.stride;
        }
    }

    /// The next `len` elements, which stay valid until the next call. After the last come the first again.
    #[inline]
    pub fn next(&mut self, len: usize) -> *const f32 {
        let elements = self.next_raw(len);
        if self.view.element == Element::F32 {
            return elements.cast();
        }
        let floats = self.widened.floats(len);
        // SAFETY: both have so many elements.
        unsafe { widen(self.view.element, elements, floats, len) };
        floats
    }

    /// # Safety
    ///
    /// `len` floats can be written at `to`, outside the view.
    pub unsafe fn next_into(&mut self, to: *mut f32, len: usize) {
        widen(self.view.element, self.next_raw(len), to, len);
    }

    /// How many of the next `len` elements to take at once, so that they need no copy.
    #[inline]
    pub fn best_len(&self, len: usize) -> usize {
        let Axis { len: run, stride, index } = self.axes[0];
        if run >= LONG_RUN && matches!(stride, 0 | 1) { len.min(run - index) } else { len }
    }

    /// If the next `len` elements are one and the same, passes them and gives a vector of it.
    #[inline]
    pub fn next_repeated(&mut self, len: usize) -> Option<*const f32> {
        if self.axes[0].stride != 0 || len > self.run() {
            return None;
        }
        let vector = self.widened.floats(MOST_LANES);
        // SAFETY: the position lies within the view, and the vector has room for so many floats.
        unsafe {
            let mut value = self.here().cast::<f32>();
            if self.view.element != Element::F32 {
                widen(self.view.element, self.here(), vector, 1);
                value = vector;
            }
            vector.cast::<[f32; MOST_LANES]>().write([*value; MOST_LANES]);
        }
        self.advance(len);
        Some(vector)
    }

    /// Like [`next`](Self::next), in their own type.
    #[inline]
    pub fn next_raw(&mut self, len: usize) -> *const u8 {
        if self.axes[0].stride == 1 && len <= self.run() {
            let elements = self.here();
            self.advance(len);
            return elements;
        }
        let size = self.view.element.size();
        let elements = self.gathered.floats((len * size).div_ceil(4));
        // SAFETY: there is room for so many elements of this size.
        unsafe { by_size!(size, T => self.gather::<T>(elements.cast(), len)) };
        elements.cast()
    }

    unsafe fn gather<T: Copy>(&mut self, mut to: *mut T, mut len: usize) {
        while len > 0 {
            let run = len.min(self.run());
            copy_run(self.here().cast(), self.axes[0].stride, to, 1, run);
            self.advance(run);
            (to, len) = (to.add(run), len - run);
        }
    }

    /// The elements that are left along the innermost axis.
    #[inline]
    fn run(&self) -> usize {
        self.axes[0].len - self.axes[0].index
    }

    #[inline]
    fn here(&self) -> *const u8 {
        self.view.first.wrapping_offset(self.offset * self.view.element.size() as isize)
    }

    /// `steps` is at most what is left of the run.
    #[inline]
    fn advance(&mut self, mut steps: usize) {
        for axis in &mut self.axes {
            axis.index += steps;
            self.offset += steps as isize * axis.stride;
            if axis.index < axis.len {
                return;
            }
            self.offset -= axis.len as isize * axis.stride;
            (axis.index, steps) = (0, 1);
        }
    }
}

impl<'a> View<'a> {
    /// All its elements, for a kernel that reads them in no simple order.
    pub(crate) fn floats(&self) -> Cow<'_, [f32]> {
        const BLOCK: usize = 4096;
        if self.element == Element::F32 && self.is_dense {
            // SAFETY: a dense view has so many elements in a row.
            return Cow::Borrowed(unsafe { slice::from_raw_parts(self.first.cast(), self.count) });
        }
        let mut floats = Vec::<f32>::with_capacity(self.count);
        // SAFETY: the vector has room for all elements, and each is written before it counts.
        unsafe {
            if self.element == Element::F32 {
                self.copy_to(floats.as_mut_ptr().cast());
            } else {
                let mut reader = Reader::new(self, self.shape, 0);
                for start in (0..self.count).step_by(BLOCK) {
                    reader.next_into(floats.as_mut_ptr().add(start), BLOCK.min(self.count - start));
                }
            }
            floats.set_len(self.count);
        }
        Cow::Owned(floats)
    }
}
