//! The lists of tensors that custom ops take and give.

use alloc::vec::Vec;

use backburn_core::transform;
use burn_core::backend::DispatchTensor;
use burn_core::tensor::Tensor;

use crate::Tensors;
use crate::tensors::{flatten, tensor};

/// Float tensors of any ranks, by place. A place may be empty.
///
/// Any group of [`Tensors`] converts into one.
#[derive(Clone, Debug, Default)]
pub struct TensorList(Vec<Option<DispatchTensor>>);

impl TensorList {
    /// No places.
    pub fn new() -> Self {
        Self::default()
    }

    /// This list with one more place, which holds a tensor or is empty.
    #[must_use]
    pub fn with<const D: usize>(mut self, tensor: impl Into<Option<Tensor<D>>>) -> Self {
        self.0.push(tensor.into().map(Tensor::into_dispatch));
        self
    }

    /// Moves the tensor at `place` out, so that a kernel can reuse its buffer.
    ///
    /// # Panics
    ///
    /// If the place is empty, or its tensor has another rank.
    #[track_caller]
    pub fn take<const D: usize>(&mut self, place: usize) -> Tensor<D> {
        transform::expect_at(place, self.try_take(place))
    }

    /// Moves the tensor at `place` out, if there is one.
    ///
    /// # Panics
    ///
    /// If it has another rank.
    #[track_caller]
    pub fn try_take<const D: usize>(&mut self, place: usize) -> Option<Tensor<D>> {
        Some(tensor(self.0.get_mut(place)?.take()?))
    }

    /// A list of primitives, for code that is generic over ranks or calls kernels.
    pub fn from_primitives(primitives: impl IntoIterator<Item = Option<DispatchTensor>>) -> Self {
        Self(primitives.into_iter().collect())
    }

    /// The primitives in their places.
    pub fn into_primitives(self) -> Vec<Option<DispatchTensor>> {
        self.0
    }
}

impl<T: Tensors> From<T> for TensorList {
    fn from(group: T) -> Self {
        Self::from_primitives(flatten(&group).into_iter().map(Some))
    }
}
