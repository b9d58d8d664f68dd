//! The calls that Burn 0.21 spells in its own way.
//!
//! `kernels/`, `backend/` and `compat/` are also compiled for Burn 0.22, beside another file of this name.

use backburn_core::ops::Filter;
use burn_backend::Backend;
use burn_backend::ops::{InterpolateMode, MaxPool1dWithIndices, MaxPool2dWithIndices};
use burn_backend::tensor::FloatTensor;

/// Marks items that the next release has dropped or changed.
macro_rules! only_in_0_21 {
    ($($items:tt)+) => { $($items)+ };
}

pub fn max_pool1d<B: Backend>(
    x: FloatTensor<B>,
    [[kernel], [stride], [padding], [dilation]]: [[usize; 1]; 4],
    ceil_mode: bool,
) -> MaxPool1dWithIndices<B> {
    B::max_pool1d_with_indices(x, kernel, stride, padding, dilation, ceil_mode)
}

pub fn max_pool2d<B: Backend>(
    x: FloatTensor<B>,
    [kernel, stride, padding, dilation]: [[usize; 2]; 4],
    ceil_mode: bool,
) -> MaxPool2dWithIndices<B> {
    B::max_pool2d_with_indices(x, kernel, stride, padding, dilation, ceil_mode)
}

pub fn filter(mode: &InterpolateMode) -> Filter {
    match mode {
        InterpolateMode::Nearest => Filter::Nearest,
        InterpolateMode::Bilinear => Filter::Bilinear,
        InterpolateMode::Bicubic => Filter::Bicubic,
        InterpolateMode::Lanczos3 => Filter::Lanczos3,
    }
}

/// `result` as what a custom op made of `inputs`. A trace must say so, since it does not hold the op's rule.
pub fn note_custom_rule<B: Backend>(result: FloatTensor<B>, inputs: &[FloatTensor<B>]) -> FloatTensor<B> {
    #[cfg(feature = "std")]
    return crate::program::with_custom_rule::<B>(result, inputs, backburn_core::program::RuleSource::CustomOp);
    #[cfg(not(feature = "std"))]
    return (result, inputs).0;
}
