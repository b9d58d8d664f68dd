//! The typed side of a backward pass: one store for each machine that it meets, so that no value is boxed.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::Any;

use super::GradientMaps;
use super::charges::Charges;
use super::states::BackwardStates;
use super::sum::Sums;
use crate::graph::KeptValues;
use crate::machine::Machine;

/// The values that one node saved, with their type erased.
pub(crate) trait Stash: Send {
    /// Moves the values into the store of their machine.
    fn enlist(self: Box<Self>, stores: &mut Stores);
}

impl<M: Machine> Stash for KeptValues<M> {
    fn enlist(self: Box<Self>, stores: &mut Stores) {
        let states = &mut stores.of::<M>().states;
        self.into_iter().for_each(|kept| states.expect(kept));
    }
}

pub(super) struct Store<M: Machine> {
    pub states: BackwardStates<M>,
    pub sums: Sums<M>,
}

trait AnyStore: Any {
    fn finish(self: Box<Self>, gradients: &mut GradientMaps);
}

impl<M: Machine> AnyStore for Store<M> {
    /// Each step took the sums of its results, so those of the leaves remain.
    fn finish(self: Box<Self>, gradients: &mut GradientMaps) {
        assert!(self.states.is_empty(), "a backward pass reads every value that it counted");
        *gradients.of_mut::<M>() = self.sums.finish();
    }
}

/// The stores of one pass.
#[derive(Default)]
pub(crate) struct Stores {
    typed: Vec<Box<dyn AnyStore>>,
    pub(super) charges: Charges,
}

impl Stores {
    pub(super) fn of<M: Machine>(&mut self) -> &mut Store<M> {
        let found = self.typed.iter().position(|store| (&**store as &dyn Any).is::<Store<M>>());
        let index = found.unwrap_or_else(|| {
            self.typed.push(Box::new(Store::<M> { states: BackwardStates::new(), sums: Sums::new() }));
            self.typed.len() - 1
        });
        (&mut *self.typed[index] as &mut dyn Any).downcast_mut().expect("found or made with this type")
    }

    pub(super) fn finish(self) -> GradientMaps {
        self.charges.end_pass();
        let mut gradients = GradientMaps::default();
        self.typed.into_iter().for_each(|store| store.finish(&mut gradients));
        gradients
    }
}
