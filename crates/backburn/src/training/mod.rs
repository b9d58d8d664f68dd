//! Training in less time and memory: fused optimizers, updates during the backward pass, and mixed precision.

#[cfg(feature = "cpu")]
mod fused;
mod in_backward;
#[cfg(feature = "std")]
mod precision;
mod scaler;

#[cfg(feature = "cpu")]
pub use fused::{FusedAdamW, FusedSgd, FusedSgdState, InitFused};
pub use in_backward::StepInBackward;
#[cfg(feature = "std")]
pub use precision::autocast;
pub use scaler::LossScaler;
