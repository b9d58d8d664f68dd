//! An op at a known source line. This is the one crate that is built with line tables, which backtraces need.

use burn_flex::Flex;
use burn_tensor::Tensor;

use crate::subject::Tracked;

/// The logarithm of `x`, and the `FILE:LINE` at which it is taken.
pub fn logarithm(x: Tensor<Tracked<Flex>, 1>) -> (Tensor<Tracked<Flex>, 1>, &'static str) {
    (x.log(), concat!(file!(), ":", line!()))
}
