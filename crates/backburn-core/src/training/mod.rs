//! What a training loop needs beside gradients.

mod readiness;
mod scaler;

pub use readiness::Readiness;
pub use scaler::LossScale;
