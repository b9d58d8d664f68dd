//! The forms in which a rule can state a gradient.
//!
//! An op that reads part of its operand states only that part. The engine joins all pieces of one value at once, so
//! many small reads do not each cost a tensor of the full size.

use alloc::boxed::Box;
use alloc::sync::Arc;

use crate::ops::Span;
use crate::ops::machine::{Val, Values};

/// A contribution to the gradient of one operand.
pub enum Gradient<M: Values> {
    /// Has the operand's shape.
    Dense(Val<M>),
    /// Stands for a dense one that may never have to be made.
    Piece(Box<Piece<M>>),
}

/// A gradient in a form that is cheaper than the dense one.
pub enum Piece<M: Values> {
    /// Zero outside a slice, and `values` in it.
    Window(Window<M>),
    /// Zero inside a slice, and as in `values`, which has the operand's shape, outside it.
    Hollow(Window<M>),
    /// Zero but at looked-up places.
    Lookup(Lookup<M>),
    /// The first matrix transposed, times the second. They have few rows, as in one step of a recurrent cell.
    Product([Val<M>; 2]),
}

/// Values, and a slice.
pub struct Window<M: Values> {
    /// Where the slice lies, along each axis.
    pub spans: Arc<[Span]>,
    /// The entries.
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
    /// The gradient of `select(dim, indices)`.
    pub fn layers(dim: usize, indices: Val<M>, values: Val<M>) -> Self {
        Piece::Lookup(Lookup { kind: LookupKind::Layers, dim, indices, values }).into()
    }

    /// The gradient of `gather(dim, indices)`.
    pub fn elements(dim: usize, indices: Val<M>, values: Val<M>) -> Self {
        Piece::Lookup(Lookup { kind: LookupKind::Elements, dim, indices, values }).into()
    }
}

impl<M: Values> Piece<M> {
    /// The floats that the piece holds.
    pub fn floats(&self) -> &[Val<M>] {
        match self {
            Self::Window(Window { values, .. })
            | Self::Hollow(Window { values, .. })
            | Self::Lookup(Lookup { values, .. }) => core::slice::from_ref(values),
            Self::Product(factors) => factors,
        }
    }
}

impl<M: Values> From<Val<M>> for Gradient<M> {
    #[inline]
    fn from(value: Val<M>) -> Self {
        Self::Dense(value)
    }
}

impl<M: Values> From<Piece<M>> for Gradient<M> {
    fn from(piece: Piece<M>) -> Self {
        Self::Piece(Box::new(piece))
    }
}
