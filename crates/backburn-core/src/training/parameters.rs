//! The tracked parameters of a module, as values.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use super::norm::{scaled, total};
use crate::NodeId;
use crate::lower::{Kernels, Value};
use crate::ops::StopGradient;
use crate::ops::machine::Signature;

/// A tensor `T` for each parameter, in the order of a module's visit. A tied parameter appears once.
#[derive(Clone, Debug)]
pub struct ParameterList<Id, T> {
    tensors: Vec<(Id, T)>,
    /// A pair for each further tensor of a tied parameter: its first, and that one.
    ties: Vec<(T, T)>,
}

impl<Id: Ord + Copy, T: Clone> ParameterList<Id, T> {
    /// From the tensor in each place of a module.
    pub fn of(tracked: impl IntoIterator<Item = (Id, T)>, identify: impl Fn(&T) -> NodeId) -> Self {
        let (mut list, mut places, mut seen) = (Self::new(Vec::new()), BTreeMap::new(), BTreeSet::new());
        for (id, tensor) in tracked.into_iter().filter(|(id, tensor)| seen.insert((*id, identify(tensor)))) {
            // Moving a module or loading a record gives each place of a tied parameter a tensor of its own.
            match *places.entry(id).or_insert(list.tensors.len()) {
                place if place < list.tensors.len() => list.ties.push((list.tensors[place].1.clone(), tensor)),
                _ => list.tensors.push((id, tensor)),
            }
        }
        list
    }

    fn new(tensors: Vec<(Id, T)>) -> Self {
        Self { tensors, ties: Vec::new() }
    }

    /// Each parameter with its tensor.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Id, &T)> {
        self.tensors.iter().map(|(id, tensor)| (*id, tensor))
    }

    /// The further tensors of tied parameters, each after the first of its parameter.
    pub fn ties(&self) -> &[(T, T)] {
        &self.ties
    }

    /// The tensor of one parameter.
    pub fn get(&self, id: Id) -> Option<&T> {
        self.iter().find_map(|(own, tensor)| (own == id).then_some(tensor))
    }

    /// The same parameters with other tensors.
    pub fn with(&self, tensors: impl IntoIterator<Item = T>) -> Self {
        Self::new(self.iter().map(|(id, _)| id).zip(tensors).collect())
    }

    /// Changes each tensor, which `change` gets and gives as a vector.
    pub fn map<K: Kernels<Float = T>>(&self, mut change: impl FnMut(T) -> T) -> Self {
        self.with(self.iter().map(|(_, old)| {
            let (shape, new) =
                (Value::<K>::float(old.clone()).shape(), Value::<K>::float(change(flat::<K>(old.clone()))));
            let count = new.shape().count();
            assert!(
                count == shape.count(),
                "map: a parameter of shape {shape:?} became {count} elements. Keep their number"
            );
            new.reshape(shape).float()
        }))
    }

    /// Combines each tensor with the one for the same parameter in `other`, both as vectors.
    ///
    /// # Panics
    ///
    /// If the two are not of the same module.
    pub fn zip_map<K: Kernels<Float = T>>(&self, other: &Self, mut combine: impl FnMut(T, T) -> T) -> Self {
        let mut others = self.pairs(other).map(|[_, tensor]| flat::<K>(tensor));
        self.map::<K>(|own| combine(own, others.next().expect("as many as there are of these")))
    }

    /// The sum of the products of the elements in the same places, unless there are no tensors.
    pub fn dot<K: Kernels<Float = T>>(&self, other: &Self) -> Option<T> {
        let product = |pair: [T; 2]| {
            let [own, other] = pair.map(|float| Value::<K>::float(float).widened());
            own * other
        };
        Some(total(self.pairs(other).map(product))?.float())
    }

    /// Each tensor times the one number in `factor`.
    pub fn scale<K: Kernels<Float = T>>(&self, factor: T) -> Self {
        let factor = Value::<K>::float(factor);
        self.with(self.iter().map(|(_, own)| scaled(Value::float(own.clone()), &factor).float()))
    }

    /// Each tensor plus `factor` times that of `other`.
    pub fn axpy<K: Kernels<Float = T>>(&self, factor: T, other: &Self) -> Self {
        let factor = Value::<K>::float(factor);
        self.with(
            self.pairs(other).map(|[own, other]| (scaled(Value::float(other), &factor) + Value::float(own)).float()),
        )
    }

    /// The same values as constants.
    pub fn stop_gradient<K: Kernels<Float = T>>(&self) -> Self {
        self.with(self.iter().map(|(_, own)| StopGradient.of([Value::<K>::float(own.clone())]).float()))
    }

    /// Panics if the two are not of the same module.
    fn pairs(&self, other: &Self) -> impl Iterator<Item = [T; 2]> {
        let same = self.iter().map(|(id, _)| id).eq(other.iter().map(|(id, _)| id));
        assert!(same, "the two groups hold different parameters. Derive both from one `Parameters::of`");
        self.iter().zip(other.iter()).map(|((_, own), (_, other))| [own.clone(), other.clone()])
    }
}

/// A float as a vector.
pub fn flat<K: Kernels>(float: K::Float) -> K::Float {
    let value = Value::<K>::float(float);
    let count = value.shape().count();
    value.reshape([count]).float()
}
