//! Functions that are composed of ops, so they need no rules and have derivatives of all orders.

mod batch_norm;
mod fourier;
pub mod linalg;
mod padding;
mod pooling;
mod resample;
mod updates;

pub use batch_norm::{batch_norm, batch_norm_train};
pub use fourier::{irfft, rfft};
pub use padding::{Border, UnevenConv, pad};
pub use pooling::{avg_pool, max_pool};
pub use resample::{adaptive_avg_pool3d, adaptive_avg_pool3d_grad, nearest_exact, nearest_exact_grad};
pub use updates::{scatter, scatter_to_places};

use crate::ops::machine::{Machine, Signature, Val};
use crate::ops::{StopGradient, StraightThrough};

/// Exactly `length`, which the kernel found, with the derivatives of `√(a² + b²)`. At the origin they are zero.
pub fn hypot<M: Machine>(a: Val<M>, b: Val<M>, length: Val<M>) -> Val<M> {
    // In units of the length, no square overflows.
    let unit = length.clone().zeros_as(1.0);
    let squares = (a / unit.clone()).square() + (b / unit.clone()).square();
    StraightThrough.of([length, squares.zeros_as(1.0).sqrt() * unit])
}

/// `√(a² + b²)` as a constant, where there is no kernel for it.
pub fn length<M: Machine>(a: Val<M>, b: Val<M>) -> Val<M> {
    let mean = a.clone().abs() / 2.0 + b.clone().abs() / 2.0;
    let unit = mean.clone().fill(mean.equals(f64::INFINITY), 1.0).zeros_as(1.0);
    StopGradient.of([((a / unit.clone()).square() + (b / unit.clone()).square()).sqrt() * unit])
}
