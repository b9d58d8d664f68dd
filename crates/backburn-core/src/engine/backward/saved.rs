//! What a node holds, which is its parents and its saved values, and how a pass gets hold of them.

use alloc::boxed::Box;
use core::mem;

use smallvec::SmallVec;

use super::Graph;
use super::stores::Stores;
use crate::engine::graph::{Flags, Kept, Link};
use crate::lock::Lock;
use crate::ops::machine::{Machine, Values};
use crate::ops::rule::Needs;

/// The values that one node saved, in the order of its needs. A pass empties the places whose values it tracks itself.
pub(crate) type SavedValues<M> = Box<[Option<Kept<M>>]>;

/// Holds a node's links and its saved values until a backward pass has no more use for them.
pub(crate) struct SavedState<M: Values, Links>(Lock<(Links, Option<SavedValues<M>>)>);

impl<M: Values, Links> SavedState<M, Links> {
    #[inline]
    pub fn new(links: Links, values: Option<SavedValues<M>>) -> Self {
        Self(Lock::new((links, values)))
    }
}

/// A [`SavedState`] with its types erased. The `flags` are those of its node.
pub(crate) trait AnySavedState {
    /// Shows the link of each operand to `work`, which must drop no node.
    fn with_links(&self, work: &mut dyn FnMut(&mut [Link]));

    /// Moves the saved values into the store of their machine, or copies them if the graph is retained. Tells whether
    /// they were still there.
    fn claim(&self, flags: &Flags, saved: Needs, read: Needs, graph: Graph, stores: &mut Stores) -> bool;

    /// Undoes the latest move into `stores`.
    fn restore(&self, flags: &Flags, stores: &mut Stores);

    /// Drops the links and the saved values.
    fn clear(&self, flags: &Flags);
}

impl<M: Machine, Links: AsMut<[Link]>> AnySavedState for SavedState<M, Links> {
    fn with_links(&self, work: &mut dyn FnMut(&mut [Link])) {
        work(self.0.lock().0.as_mut());
    }

    fn claim(&self, flags: &Flags, saved: Needs, read: Needs, graph: Graph, stores: &mut Stores) -> bool {
        let values = if graph == Graph::Retain {
            self.0.lock().1.clone()
        } else {
            let (_, values) = &mut *self.0.lock();
            flags.set_consumed(true);
            values.take()
        };
        values.map(|values| stores.of::<M>().states.receive(values, saved, read)).is_some()
    }

    fn restore(&self, flags: &Flags, stores: &mut Stores) {
        let (_, values) = &mut *self.0.lock();
        *values = stores.of::<M>().states.give_back();
        flags.set_consumed(false);
    }

    fn clear(&self, flags: &Flags) {
        let _dropped_without_the_lock: (SmallVec<[Link; 2]>, _) = {
            let (links, values) = &mut *self.0.lock();
            flags.set_consumed(true);
            (links.as_mut().iter_mut().map(mem::take).collect(), values.take())
        };
    }
}
