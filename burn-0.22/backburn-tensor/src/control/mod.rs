//! Control over the backward pass.

mod hooks;
mod pass;
mod ready;

pub use hooks::ParamHooks;
pub(crate) use hooks::{attach, observing, replacing};
pub use pass::{Pass, TrackedGradients};
pub(crate) use ready::Leaves;
pub use ready::Ready;
