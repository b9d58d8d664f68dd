//! Training in less time and memory: fused optimizers, updates during the backward pass, mixed precision, a loss
//! without whole logits, and a plan for the memory of a whole process.

mod census;
mod cross_entropy;
#[cfg(feature = "cpu")]
mod fused;
mod head;
mod in_backward;
mod norm;
mod plan;
#[cfg(feature = "std")]
mod precision;
mod scaler;

pub use cross_entropy::{LinearCrossEntropy, linear_cross_entropy};
#[cfg(feature = "cpu")]
pub use fused::{FusedAdamW, FusedSgd, FusedSgdState, InitFused};
pub use in_backward::StepInBackward;
#[cfg(feature = "cpu")]
pub(crate) use in_backward::updating;
pub use norm::{clip_grad_norm, grad_norm, scale_grads};
pub use plan::MemoryPlan;
#[cfg(feature = "std")]
pub use precision::autocast;
pub use scaler::LossScaler;
