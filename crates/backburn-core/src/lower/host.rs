//! Reading the elements of a tensor that lies in the memory of the process.

use crate::ops::machine::Contents;

/// Where the elements of a tensor lie in its buffer.
pub struct Strided<'a> {
    /// The length of each axis.
    pub shape: &'a [usize],
    /// The distance between neighbours along each axis.
    pub strides: &'a [isize],
    /// The place of the first element.
    pub start: usize,
}

impl Strided<'_> {
    /// What kinds of number the tensor holds. `classify` tells whether an element is zero, and whether it is not
    /// finite.
    pub fn scan<T: Copy>(&self, buffer: &[T], classify: impl Fn(T) -> (bool, bool)) -> Contents {
        let count: usize = self.shape.iter().product();
        if count == 0 {
            return Contents::default();
        }
        // The order does not matter, so a run of adjacent elements may lie along any axis.
        let axes = || self.shape.iter().copied().zip(self.strides.iter().copied()).enumerate();
        let run = axes().find(|(_, (len, stride))| *stride == 1 && *len > 1).map(|(dim, (len, _))| (dim, len));
        let outer = || axes().filter(|(dim, (_, stride))| *stride != 0 && run.is_none_or(|(own, _)| own != *dim));
        (0..outer().map(|(_, (len, _))| len).product()).fold(Contents::default(), |contents, mut rest: usize| {
            let mut start = self.start;
            for (_, (len, stride)) in outer() {
                (start, rest) = (start.wrapping_add_signed((rest % len) as isize * stride), rest / len);
            }
            contents.with(&buffer[start..start + run.map_or(1, |(_, len)| len)], &classify)
        })
    }
}

impl Contents {
    /// These contents and those of `elements`. There is no early exit, so that the loop is vectorised.
    #[inline]
    pub fn with<T: Copy>(self, elements: &[T], classify: impl Fn(T) -> (bool, bool)) -> Self {
        elements.iter().fold(self, |Self { has_zero, has_non_finite }, &element| {
            let (is_zero, is_non_finite) = classify(element);
            Self { has_zero: has_zero | is_zero, has_non_finite: has_non_finite | is_non_finite }
        })
    }
}
