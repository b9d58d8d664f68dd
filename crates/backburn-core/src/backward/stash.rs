//! The values that a node saved, and how a pass gets hold of them.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::stores::Stores;
use crate::graph::Kept;
use crate::lock::Lock;
use crate::machine::{Machine, Values};
use crate::rule::{Needs, Slots};

/// The values that one node saved, in the order of its needs. One of the lists is empty.
pub(crate) struct Stash<M: Values> {
    /// Those kept as they are. They stay here until the rule reads them.
    pub values: Slots<M>,
    /// Those kept by a strategy, a region or a budget.
    pub kept: Vec<Kept<M>>,
}

impl<M: Values> Default for Stash<M> {
    #[inline]
    fn default() -> Self {
        Self { values: Slots::new(), kept: Vec::new() }
    }
}

impl<M: Values> Clone for Stash<M> {
    fn clone(&self) -> Self {
        Self { values: self.values.clone(), kept: self.kept.clone() }
    }
}

impl<M: Values> Stash<M> {
    /// Lets go of those of the `saved` values that are not `read`.
    pub(super) fn narrow(&mut self, saved: Needs, read: Needs) {
        let mut is_read = saved.each().map(|role| read.meets(role));
        self.values.retain(|_| is_read.next() == Some(true));
        self.kept.retain(|_| is_read.next() == Some(true));
    }
}

/// Holds a node's stash until a backward pass takes it.
pub(crate) struct Shelf<M: Values>(Lock<Option<Box<Stash<M>>>>);

impl<M: Values> Shelf<M> {
    #[inline]
    pub fn new(stash: Option<Box<Stash<M>>>) -> Self {
        Self(Lock::new(stash))
    }
}

/// A shelf with its value type erased.
pub(crate) trait Claim {
    fn is_empty(&self) -> bool;

    /// Moves the stash into the store of its machine, or copies it there to `retain` it. Tells whether there was one.
    fn claim(&self, saved: Needs, read: Needs, retain: bool, stores: &mut Stores) -> bool;

    /// Undoes the latest move into `stores`.
    fn restore(&self, stores: &mut Stores);
}

impl<M: Machine> Claim for Shelf<M> {
    fn is_empty(&self) -> bool {
        self.0.lock().is_none()
    }

    fn claim(&self, saved: Needs, read: Needs, retain: bool, stores: &mut Stores) -> bool {
        let stash = if retain { self.0.lock().clone() } else { self.0.lock().take() };
        stash.map(|stash| stores.of::<M>().states.receive(stash, saved, read)).is_some()
    }

    fn restore(&self, stores: &mut Stores) {
        *self.0.lock() = stores.of::<M>().states.give_back();
    }
}
