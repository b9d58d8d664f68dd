//! What can be seen of a tensor, or written into it, without a call to its backend, if it is one of burn-flex's.

pub use direct::{assign_in_place, contents, is_dense, shape};

#[cfg(feature = "flex")]
mod direct {
    use core::any::Any;

    use backburn_core::ops::Span;
    use backburn_core::ops::machine::Contents;
    use burn_backend::{DType, bf16, f16};
    use burn_flex::{FlexTensor, Layout};

    /// Whether `tensor` is known to lie in row-major order.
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

    /// Writes `values` over the block `spans` of a `target` that nothing else holds, and tells whether it could.
    ///
    /// Flex's own `slice_assign` always copies the target, which makes a loop that fills one quadratic.
    pub fn assign_in_place(target: &mut dyn Any, spans: &[Span], values: &dyn Any) -> bool {
        let (Some(target), Some(values)) = (target.downcast_mut::<FlexTensor>(), values.downcast_ref::<FlexTensor>())
        else {
            return false;
        };
        let (layout, count) = (target.layout(), values.layout().num_elements());
        let fills_buffer =
            target.is_contiguous() && target.bytes().len() == layout.num_elements() * target.dtype().size();
        let is_block = spans.len() == layout.num_dims()
            && spans
                .iter()
                .zip(layout.shape().iter())
                .all(|(span, &len)| span.step == 1 && span.start + span.len <= len)
            && spans.iter().map(|span| &span.len).eq(values.layout().shape().iter());
        if !(target.is_unique() && fills_buffer && is_block && count > 0 && target.dtype() == values.dtype()) {
            return false;
        }
        let (layout, values) = (layout.clone(), values.to_contiguous());
        match target.dtype() {
            DType::F32 => write_block::<f32>(target.storage_mut(), &layout, spans, values.storage()),
            DType::F64 => write_block::<f64>(target.storage_mut(), &layout, spans, values.storage()),
            DType::F16 => write_block::<f16>(target.storage_mut(), &layout, spans, values.storage()),
            DType::BF16 => write_block::<bf16>(target.storage_mut(), &layout, spans, values.storage()),
            _ => return false,
        }
        true
    }

    fn write_block<T: Copy>(target: &mut [T], layout: &Layout, spans: &[Span], values: &[T]) {
        let (shape, strides) = (layout.shape(), layout.strides());
        // The block is made of runs of adjacent elements, which reach from this axis to the last.
        let axis = (0..spans.len()).rfind(|&dim| spans[dim].len != shape[dim]).unwrap_or(0);
        let inner: usize = shape.iter().skip(axis + 1).product();
        for (number, run) in values.chunks_exact(spans[axis].len * inner).enumerate() {
            let (mut start, mut rest) = (spans[axis].start * inner, number);
            for (span, &stride) in spans[..axis].iter().zip(strides).rev() {
                (start, rest) = (start + (span.start + rest % span.len) * stride as usize, rest / span.len);
            }
            target[start..start + run.len()].copy_from_slice(run);
        }
    }

    /// `classify` tells whether an element is zero, and whether it is not finite.
    fn scan<T: Copy>(storage: &[T], layout: &Layout, classify: impl Fn(T) -> (bool, bool)) -> Contents {
        // No early exit, so that the loop is vectorised.
        let add = |Contents { has_zero, has_non_finite }, &element: &T| {
            let (is_zero, is_non_finite) = classify(element);
            Contents { has_zero: has_zero | is_zero, has_non_finite: has_non_finite | is_non_finite }
        };
        if let Some((start, end)) = layout.contiguous_offsets() {
            return storage[start..end].iter().fold(Contents::default(), add);
        }
        if layout.num_elements() == 0 {
            return Contents::default();
        }
        // The order does not matter, so a run of adjacent elements may lie along any axis.
        let axes = || layout.shape().iter().copied().zip(layout.strides().iter().copied()).enumerate();
        let run = axes().find(|(_, (len, stride))| *stride == 1 && *len > 1).map(|(dim, (len, _))| (dim, len));
        let outer = || axes().filter(|(dim, (_, stride))| *stride != 0 && run.is_none_or(|(own, _)| own != *dim));
        (0..outer().map(|(_, (len, _))| len).product()).fold(Contents::default(), |contents, mut rest: usize| {
            let mut start = layout.start_offset();
            for (_, (len, stride)) in outer() {
                (start, rest) = (start.wrapping_add_signed((rest % len) as isize * stride), rest / len);
            }
            storage[start..start + run.map_or(1, |(_, len)| len)].iter().fold(contents, add)
        })
    }
}

#[cfg(not(feature = "flex"))]
mod direct {
    use core::any::Any;

    use backburn_core::ops::Span;
    use backburn_core::ops::machine::Contents;

    pub fn assign_in_place(_: &mut dyn Any, _: &[Span], _: &dyn Any) -> bool {
        false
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
}
