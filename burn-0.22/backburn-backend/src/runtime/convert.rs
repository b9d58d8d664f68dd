//! Translates shapes, types and slices between Burn's spelling and the core's.

use alloc::sync::Arc;
use alloc::vec::Vec;

use backburn_core::formulas::Border;
use backburn_core::meta as ours;
use backburn_core::ops::{Span, Update};
use burn_backend::ops::PadMode;
use burn_backend::tensor::IndexingUpdateOp;
use burn_backend::{
    Backend, BoolDType, DType, FloatDType, IntDType, Shape, Slice, TensorMetadata, get_device_settings,
};

/// Translates both ways between the variants that have one name in Burn and in the core.
macro_rules! namesakes {
    ($to_ours:ident, $to_burns:ident: $burns:ty, $ours:ty { $($variant:ident)+ } $($other:pat => $own:expr,)*) => {
        /// The core's name for it.
        #[inline]
        pub fn $to_ours(value: $burns) -> $ours {
            match value {
                $(<$burns>::$variant => <$ours>::$variant,)+
                $($other => $own,)*
            }
        }

        #[allow(unreachable_patterns, reason = "the core may have no further variant")]
        pub fn $to_burns(value: $ours) -> $burns {
            match value {
                $(<$ours>::$variant => <$burns>::$variant,)+
                other => unreachable!("Burn has no {other:?}"),
            }
        }
    };
}

namesakes! {
    our_dtype, exact_dtype: DType, ours::DType { F64 F32 Flex32 F16 BF16 I64 I32 I16 I8 U64 U32 U16 U8 }
    DType::Bool(_) => ours::DType::Bool,
    DType::QFloat(_) => ours::DType::Quantized,
}

namesakes!(our_update, update: IndexingUpdateOp, Update { Assign Add Mul Min Max });

/// The type that `dtype` stands for on `device`.
pub fn dtype<B: Backend>(dtype: ours::DType, device: &B::Device) -> DType {
    match dtype {
        ours::DType::Int => int_dtype::<B>(device).into(),
        ours::DType::Bool => bool_dtype::<B>(device).into(),
        exact => exact_dtype(exact),
    }
}

pub fn float_dtype(dtype: ours::DType) -> FloatDType {
    exact_dtype(dtype).into()
}

/// The integer type of `device`, unless it is too narrow to count rows.
pub fn int_dtype<B: Backend>(device: &B::Device) -> IntDType {
    let dtype = get_device_settings::<B>(device).int_dtype;
    if DType::from(dtype).size() < 4 { IntDType::I32 } else { dtype }
}

pub fn bool_dtype<B: Backend>(device: &B::Device) -> BoolDType {
    get_device_settings::<B>(device).bool_dtype
}

#[inline]
pub fn shape(dims: &[usize]) -> Shape {
    dims.iter().copied().into()
}

/// The shape and type of `tensor`.
pub fn meta(tensor: &impl TensorMetadata) -> ours::Meta {
    ours::Meta { shape: tensor.shape().as_slice().into(), dtype: our_dtype(tensor.dtype()) }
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

pub fn border(mode: PadMode) -> Border {
    match mode {
        PadMode::Constant(value) => Border::Constant(value.into()),
        PadMode::Reflect => Border::Reflect,
        PadMode::Edge => Border::Edge,
    }
}
