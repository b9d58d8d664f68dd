//! Derivatives as values: `grad`, the transforms, the forward-mode backend, and `gradcheck`.

mod check;
#[cfg(not(burn_0_22))]
mod forward;
mod grad;
mod implicit;
mod jacobians;
#[cfg(feature = "linalg")]
mod linalg;
mod modules;
mod nesting;
mod transforms;

use crate::support::{OnFlex, constant};
use burn::tensor::Tensor;

type Vector = Tensor<OnFlex, 1>;

fn number(value: f64) -> Vector {
    constant([value])
}
