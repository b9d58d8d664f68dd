//! What can be seen of a tensor without a call to its backend, if it is one of burn-flex's.

pub use looking::{contents, is_dense, shape};

#[cfg(feature = "flex")]
mod looking {
    use core::any::Any;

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
mod looking {
    use core::any::Any;

    use backburn_core::ops::machine::Contents;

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
