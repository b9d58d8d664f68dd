//! The scope of mixed precision. `backend/autocast.rs` says what each op does in it.

use backburn_core::scope;
use burn_backend::{DType, FloatDType};

use crate::kernels::convert;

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
pub fn autocast<T>(dtype: FloatDType, forward: impl FnOnce() -> T) -> T {
    assert!(dtype != FloatDType::F64, "autocast: F64 is no lower precision. Use F16 or BF16, or cast the model to F64");
    let _scope = scope::autocast::enter(convert::our_dtype(DType::from(dtype)));
    forward()
}
