//! Training in less memory: updates during the backward pass, and mixed precision.

mod in_backward;
#[cfg(feature = "std")]
mod precision;
mod scaler;

pub use in_backward::StepInBackward;
#[cfg(feature = "std")]
pub use precision::autocast;
pub use scaler::LossScaler;
