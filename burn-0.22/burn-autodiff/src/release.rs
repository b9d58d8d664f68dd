//! What the shared modules call, in the spelling of Burn 0.22.

use backburn_core::ops::Filter;
use burn_backend::ops::{InterpolateMode, MaxPool1dWithIndices, MaxPool2dWithIndices};
use burn_backend::tensor::{BoolTensor, FloatTensor, IndexingUpdateOp, IntTensor, QuantizedTensor};
use burn_backend::{Backend, TensorMetadata};

use crate::kernels::convert::int_dtype;

/// Marks items that this release has dropped or changed. `backend/added.rs` has what takes their place.
macro_rules! only_in_0_21 {
    ($($items:tt)+) => {};
}

const NO_FFT: &str = "burn-signal records its transforms as custom kernels, so no op of ours runs one";

/// The methods that Burn 0.21's backends had, and that kernels still call by those names.
pub trait Retired: Backend {
    fn float_device(x: &FloatTensor<Self>) -> Self::Device {
        x.device()
    }

    fn int_device(x: &IntTensor<Self>) -> Self::Device {
        x.device()
    }

    fn bool_device(x: &BoolTensor<Self>) -> Self::Device {
        x.device()
    }

    fn q_device(x: &QuantizedTensor<Self>) -> Self::Device {
        x.device()
    }

    fn float_scatter_add(
        dim: usize,
        x: FloatTensor<Self>,
        indices: IntTensor<Self>,
        values: FloatTensor<Self>,
    ) -> FloatTensor<Self> {
        Self::float_scatter(dim, x, indices, values, IndexingUpdateOp::Add)
    }

    fn float_select_add(
        x: FloatTensor<Self>,
        dim: usize,
        indices: IntTensor<Self>,
        values: FloatTensor<Self>,
    ) -> FloatTensor<Self> {
        Self::float_select_assign(x, dim, indices, values, IndexingUpdateOp::Add)
    }

    fn int_select_add(
        x: IntTensor<Self>,
        dim: usize,
        indices: IntTensor<Self>,
        values: IntTensor<Self>,
    ) -> IntTensor<Self> {
        Self::int_select_assign(x, dim, indices, values, IndexingUpdateOp::Add)
    }

    fn rfft(_: FloatTensor<Self>, _: usize, _: Option<usize>) -> (FloatTensor<Self>, FloatTensor<Self>) {
        unreachable!("{NO_FFT}")
    }

    fn irfft(_: FloatTensor<Self>, _: FloatTensor<Self>, _: usize, _: Option<usize>) -> FloatTensor<Self> {
        unreachable!("{NO_FFT}")
    }
}

impl<B: Backend> Retired for B {}

pub fn max_pool1d<B: Backend>(
    x: FloatTensor<B>,
    [[kernel], [stride], [padding], [dilation]]: [[usize; 1]; 4],
    ceil_mode: bool,
) -> MaxPool1dWithIndices<B> {
    let dtype = int_dtype::<B>(&x);
    B::max_pool1d_with_indices(x, kernel, stride, padding, dilation, ceil_mode, dtype)
}

pub fn max_pool2d<B: Backend>(
    x: FloatTensor<B>,
    [kernel, stride, padding, dilation]: [[usize; 2]; 4],
    ceil_mode: bool,
) -> MaxPool2dWithIndices<B> {
    let dtype = int_dtype::<B>(&x);
    B::max_pool2d_with_indices(x, kernel, stride, padding, dilation, ceil_mode, dtype)
}

pub fn filter(mode: &InterpolateMode) -> Filter {
    match mode {
        InterpolateMode::Nearest => Filter::Nearest,
        InterpolateMode::Bilinear => Filter::Bilinear,
        InterpolateMode::Bicubic => Filter::Bicubic,
        InterpolateMode::Lanczos3 => Filter::Lanczos3,
        InterpolateMode::NearestExact => unreachable!("this mode is recorded as lookups"),
    }
}

/// `result` as what a custom op made. Only a trace would have to know, and this release has none.
pub fn note_custom_rule<B: Backend>(result: FloatTensor<B>, _inputs: &[FloatTensor<B>]) -> FloatTensor<B> {
    result
}
