//! The typed side of a pass: one store for each machine that it meets, so that no value is boxed.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::{Any, TypeId};

use super::GradientMaps;
use super::states::BackwardStates;
use crate::NodeId;
use crate::ops::machine::{Machine, Val};
use crate::ops::rule::Sums;

pub(super) struct Store<M: Machine> {
    pub states: BackwardStates<M>,
    pub sums: Sums<M>,
    /// The gradients of intermediates that were asked for, and those that a listener left.
    pub retained: Vec<(NodeId, Val<M>)>,
}

trait AnyStore: Any {
    fn count_reads(&mut self);

    fn finish(self: Box<Self>, gradients: &mut GradientMaps);
}

impl<M: Machine> AnyStore for Store<M> {
    fn count_reads(&mut self) {
        self.states.count_reads();
    }

    /// Each step took the sums of its results, so those at which the pass ends remain.
    fn finish(self: Box<Self>, gradients: &mut GradientMaps) {
        assert!(self.states.is_empty(), "a backward pass reads every value that it counted");
        drop(self.states);
        let map = gradients.of_mut::<M>();
        *map = self.sums.finish();
        map.extend(self.retained);
    }
}

/// The stores of one pass.
#[derive(Default)]
pub(crate) struct Stores(Vec<(TypeId, Box<dyn AnyStore>)>);

impl Stores {
    #[inline]
    pub(super) fn of<M: Machine>(&mut self) -> &mut Store<M> {
        let found = self.0.iter().position(|(machine, _)| *machine == TypeId::of::<M>());
        let index = found.unwrap_or_else(|| self.open::<M>());
        (&mut *self.0[index].1 as &mut dyn Any).downcast_mut().expect("found or made with this type")
    }

    #[cold]
    fn open<M: Machine>(&mut self) -> usize {
        let store = Store::<M> { states: BackwardStates::new(), sums: Sums::new(), retained: Vec::new() };
        self.0.push((TypeId::of::<M>(), Box::new(store)));
        self.0.len() - 1
    }

    pub(super) fn count_reads(&mut self) {
        self.0.iter_mut().for_each(|(_, store)| store.count_reads());
    }

    pub(super) fn finish(self) -> GradientMaps {
        let mut gradients = GradientMaps::default();
        self.0.into_iter().for_each(|(_, store)| store.finish(&mut gradients));
        gradients
    }
}
