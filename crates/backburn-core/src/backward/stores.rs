//! The typed side of a pass: one store for each machine that it meets, so that no value is boxed.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;

use super::GradientMaps;
use super::plan::{Step, readers};
use super::states::BackwardStates;
use super::sum::Sums;
use crate::graph::{KeptValues, NodeId};
use crate::machine::{Machine, Val};
use crate::rule::Needs;

/// The values that one node saved, with their type erased.
pub(crate) trait Stash: Send + Sync {
    /// Moves those of the `saved` values that are `read` into the store of their machine, or shares them with it if
    /// the graph still has them.
    fn enlist(self: Arc<Self>, saved: Needs, read: Needs, stores: &mut Stores);
}

impl<M: Machine> Stash for KeptValues<M> {
    fn enlist(self: Arc<Self>, saved: Needs, read: Needs, stores: &mut Stores) {
        let states = &mut stores.of::<M>().states;
        let values = Arc::unwrap_or_clone(self).into_iter().zip(saved.each());
        values.filter(|(_, role)| read.meets(*role)).for_each(|(kept, _)| states.expect(kept));
    }
}

pub(super) struct Store<M: Machine> {
    pub states: BackwardStates<M>,
    pub sums: Sums<M>,
    /// The gradients of intermediates that were asked for.
    pub retained: Vec<(NodeId, Val<M>)>,
}

trait AnyStore: Any {
    fn finish(self: Box<Self>, gradients: &mut GradientMaps);
}

impl<M: Machine> AnyStore for Store<M> {
    /// Each step took the sums of its results, so those at which the pass ends remain.
    fn finish(self: Box<Self>, gradients: &mut GradientMaps) {
        assert!(self.states.is_empty(), "a backward pass reads every value that it counted");
        let map = gradients.of_mut::<M>();
        *map = self.sums.finish();
        map.extend(self.retained);
    }
}

/// The stores of one pass.
#[derive(Default)]
pub(crate) struct Stores(Vec<Box<dyn AnyStore>>);

impl Stores {
    pub(super) fn of<M: Machine>(&mut self) -> &mut Store<M> {
        let found = self.0.iter().position(|store| (&**store as &dyn Any).is::<Store<M>>());
        let index = found.unwrap_or_else(|| {
            self.0.push(Box::new(Store::<M> {
                states: BackwardStates::new(),
                sums: Sums::new(),
                retained: Vec::new(),
            }));
            self.0.len() - 1
        });
        (&mut *self.0[index] as &mut dyn Any).downcast_mut().expect("found or made with this type")
    }

    /// Announces the reads of `steps`, which are to run in this order.
    pub(super) fn enlist(&mut self, steps: &[Step], stashes: Vec<Arc<dyn Stash>>) {
        readers(steps).zip(stashes).for_each(|(step, stash)| stash.enlist(step.node.needs, step.needs, self));
    }

    pub(super) fn finish(self) -> GradientMaps {
        let mut gradients = GradientMaps::default();
        self.0.into_iter().for_each(|store| store.finish(&mut gradients));
        gradients
    }
}
