//! What a node holds, which is its parents and its saved values, and how a pass gets hold of them.

use alloc::boxed::Box;
use core::mem;

use smallvec::SmallVec;

use super::stores::Stores;
use crate::engine::graph::{Flags, Kept, Link};
use crate::lock::Lock;
use crate::ops::machine::{Machine, Values};
use crate::ops::rule::Needs;

/// The values that one node saved, in the order of its needs. A pass empties the places whose values it tracks itself.
pub(crate) type Stash<M> = Box<[Option<Kept<M>>]>;

/// Holds a node's links and its stash until a backward pass has no more use for them.
pub(crate) struct Shelf<M: Values, Links>(Lock<(Links, Option<Stash<M>>)>);

impl<M: Values, Links> Shelf<M, Links> {
    #[inline]
    pub fn new(links: Links, stash: Option<Stash<M>>) -> Self {
        Self(Lock::new((links, stash)))
    }
}

/// A shelf with its types erased. The `flags` are those of its node.
pub(crate) trait Claim {
    /// Shows the link of each operand to `work`, which must drop no node.
    fn with_links(&self, work: &mut dyn FnMut(&mut [Link]));

    /// Moves the stash into the store of its machine, or copies it there to `retain` it. Tells whether there was one.
    fn claim(&self, flags: &Flags, saved: Needs, read: Needs, retain: bool, stores: &mut Stores) -> bool;

    /// Undoes the latest move into `stores`.
    fn restore(&self, flags: &Flags, stores: &mut Stores);

    /// Drops the links and the stash.
    fn clear(&self, flags: &Flags);
}

impl<M: Machine, Links: AsMut<[Link]>> Claim for Shelf<M, Links> {
    fn with_links(&self, work: &mut dyn FnMut(&mut [Link])) {
        work(self.0.lock().0.as_mut());
    }

    fn claim(&self, flags: &Flags, saved: Needs, read: Needs, retain: bool, stores: &mut Stores) -> bool {
        let stash = if retain {
            self.0.lock().1.clone()
        } else {
            let (_, stash) = &mut *self.0.lock();
            flags.set_consumed(true);
            stash.take()
        };
        stash.map(|stash| stores.of::<M>().states.receive(stash, saved, read)).is_some()
    }

    fn restore(&self, flags: &Flags, stores: &mut Stores) {
        let (_, stash) = &mut *self.0.lock();
        *stash = stores.of::<M>().states.give_back();
        flags.set_consumed(false);
    }

    fn clear(&self, flags: &Flags) {
        let _dropped_without_the_lock: (SmallVec<[Link; 2]>, _) = {
            let (links, stash) = &mut *self.0.lock();
            flags.set_consumed(true);
            (links.as_mut().iter_mut().map(mem::take).collect(), stash.take())
        };
    }
}
