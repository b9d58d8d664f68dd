//! The values that a node saved, and how a pass gets hold of them.

use alloc::boxed::Box;

use super::stores::Stores;
use crate::graph::Kept;
use crate::lock::Lock;
use crate::machine::{Machine, Values};
use crate::rule::Needs;

/// The values that one node saved, in the order of its needs. A pass empties the places whose values it tracks itself.
pub(crate) type Stash<M> = Box<[Option<Kept<M>>]>;

/// Holds a node's stash until a backward pass takes it.
pub(crate) struct Shelf<M: Values>(Lock<Option<Stash<M>>>);

impl<M: Values> Shelf<M> {
    #[inline]
    pub fn new(stash: Option<Stash<M>>) -> Self {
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
