//! What can be seen of a tensor without a call to its backend, if it is one of burn-flex's.

pub use direct::{contents, floats, floats_mut, is_backend, is_dense, is_primitive, is_unique, shape, storage};

#[cfg(feature = "flex")]
mod direct {
    use alloc::sync::Arc;
    use core::any::{Any, TypeId};

    use backburn_core::lower::host::Strided;

    use backburn_core::ops::machine::{Contents, Storage};
    use burn_backend::{DType, bf16, f16};
    use burn_flex::{FlexQTensor, FlexTensor};

    #[inline]
    pub fn is_primitive<T: Any>() -> bool {
        TypeId::of::<T>() == TypeId::of::<FlexTensor>()
    }

    #[inline]
    pub fn is_backend<B: Any>() -> bool {
        TypeId::of::<B>() == TypeId::of::<burn_flex::Flex>()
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

    #[inline]
    pub fn floats(tensor: &dyn Any) -> Option<&[f32]> {
        let tensor = tensor.downcast_ref::<FlexTensor>()?;
        let count = dense_floats(tensor)?;
        Some(tensor.storage()).filter(|all| all.len() == count)
    }

    #[inline]
    pub fn floats_mut(tensor: &mut dyn Any) -> Option<&mut [f32]> {
        let tensor = tensor.downcast_mut::<FlexTensor>()?;
        let fills_buffer = 4 * dense_floats(tensor)? == tensor.bytes().len();
        fills_buffer.then(|| tensor.storage_mut())
    }

    #[inline]
    pub fn is_unique(tensor: &dyn Any) -> bool {
        tensor.downcast_ref().is_some_and(FlexTensor::is_unique)
    }

    pub fn storage(tensor: &dyn Any) -> Option<Storage<'_>> {
        let tensor =
            tensor.downcast_ref::<FlexTensor>().or_else(|| Some(tensor.downcast_ref::<FlexQTensor>()?.tensor()))?;
        let (buffer, Strided { strides, start, .. }) = (tensor.data_arc(), ours(tensor.layout()));
        let (address, handles) = (Arc::as_ptr(&buffer).addr(), Arc::strong_count(&buffer) - 1);
        Some(Storage { address, bytes: buffer.len(), handles, start, strides, is_dense: tensor.is_contiguous() })
    }

    /// The number of elements, if they are of `f32` and in row-major order. Flex's own tests are not inlined.
    #[inline]
    fn dense_floats(tensor: &FlexTensor) -> Option<usize> {
        let layout = ours(tensor.layout());
        let mut axes = layout.shape.iter().zip(layout.strides).rev();
        let count = axes.try_fold(1, |count, (&len, &stride)| (stride as usize == count).then_some(count * len))?;
        matches!(tensor.dtype(), DType::F32).then_some(count)
    }

    fn scan<T: Copy>(buffer: &[T], layout: &burn_flex::Layout, classify: impl Fn(T) -> (bool, bool)) -> Contents {
        match layout.contiguous_offsets() {
            Some((start, end)) => Contents::default().with(&buffer[start..end], classify),
            None => ours(layout).scan(buffer, classify),
        }
    }

    #[inline]
    fn ours(layout: &burn_flex::Layout) -> Strided<'_> {
        Strided { shape: layout.shape(), strides: layout.strides(), start: layout.start_offset() }
    }
}

#[cfg(not(feature = "flex"))]
mod direct {
    use core::any::Any;

    use backburn_core::ops::machine::{Contents, Storage};

    #[inline]
    pub fn is_primitive<T: Any>() -> bool {
        super::is_primitive_by_name::<T>()
    }

    #[expect(clippy::extra_unused_type_parameters, reason = "it has the signature that it has with burn-flex")]
    pub fn is_backend<B: Any>() -> bool {
        false
    }

    pub fn is_dense(_: &dyn Any) -> bool {
        false
    }

    pub fn shape(_: &dyn Any) -> Option<&[usize]> {
        None
    }

    pub fn floats(_: &dyn Any) -> Option<&[f32]> {
        None
    }

    pub fn floats_mut(_: &mut dyn Any) -> Option<&mut [f32]> {
        None
    }

    pub fn is_unique(_: &dyn Any) -> bool {
        false
    }

    pub fn storage(_: &dyn Any) -> Option<Storage<'_>> {
        None
    }

    pub fn contents(_: &dyn Any) -> Option<Contents> {
        None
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
