//! Training in less time and memory: fused optimizers, updates during the backward pass, mixed precision, a loss
//! without whole logits, and a plan for the memory of a whole process.

mod census;
mod cross_entropy;
#[cfg(feature = "std")]
mod fused;
mod head;
mod in_backward;
mod norm;
#[cfg(feature = "std")]
#[path = "../../../../crates/backburn/src/training/fused/options.rs"]
mod options;
#[path = "../../../../crates/backburn/src/training/plan.rs"]
mod plan;
mod precision;

pub use cross_entropy::{LinearCrossEntropy, linear_cross_entropy};
#[cfg(feature = "std")]
pub use fused::{FusedAdamW, FusedSgd, FusedSgdState, InitFused};
#[cfg(feature = "trace")]
pub(crate) use in_backward::updating;
pub use in_backward::{StepInBackward, step_alone};
pub use norm::{clip_grad_norm, grad_norm, scale_grads};
pub use plan::MemoryPlan;
pub use precision::LossScaler;
#[cfg(feature = "std")]
pub use precision::autocast;
