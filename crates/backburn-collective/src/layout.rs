//! Where each tensor lies in the vector that a rank sends.

use std::ops::Range;

/// The places of the tensors in the vector, in the order in which they are expected to be ready.
pub struct Layout {
    pub(crate) description: String,
    pub(crate) ranges: Vec<Range<usize>>,
    pub(crate) names: Vec<String>,
    pub(crate) shapes: Vec<Vec<usize>>,
    /// So many of the first tensors are running statistics, and the others gradients.
    pub(crate) statistics: usize,
    pub(crate) len: usize,
    pub(crate) is_double: bool,
}

impl Layout {
    /// No tensors yet. Ranks can work together if they have the same `description`.
    pub(crate) fn new(description: String, statistics: usize) -> Self {
        Self {
            description,
            ranges: Vec::new(),
            names: Vec::new(),
            shapes: Vec::new(),
            statistics,
            len: 0,
            is_double: false,
        }
    }

    /// Appends a tensor. If any is in `f64`, the whole vector is.
    pub(crate) fn push(&mut self, name: String, shape: Vec<usize>, is_double: bool) {
        let len: usize = shape.iter().product();
        self.names.push(name);
        self.shapes.push(shape);
        self.ranges.push(self.len..self.len + len);
        self.len += len;
        self.is_double |= is_double;
    }

    pub(crate) fn range(&self, place: usize) -> Range<usize> {
        self.ranges[place].clone()
    }
}
