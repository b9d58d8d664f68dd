//! Control over the backward pass.

mod hooks;
mod pass;

pub use hooks::{HookHandle, ParamHooks};
pub(crate) use hooks::{observing, replacing};
pub use pass::{Pass, TrackedGradients};
