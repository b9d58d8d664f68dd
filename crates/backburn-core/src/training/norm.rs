//! The gradients of a module as one vector. Nothing here reads from a device.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::engine::backward::GradientMaps;
use crate::engine::graph::NodeRef;
use crate::lower::{Concrete, Eager, Kernels};
use crate::meta::{DType, Shape};
use crate::ops::machine::Signature;
use crate::ops::rule::families::sum;
use crate::ops::{Clamp, Recip, Sum, ToDevice};

/// The leaves of each parameter of a module. A tied one may have several, whose gradients add up to its own.
pub struct Leaves(Vec<Vec<NodeRef>>);

impl Leaves {
    /// From the leaf in each place of a module, with the id of its parameter.
    pub fn of(places: impl IntoIterator<Item = (u64, NodeRef)>) -> Self {
        let (mut all, mut numbers, mut seen) = (Vec::<Vec<_>>::new(), BTreeMap::new(), BTreeSet::new());
        for (id, leaf) in places.into_iter().filter(|(_, leaf)| seen.insert(leaf.id)) {
            let number = *numbers.entry(id).or_insert(all.len());
            all.resize_with(all.len().max(number + 1), Vec::new);
            all[number].push(leaf);
        }
        Self(all)
    }

    /// The length of all gradients together, if there are any.
    pub fn norm<K: Kernels>(&self, gradients: &GradientMaps) -> Option<Concrete<K>> {
        let whole = |leaves: &Vec<NodeRef>| sum(leaves.iter().map(|leaf| gradients.get::<Eager<K>>(leaf)));
        Some(total(self.0.iter().filter_map(whole).map(|gradient| gradient.widened().square()))?.sqrt())
    }

    /// Multiplies each gradient by the one number in `factor`.
    pub fn scale<K: Kernels>(&self, gradients: &mut GradientMaps, factor: &Concrete<K>) {
        for leaf in self.0.iter().flatten() {
            if let Some(gradient) = gradients.remove::<Eager<K>>(leaf) {
                gradients.register(leaf.id, scaled(gradient, factor));
            }
        }
    }

    /// Scales the gradients down to a norm of `limit`, if theirs is more, and gives the one that they had.
    pub fn clip<K: Kernels>(&self, gradients: &mut GradientMaps, limit: f64) -> Option<Concrete<K>> {
        let norm = self.norm::<K>(gradients)?;
        self.scale(gradients, &clipping_factor(norm.clone(), limit));
        Some(norm)
    }
}

/// What brings a vector of the length `norm` within `limit`, as PyTorch has it.
///
/// # Panics
///
/// If the limit is negative or NaN.
fn clipping_factor<K: Kernels>(norm: Concrete<K>, limit: f64) -> Concrete<K> {
    assert!(limit >= 0.0, "clip_grad_norm: the limit is {limit}. Give one that is not negative");
    Clamp { min: None, max: Some(1.0) }.of([Recip.of([norm + 1e-6]) * limit])
}

/// The sum of all elements of `terms`, on the device of the first, in `f64` if any is.
pub(super) fn total<K: Kernels>(terms: impl Iterator<Item = Concrete<K>>) -> Option<Concrete<K>> {
    terms.map(|term| Sum.of([term])).reduce(|total, term| {
        let dtype = if term.dtype() == DType::F64 { DType::F64 } else { total.dtype() };
        moved(term, &total).cast(dtype) + total.cast(dtype)
    })
}

/// `tensor` times the one number in `factor`, which may be of another type or on another device.
pub(super) fn scaled<K: Kernels>(tensor: Concrete<K>, factor: &Concrete<K>) -> Concrete<K> {
    assert!(
        factor.shape().count() == 1,
        "a factor of shape {:?} was given to scale by. Give one number",
        factor.shape()
    );
    let (dtype, wide) = (tensor.dtype(), tensor.widened());
    let factor = moved(factor.clone(), &wide).cast(wide.dtype()).reshape(Shape::from_fn(wide.rank(), |_| 1));
    (wide * factor).cast(dtype)
}

fn moved<K: Kernels>(value: Concrete<K>, beside: &Concrete<K>) -> Concrete<K> {
    let (from, to) = (value.device(), beside.device());
    if K::device_id(&from) == K::device_id(&to) {
        value
    } else {
        ToDevice { from: Arc::new(from), to: Arc::new(to) }.of([value])
    }
}
