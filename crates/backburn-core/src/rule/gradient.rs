//! The forms in which a rule can state a gradient.
//!
//! An op that reads part of its operand states only that part. The engine joins all parts of one value at once, so
//! many small reads do not each cost a tensor of the full size.

use alloc::sync::Arc;

use crate::machine::{Val, Values};
use crate::ops::Span;

/// A contribution to the gradient of one operand.
pub enum Gradient<M: Values> {
    /// Has the operand's shape.
    Dense(Val<M>),
    /// Zero outside a slice.
    Window(Window<M>),
    /// Zero but at looked-up places.
    Lookup(Lookup<M>),
}

/// The gradient of a slice.
pub struct Window<M: Values> {
    /// Where it lies, along each axis.
    pub spans: Arc<[Span]>,
    /// Its entries.
    pub values: Val<M>,
}

/// The gradient of a read through indices, which may repeat.
pub struct Lookup<M: Values> {
    /// How the indices are meant.
    pub kind: LookupKind,
    /// The axis that they index.
    pub dim: usize,
    /// The places.
    pub indices: Val<M>,
    /// What is to be added there.
    pub values: Val<M>,
}

/// What one index picks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LookupKind {
    /// A whole layer across the other axes, as in `select`.
    Layers,
    /// One element, as in `gather`.
    Elements,
}

impl<M: Values> Gradient<M> {
    /// The entries that need not be zero.
    pub fn values(&self) -> &Val<M> {
        let (Self::Dense(values) | Self::Window(Window { values, .. }) | Self::Lookup(Lookup { values, .. })) = self;
        values
    }

    /// The gradient of `select(dim, indices)`.
    pub fn layers(dim: usize, indices: Val<M>, values: Val<M>) -> Self {
        Self::Lookup(Lookup { kind: LookupKind::Layers, dim, indices, values })
    }

    /// The gradient of `gather(dim, indices)`.
    pub fn elements(dim: usize, indices: Val<M>, values: Val<M>) -> Self {
        Self::Lookup(Lookup { kind: LookupKind::Elements, dim, indices, values })
    }
}

impl<M: Values> From<Val<M>> for Gradient<M> {
    #[inline]
    fn from(value: Val<M>) -> Self {
        Self::Dense(value)
    }
}
