//! The values that a program is given.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use crate::lower::{Concrete, Kernels};

/// Tensors by name.
pub struct Feeds<K: Kernels> {
    /// The name of each value.
    pub names: NameList,
    /// The values.
    pub values: Vec<Concrete<K>>,
    /// Where to run a program that has no feed.
    pub fallback: Option<K::Device>,
}

/// Names end to end, since a replay of a small step would feel one allocation for each.
#[derive(Clone)]
pub struct NameList {
    text: String,
    ends: Vec<usize>,
}

impl NameList {
    /// The names in their order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        [0].iter().chain(&self.ends).zip(&self.ends).map(|(&start, &end)| &self.text[start..end])
    }
}

impl<K: Kernels<Device: Default>> Feeds<K> {
    /// Adds a value.
    pub fn push(&mut self, name: &str, value: Concrete<K>) {
        self.names.text.push_str(name);
        self.names.ends.push(self.names.text.len());
        self.values.push(value);
    }

    /// Where the program runs.
    pub fn device(&self) -> K::Device {
        self.values.first().map(Concrete::device).or_else(|| self.fallback.clone()).unwrap_or_default()
    }
}

impl<K: Kernels> Default for Feeds<K> {
    fn default() -> Self {
        const USUAL: usize = 16;
        let names = NameList { text: String::with_capacity(USUAL * USUAL), ends: Vec::with_capacity(USUAL) };
        Self { names, values: Vec::with_capacity(USUAL), fallback: None }
    }
}

impl<K: Kernels> Clone for Feeds<K> {
    fn clone(&self) -> Self {
        Self { names: self.names.clone(), values: self.values.clone(), fallback: self.fallback.clone() }
    }
}

impl<K: Kernels> fmt::Debug for Feeds<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.names.iter().zip(self.values.iter().map(Concrete::meta))).finish()
    }
}
