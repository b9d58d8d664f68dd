//! The trained parameters of a module while they are out of it, so that an update holds their only handles.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;
use core::mem;

/// The values `T` that were taken from the floats of a module, in the order of its visit.
pub struct Lent<Id, T> {
    /// For each float: which parameter it is, if it was taken.
    places: Vec<Option<Id>>,
    /// The value in each place of a parameter.
    values: BTreeMap<Id, VecDeque<T>>,
}

impl<Id, T> Default for Lent<Id, T> {
    fn default() -> Self {
        Self { places: Vec::new(), values: BTreeMap::new() }
    }
}

impl<Id: Ord + Copy, T: Clone> Lent<Id, T> {
    /// The next float stays in the module.
    pub fn skip(&mut self) {
        self.places.push(None);
    }

    /// The next float is taken.
    pub fn take(&mut self, id: Id, value: T) {
        self.places.push(Some(id));
        self.values.entry(id).or_default().push_back(value);
    }

    /// Gives all places of a parameter what `update` makes of its value, so that a tied one stays tied.
    pub fn update(&mut self, id: Id, update: impl FnOnce(T) -> T) {
        let places = self.values.get_mut(&id).expect("only the module's parameters are announced");
        let (count, old) = (places.len(), mem::take(places).pop_front().expect("a parameter has a place"));
        places.resize(count, update(old));
    }

    /// For each float, the value that goes back into it, if it was taken.
    pub fn give_back(&mut self) -> impl Iterator<Item = Option<T>> {
        self.places.iter().map(|place| self.values.get_mut(&(*place)?)?.pop_front())
    }
}
