//! The values that a program is given.

use alloc::sync::Arc;
use core::fmt;

use backburn_backend::engine::Burn;
use backburn_core::program as untyped;
use backburn_core::transform::{self, numbered};
use burn_core::backend::Dispatch;
use burn_core::module::Module;
use burn_core::tensor::kind::Basic;
use burn_core::tensor::{Device, Tensor};

use super::groups::{Group, erase, parts};
use super::{Program, named};
use crate::backends::Place;
use crate::tensors::flatten;
use crate::{Error, Tensors};

/// Tensors by name. Of two with one name, the later counts.
#[derive(Clone, Default)]
pub struct Feeds(pub(super) untyped::Feeds<Burn<Dispatch>>);

impl Feeds {
    /// No feeds.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tensor. If nothing else holds it, its memory is free after its last use.
    pub fn with<const D: usize, K: Basic>(mut self, name: &str, tensor: Tensor<D, K>) -> Self {
        self.0.push(name, erase(tensor.into_dispatch()));
        self
    }

    /// Adds the tensors of a group as `name.0`, `name.1` and so on. Those of `trace` are called `input`.
    pub fn group(mut self, name: &str, group: &impl Group) -> Self {
        numbered(name, parts(group).tensors).into_iter().for_each(|(name, tensor)| self.0.push(&name, tensor.value()));
        self
    }

    /// Adds the parameters and running statistics of a module, as `Tracer::module` names them.
    pub fn module(mut self, name: &str, module: &impl Module) -> Self {
        named::settle(module);
        named::visit(module, name, &mut |path, _, tensor| self.0.push(path, erase(tensor)));
        self
    }

    /// Says where to run a program that has no feed. Any other runs on the device of its feeds.
    pub fn on(self, device: &Device) -> Self {
        Self(untyped::Feeds { fallback: Some(device.as_dispatch().clone()), ..self.0 })
    }
}

impl fmt::Debug for Feeds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The backward pass from `y` to `x` as a program, with the feeds that make it give the gradients of the sum of `y`.
///
/// The feeds are a seed for each of `y`, `seed.0` and so on, and the values that the forward pass saved, `saved.*`.
/// The outputs are `grad.0` and so on, one for each of `x`. The graph is retained, and observers are not called.
///
/// # Errors
///
/// If `y` or `x` is not tracked, the graph is consumed, or a custom op, an FFT or a hook that replaces lies on the way.
pub fn capture_backward<Y: Tensors, X: Tensors>(y: &Y, x: &X) -> Result<(Program, Feeds), Error> {
    const WHAT: &str = "capture_backward: a tensor";
    on_backend!(Place::of(&flatten(y)), |on, S| {
        let (program, values) =
            transform::capture_backward::<_, S>(on.list(WHAT, y)?, on.list(WHAT, x)?, on.ties(WHAT, x)?)?;
        let mut feeds = Feeds::new();
        values.into_iter().for_each(|(name, value)| feeds.0.push(&name, erase(on.plain(value))));
        Ok((Program(Arc::new(program)), feeds))
    })
}
