//! Custom ops.

#[cfg(not(burn_0_22))]
mod compat;
mod first_order;
mod higher_order;
#[cfg(not(burn_0_22))]
mod kernels;
mod mistakes;
mod ops;
mod recomputation;
mod stated;

use crate::support::OnFlex;
use backburn::custom::Custom;
use burn::tensor::Tensor;
use burn_flex::Flex;

type Vector = Tensor<OnFlex, 1>;

/// Applies an op of one input and one result.
fn call(op: &Custom<Flex>, x: Vector) -> Vector {
    op.apply(x).take(0)
}
