//! Two kernels, as a library would add them to Burn's backends and to Burn's own `Autodiff`.
//!
//! `cargo xtask patch` compiles this source against burn-autodiff too, so it can use nothing that only backburn has.

mod autodiff;

use burn::backend::Flex;
use burn::tensor::backend::Backend;
use burn::tensor::ops::{FloatTensor, FloatTensorOps};
use burn::tensor::{Tensor, TensorPrimitive};

/// A backend that has the kernels.
pub trait Kernels: Backend {
    /// `gain * x²`, where the gain may be broadcast.
    fn scaled_square(x: FloatTensor<Self>, gain: FloatTensor<Self>) -> FloatTensor<Self>;

    /// `1 - x`.
    fn complement(x: FloatTensor<Self>) -> FloatTensor<Self>;
}

impl Kernels for Flex {
    fn scaled_square(x: FloatTensor<Self>, gain: FloatTensor<Self>) -> FloatTensor<Self> {
        Self::float_mul(Self::float_mul(x.clone(), x), gain)
    }

    fn complement(x: FloatTensor<Self>) -> FloatTensor<Self> {
        Self::float_add_scalar(Self::float_neg(x), 1.0.into())
    }
}

/// `gain * x²`, where the gain may be broadcast.
pub fn scaled_square<B: Kernels, const D: usize>(x: Tensor<B, D>, gain: Tensor<B, D>) -> Tensor<B, D> {
    let [x, gain] = [x, gain].map(|tensor| tensor.into_primitive().tensor());
    Tensor::from_primitive(TensorPrimitive::Float(B::scaled_square(x, gain)))
}

/// `1 - x`.
pub fn complement<B: Kernels, const D: usize>(x: Tensor<B, D>) -> Tensor<B, D> {
    Tensor::from_primitive(TensorPrimitive::Float(B::complement(x.into_primitive().tensor())))
}
