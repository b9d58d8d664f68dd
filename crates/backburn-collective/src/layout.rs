//! Where each tensor lies in the vector that a rank sends.

use std::ops::Range;

/// The places of the tensors in the vector, in the order in which they are expected to be ready.
pub struct Layout {
    pub(crate) description: String,
    pub(crate) ranges: Vec<Range<usize>>,
    /// So many of the first tensors are running statistics, and the others gradients.
    pub(crate) statistics: usize,
    pub(crate) len: usize,
    pub(crate) is_double: bool,
}

impl Layout {
    /// No tensors. Ranks can work together if they have the same `description`.
    pub fn new(description: String) -> Self {
        Self { description, ranges: Vec::new(), statistics: 0, len: 0, is_double: false }
    }

    /// Appends a running statistic of `len` numbers. These must come before all gradients.
    pub fn push_statistic(&mut self, len: usize) {
        assert_eq!(self.statistics, self.ranges.len(), "statistics come first");
        self.statistics += 1;
        self.push_gradient(len);
    }

    /// Appends a gradient of `len` numbers.
    pub fn push_gradient(&mut self, len: usize) {
        self.ranges.push(self.len..self.len + len);
        self.len += len;
    }

    /// Has the vector sent in `f64`, and not in `f32`.
    pub fn widen(&mut self) {
        self.is_double = true;
    }

    pub(crate) fn range(&self, place: usize) -> Range<usize> {
        self.ranges[place].clone()
    }
}
