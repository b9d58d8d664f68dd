//! The values that a program is given.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use backburn_core::transform::numbered;
use burn_backend::Backend;
use burn_core::module::Module;
use burn_tensor::Tensor;

use super::groups::{Group, Kind, Parts, erase};
use super::named;
use crate::runtime::Concrete;

/// Tensors of the backend `B`, by name. Of two with one name, the later counts.
#[derive(Clone)]
pub struct Feeds<B: Backend> {
    names: NameList,
    values: Vec<Concrete<B>>,
    device: Option<B::Device>,
}

/// Names end to end, since a replay of a small step would feel one allocation for each.
#[derive(Clone, Default)]
pub(super) struct NameList {
    text: String,
    ends: Vec<usize>,
}

impl NameList {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        [0].iter().chain(&self.ends).zip(&self.ends).map(|(&start, &end)| &self.text[start..end])
    }
}

impl<B: Backend> Feeds<B> {
    /// No feeds.
    pub fn new() -> Self {
        const USUAL: usize = 16;
        let names = NameList { text: String::with_capacity(USUAL * USUAL), ends: Vec::with_capacity(USUAL) };
        Self { names, values: Vec::with_capacity(USUAL), device: None }
    }

    /// Adds a tensor. If nothing else holds it, its memory is free after its last use.
    pub fn with<const D: usize, K: Kind<B>>(mut self, name: &str, tensor: Tensor<B, D, K>) -> Self {
        self.push(name, erase(tensor));
        self
    }

    /// Adds the tensors of a group as `name.0`, `name.1` and so on. Those of `trace` are called `input`.
    pub fn group(mut self, name: &str, group: &impl Group<Backend = B>) -> Self {
        for (name, tensor) in numbered(name, Parts::of(group).tensors) {
            self.push(&name, tensor.value());
        }
        self
    }

    /// Adds the parameters and running statistics of a module, as `Tracer::module` names them.
    pub fn module(mut self, name: &str, module: &impl Module<B>) -> Self {
        // Only a module in training mode can have an update pending.
        if B::ad_enabled(&self.device()) {
            named::settle(module);
        }
        named::visit(module, name, &mut |path, _, tensor| self.push(path, tensor));
        self
    }

    /// Says where to run a program that has no feed. Any other runs on the device of its feeds.
    pub fn on(self, device: &B::Device) -> Self {
        Self { device: Some(device.clone()), ..self }
    }

    pub(crate) fn push(&mut self, name: &str, value: Concrete<B>) {
        self.names.text.push_str(name);
        self.names.ends.push(self.names.text.len());
        self.values.push(value);
    }

    pub(super) fn device(&self) -> B::Device {
        self.values.first().map(Concrete::device).or_else(|| self.device.clone()).unwrap_or_default()
    }

    pub(super) fn into_parts(self) -> (NameList, Vec<Concrete<B>>) {
        (self.names, self.values)
    }
}

impl<B: Backend> Default for Feeds<B> {
    fn default() -> Self {
        Self::new()
    }
}

impl<B: Backend> fmt::Debug for Feeds<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.names.iter().zip(self.values.iter().map(Concrete::meta))).finish()
    }
}
