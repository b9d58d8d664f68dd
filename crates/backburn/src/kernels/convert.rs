//! Translates shapes, types and slices between Burn's spelling and the core's.

use alloc::sync::Arc;

use backburn_core::meta as ours;
use burn_backend::ops::InterpolateMode;
use burn_backend::{BoolDType, DType, FloatDType, IntDType, Scalar, Shape, Slice, get_device_settings};

use super::prelude::*;

#[inline]
pub fn our_dtype(dtype: DType) -> ours::DType {
    match dtype {
        DType::F64 => ours::DType::F64,
        DType::F32 => ours::DType::F32,
        DType::Flex32 => ours::DType::Flex32,
        DType::F16 => ours::DType::F16,
        DType::BF16 => ours::DType::BF16,
        DType::Bool(_) => ours::DType::Bool,
        DType::QFloat(_) => ours::DType::Quantized,
        _ => ours::DType::Int,
    }
}

pub fn float_dtype(dtype: ours::DType) -> FloatDType {
    match dtype {
        ours::DType::F64 => FloatDType::F64,
        ours::DType::F32 => FloatDType::F32,
        ours::DType::Flex32 => FloatDType::Flex32,
        ours::DType::F16 => FloatDType::F16,
        ours::DType::BF16 => FloatDType::BF16,
        other => unreachable!("{other:?} is no float type"),
    }
}

/// A value to fill in or to compare with. Beyond the range of `dtype`, a backend would make it infinite.
#[inline]
pub fn saturated(value: f64, dtype: DType) -> Scalar {
    our_dtype(dtype).saturate(value).into()
}

/// The type for our own indices: that of the device that holds `tensor`, unless it is too narrow to count rows.
pub fn int_dtype<B: Backend>(tensor: &FloatTensor<B>) -> IntDType {
    let dtype = get_device_settings::<B>(&B::float_device(tensor)).int_dtype;
    if DType::from(dtype).size() < 4 { IntDType::I32 } else { dtype }
}

/// The boolean type of the device that holds `tensor`.
pub fn bool_dtype<B: Backend>(tensor: &FloatTensor<B>) -> BoolDType {
    get_device_settings::<B>(&B::float_device(tensor)).bool_dtype
}

#[inline]
pub fn shape(dims: &[usize]) -> Shape {
    dims.iter().copied().into()
}

/// Shows the shape to `look`. Burn's traits give only a copy, which takes a good part of a small op's time.
#[inline]
pub fn with_shape<T>(tensor: &(impl TensorMetadata + 'static), look: impl FnOnce(&[usize]) -> T) -> T {
    let copy;
    look(match super::flex::shape(tensor) {
        Some(shape) => shape,
        None => {
            copy = tensor.shape();
            &copy
        }
    })
}

#[inline]
pub fn shape_of(tensor: &(impl TensorMetadata + 'static)) -> ours::Shape {
    with_shape(tensor, |shape| shape.into())
}

/// One span for each axis of `shape`. Burn's slices may be fewer, count from the end, and reach past it; with a
/// negative step they walk their range from its far end.
pub fn spans(slices: &[Slice], shape: &[usize]) -> Arc<[Span]> {
    let span = |(dim, &len): (usize, &usize)| match slices.get(dim) {
        None => Span::whole(len),
        Some(slice) => {
            let (range, len) = (slice.to_range(len), slice.output_size(len));
            let start = if slice.step < 0 && len > 0 { range.end - 1 } else { range.start };
            Span { start, len, step: if len > 1 { slice.step } else { 1 } }
        }
    };
    shape.iter().enumerate().map(span).collect()
}

pub fn slices(spans: &[Span]) -> Vec<Slice> {
    let slice = |span: &Span| {
        let (first, last) = (span.start as isize, span.position(span.len.saturating_sub(1)) as isize);
        Slice::new(first.min(last), Some(first.max(last) + isize::from(span.len > 0)), span.step)
    };
    spans.iter().map(slice).collect()
}

pub fn interpolate_mode(filter: Filter) -> InterpolateMode {
    match filter {
        Filter::Nearest => InterpolateMode::Nearest,
        Filter::Bilinear => InterpolateMode::Bilinear,
        Filter::Bicubic => InterpolateMode::Bicubic,
        Filter::Lanczos3 => InterpolateMode::Lanczos3,
    }
}
