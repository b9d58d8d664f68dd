//! Control over the backward pass.

mod hooks;
mod pass;
mod ready;

pub use hooks::ParamHooks;
pub(crate) use hooks::{observing, replacing};
pub use pass::{Pass, TrackedGradients};
pub use ready::Ready;
pub(crate) use ready::leaves_of;
