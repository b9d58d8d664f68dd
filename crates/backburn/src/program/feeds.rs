//! The values that a program is given.

use core::fmt;

use backburn_core::program as untyped;
use backburn_core::transform::numbered;
use burn_backend::Backend;
use burn_core::module::Module;
use burn_tensor::Tensor;

use super::groups::{Group, Kind, erase, parts};
use super::named;
use crate::runtime::Burn;

/// Tensors of the backend `B`, by name. Of two with one name, the later counts.
#[derive(Clone)]
pub struct Feeds<B: Backend>(pub(super) untyped::Feeds<Burn<B>>);

impl<B: Backend> Feeds<B> {
    /// No feeds.
    pub fn new() -> Self {
        Self(untyped::Feeds::default())
    }

    /// Adds a tensor. If nothing else holds it, its memory is free after its last use.
    pub fn with<const D: usize, K: Kind<B>>(mut self, name: &str, tensor: Tensor<B, D, K>) -> Self {
        self.0.push(name, erase(tensor));
        self
    }

    /// Adds the tensors of a group as `name.0`, `name.1` and so on. Those of `trace` are called `input`.
    pub fn group(mut self, name: &str, group: &impl Group<Backend = B>) -> Self {
        for (name, tensor) in numbered(name, parts(group).tensors) {
            self.0.push(&name, tensor.value());
        }
        self
    }

    /// Adds the parameters and running statistics of a module, as `Tracer::module` names them.
    pub fn module(mut self, name: &str, module: &impl Module<B>) -> Self {
        // Only a module in training mode can have an update pending.
        if B::ad_enabled(&self.0.device()) {
            named::settle(module);
        }
        named::visit(module, name, &mut |path, _, tensor| self.0.push(path, tensor));
        self
    }

    /// Says where to run a program that has no feed. Any other runs on the device of its feeds.
    pub fn on(self, device: &B::Device) -> Self {
        Self(untyped::Feeds { fallback: Some(device.clone()), ..self.0 })
    }
}

impl<B: Backend> Default for Feeds<B> {
    fn default() -> Self {
        Self::new()
    }
}

impl<B: Backend> fmt::Debug for Feeds<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
