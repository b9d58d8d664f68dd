//! What can be seen of a tensor, or written into it, without a call to its backend, if it is one of burn-flex's.

pub use direct::{assign_in_place, contents, is_dense, is_primitive, shape};

#[cfg(feature = "flex")]
mod direct {
    use core::any::{Any, TypeId};

    use backburn_core::lower::host::Strided;
    use backburn_core::ops::Span;
    use backburn_core::ops::machine::Contents;
    use burn_backend::{DType, bf16, f16};
    use burn_flex::FlexTensor;

    #[inline]
    pub fn is_primitive<T: Any>() -> bool {
        TypeId::of::<T>() == TypeId::of::<FlexTensor>()
    }

    #[inline]
    pub fn is_dense(tensor: &dyn Any) -> bool {
        tensor.downcast_ref::<FlexTensor>().is_some_and(|tensor| tensor.is_contiguous())
    }

    #[inline]
    pub fn shape(tensor: &dyn Any) -> Option<&[usize]> {
        Some(tensor.downcast_ref::<FlexTensor>()?.layout().shape())
    }

    #[inline]
    pub fn contents(tensor: &dyn Any) -> Option<Contents> {
        let tensor = tensor.downcast_ref::<FlexTensor>()?;
        let layout = tensor.layout();
        Some(match tensor.dtype() {
            DType::F32 => scan(tensor.storage(), layout, |x: f32| (x == 0.0, !x.is_finite())),
            DType::F64 => scan(tensor.storage(), layout, |x: f64| (x == 0.0, !x.is_finite())),
            DType::F16 => scan(tensor.storage(), layout, |x: f16| (x.to_bits() << 1 == 0, !x.is_finite())),
            DType::BF16 => scan(tensor.storage(), layout, |x: bf16| (x.to_bits() << 1 == 0, !x.is_finite())),
            _ => return None,
        })
    }

    /// Flex's own `slice_assign` always copies the target, which makes a loop that fills one quadratic.
    pub fn assign_in_place(target: &mut dyn Any, spans: &[Span], values: &dyn Any) -> bool {
        let (Some(target), Some(values)) = (target.downcast_mut::<FlexTensor>(), values.downcast_ref::<FlexTensor>())
        else {
            return false;
        };
        let whole = target.layout();
        let fills_buffer =
            whole.is_contiguous() && target.bytes().len() == whole.num_elements() * target.dtype().size();
        let is_block = ours(whole).has_block(spans, values.layout().shape());
        if !(target.is_unique() && fills_buffer && is_block && target.dtype() == values.dtype()) {
            return false;
        }
        let (whole, values) = (whole.clone(), values.to_contiguous());
        match target.dtype() {
            DType::F32 => ours(&whole).write_block::<f32>(target.storage_mut(), spans, values.storage()),
            DType::F64 => ours(&whole).write_block::<f64>(target.storage_mut(), spans, values.storage()),
            DType::F16 => ours(&whole).write_block::<f16>(target.storage_mut(), spans, values.storage()),
            DType::BF16 => ours(&whole).write_block::<bf16>(target.storage_mut(), spans, values.storage()),
            _ => return false,
        }
        true
    }

    fn scan<T: Copy>(buffer: &[T], layout: &burn_flex::Layout, classify: impl Fn(T) -> (bool, bool)) -> Contents {
        match layout.contiguous_offsets() {
            Some((start, end)) => Contents::default().with(&buffer[start..end], classify),
            None => ours(layout).scan(buffer, classify),
        }
    }

    fn ours(layout: &burn_flex::Layout) -> Strided<'_> {
        Strided { shape: layout.shape(), strides: layout.strides(), start: layout.start_offset() }
    }
}

#[cfg(not(feature = "flex"))]
mod direct {
    use core::any::Any;

    use backburn_core::ops::Span;
    use backburn_core::ops::machine::Contents;

    #[inline]
    pub fn is_primitive<T: Any>() -> bool {
        super::is_primitive_by_name::<T>()
    }

    pub fn is_dense(_: &dyn Any) -> bool {
        false
    }

    pub fn shape(_: &dyn Any) -> Option<&[usize]> {
        None
    }

    pub fn contents(_: &dyn Any) -> Option<Contents> {
        None
    }

    pub fn assign_in_place(_: &mut dyn Any, _: &[Span], _: &dyn Any) -> bool {
        false
    }
}

#[cfg(any(test, not(feature = "flex")))]
#[inline]
fn is_primitive_by_name<T>() -> bool {
    core::any::type_name::<T>().starts_with("burn_flex::")
}

#[cfg(feature = "flex")]
#[test]
fn flex_is_also_recognised_by_name() {
    assert!(
        is_primitive_by_name::<burn_flex::FlexTensor>() && !is_primitive_by_name::<Option<burn_flex::FlexTensor>>()
    );
}
