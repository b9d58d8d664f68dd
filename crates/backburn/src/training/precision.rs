//! The scope of mixed precision. Each op says which precision it needs.

use backburn_core::scope;
use burn_backend::{DType, FloatDType};

use crate::runtime::convert;

/// Runs `forward` in mixed precision: products and convolutions in `dtype`, and reductions, softmax, norms and what
/// losses are made of in `f32`. Other ops keep the type of their operands, or take the wider of two.
///
/// Parameters and their gradients keep their own type, and `f64` is left as it is. Results may be of either type, so
/// compute the loss inside too. The scope holds for this thread, and backward passes ignore it. An inner scope with
/// `F32` keeps part of a model in single precision.
///
/// # Panics
///
/// If `dtype` is `F64`; and at the first product on a device that cannot compute in `dtype`.
///
/// # Example
///
/// ```
/// # use burn_tensor::{DType, FloatDType};
/// # type Matrix = burn_tensor::Tensor<backburn::Autodiff<burn_flex::Flex>, 2>;
/// let weight = Matrix::from([[3.0]]).require_grad();
/// let y = backburn::autocast(FloatDType::BF16, || Matrix::from([[2.0]]).matmul(weight.clone()));
/// assert_eq!(y.dtype(), DType::BF16);
/// assert_eq!(weight.grad(&y.backward()).unwrap().dtype(), DType::F32);
/// ```
pub fn autocast<T>(dtype: FloatDType, forward: impl FnOnce() -> T) -> T {
    let _scope = scope::autocast::enter(convert::our_dtype(DType::from(dtype)));
    forward()
}
