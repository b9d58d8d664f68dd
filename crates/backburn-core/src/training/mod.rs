//! What a training loop needs beside gradients.

pub mod cross_entropy;
mod lent;
mod norm;
#[cfg(feature = "cpu")]
pub mod optimizers;
mod parameters;
mod readiness;
mod reduction;
mod scaler;

pub use lent::Lent;
pub use norm::Leaves;
pub use parameters::{ParameterList, flat};
pub use readiness::Readiness;
pub use reduction::{Server, backward_reducing};
pub use scaler::{LossScale, Unscaling};
