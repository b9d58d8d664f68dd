//! Groups of tensors of any kind, without their types.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use crate::ops::Lane;
use crate::ops::machine::{Machine, Val};

/// The tensors of a group, in their order.
pub struct Parts<M: Machine> {
    /// Each is a stack of samples, unless it is shared by them.
    pub tensors: VecDeque<Lane<M>>,
    /// The rest.
    pub layout: Grouping,
}

/// What a group is apart from its tensors: the length of each `Vec`.
#[derive(Clone, Default, PartialEq)]
pub struct Grouping(VecDeque<usize>);

impl Grouping {
    /// Those lengths, in their order.
    pub fn lengths(&self) -> impl ExactSizeIterator<Item = usize> {
        self.0.iter().copied()
    }

    /// The parts of a group of this layout.
    pub fn with<M: Machine>(&self, tensors: impl IntoIterator<Item = Val<M>>) -> Parts<M> {
        self.clone().into_parts(tensors)
    }

    /// Like [`with`](Self::with).
    pub fn into_parts<M: Machine>(self, tensors: impl IntoIterator<Item = Val<M>>) -> Parts<M> {
        Parts { tensors: tensors.into_iter().map(Lane::Stacked).collect(), layout: self }
    }
}

impl<M: Machine> Parts<M> {
    /// Those that `take_apart` gives.
    pub fn of(take_apart: impl FnOnce(&mut Self)) -> Self {
        let mut parts = Grouping::default().with([]);
        take_apart(&mut parts);
        parts
    }

    /// Adds a tensor.
    pub fn push(&mut self, tensor: Val<M>) {
        self.tensors.push_back(Lane::Stacked(tensor));
    }

    /// Adds the groups of a `Vec`.
    pub fn push_all<G>(&mut self, groups: &[G], take_apart: impl Fn(&G, &mut Self)) {
        self.layout.0.push_back(groups.len());
        groups.iter().for_each(|group| take_apart(group, self));
    }

    /// Adds a group that all samples share.
    pub fn push_shared(&mut self, take_apart: impl FnOnce(&mut Self)) {
        let first = self.tensors.len();
        take_apart(self);
        self.tensors.iter_mut().skip(first).for_each(|tensor| *tensor = Lane::Shared(tensor.value()));
    }

    /// Takes the first tensor, as what `typed` makes of it.
    pub fn pop<T>(&mut self, typed: impl FnOnce(Val<M>) -> Option<T>) -> T {
        self.tensors
            .pop_front()
            .and_then(|tensor| typed(tensor.into_value()))
            .expect("a tensor like the one that was here")
    }

    /// Takes the groups of a `Vec`.
    pub fn pop_all<G>(&mut self, put_together: impl Fn(&mut Self) -> G) -> Vec<G> {
        let len = self.layout.0.pop_front().expect("a length for each `Vec`");
        (0..len).map(|_| put_together(self)).collect()
    }
}
