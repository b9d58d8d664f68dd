//! The lists of tensors that custom ops take and give.

use alloc::vec::Vec;

use backburn_core::transform;
use burn_backend::Backend;
use burn_backend::tensor::FloatTensor;
use burn_tensor::Tensor;

use crate::Tensors;
use crate::tensors::{flatten, primitive, tensor};

/// Float tensors of any ranks, by place. A place may be empty.
///
/// Any group of [`Tensors`] converts into one.
#[derive(Clone, Debug, Default)]
pub struct TensorList<B: Backend>(Vec<Option<FloatTensor<B>>>);

impl<B: Backend> TensorList<B> {
    /// No places.
    pub fn new() -> Self {
        Self(Vec::new())
    }

    /// This list with one more place, which holds a tensor or is empty.
    #[must_use]
    pub fn with<const D: usize>(mut self, tensor: impl Into<Option<Tensor<B, D>>>) -> Self {
        self.0.push(tensor.into().map(primitive));
        self
    }

    /// Moves the tensor at `place` out, so that a kernel can reuse its buffer.
    ///
    /// # Panics
    ///
    /// If the place is empty, or its tensor has another rank.
    #[track_caller]
    pub fn take<const D: usize>(&mut self, place: usize) -> Tensor<B, D> {
        transform::expect_at(place, self.try_take(place))
    }

    /// Moves the tensor at `place` out, if there is one.
    ///
    /// # Panics
    ///
    /// If it has another rank.
    #[track_caller]
    pub fn try_take<const D: usize>(&mut self, place: usize) -> Option<Tensor<B, D>> {
        Some(tensor(self.0.get_mut(place)?.take()?))
    }

    /// A list of primitives, for code that is generic over ranks or calls kernels.
    pub fn from_primitives(primitives: impl IntoIterator<Item = Option<FloatTensor<B>>>) -> Self {
        Self(primitives.into_iter().collect())
    }

    /// The primitives in their places.
    pub fn into_primitives(self) -> Vec<Option<FloatTensor<B>>> {
        self.0
    }
}

impl<T: Tensors> From<T> for TensorList<T::Backend> {
    fn from(group: T) -> Self {
        Self::from_primitives(flatten(&group).into_iter().map(Some))
    }
}
