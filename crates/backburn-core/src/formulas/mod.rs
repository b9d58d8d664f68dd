//! Functions that are composed of ops, so they need no rules and have derivatives of all orders.

mod batch_norm;
mod padding;
mod resample;
mod updates;

pub use batch_norm::{batch_norm, batch_norm_train};
pub use padding::{Border, UnevenConv, pad};
pub use resample::{adaptive_avg_pool3d, adaptive_avg_pool3d_grad, nearest_exact, nearest_exact_grad};
pub use updates::scatter;

use crate::ops::StraightThrough;
use crate::ops::machine::{Machine, Signature, Val};

/// Exactly `length`, which the kernel found, with the derivatives of `√(a² + b²)`. At the origin they are zero.
pub fn hypot<M: Machine>(a: Val<M>, b: Val<M>, length: Val<M>) -> Val<M> {
    // In units of the length, no square overflows.
    let unit = length.clone().zeros_as(1.0);
    let squares = (a / unit.clone()).square() + (b / unit.clone()).square();
    StraightThrough.of([length, squares.zeros_as(1.0).sqrt() * unit])
}
