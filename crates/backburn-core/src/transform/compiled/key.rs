//! All that a plan depends on.

use alloc::vec::Vec;
use core::any::TypeId;

use smallvec::SmallVec;

use super::{Delivery, Leaf, StepInputs};
use crate::lower::{Eager, Kernels, cpu};
use crate::ops::machine::Values;
use crate::scope::autocast;

#[derive(PartialEq)]
pub struct Key {
    backend: TypeId,
    model: &'static str,
    words: Vec<usize>,
}

/// For each tensor of a model, the first that is the same leaf, and the first that shares its gradient.
pub struct Ties(pub SmallVec<[[usize; 2]; 16]>);

impl Ties {
    pub fn of<K: Kernels>(inputs: &StepInputs<K>) -> Self {
        fn firsts<Id: Ord>(leaves: &[Option<Leaf>], id: impl Fn(&Leaf) -> Id, mut tie: impl FnMut(usize, usize)) {
            let mut ids: SmallVec<[_; 16]> =
                (0..leaves.len()).filter_map(|place| Some((id(leaves[place].as_ref()?), place))).collect();
            ids.sort_unstable();
            ids.chunk_by(|a, b| a.0 == b.0)
                .for_each(|alike| alike[1..].iter().for_each(|other| tie(other.1, alike[0].1)));
        }

        let mut ties: SmallVec<[_; 16]> = (0..inputs.leaves.len()).map(|place| [place; 2]).collect();
        firsts(&inputs.leaves, |leaf| leaf.node.id, |place, first| ties[place] = [first; 2]);
        if inputs.delivery == Delivery::Early {
            firsts(&inputs.leaves, |leaf| leaf.parameter, |place, first| ties[place][1] = ties[first][1]);
        }
        Self(ties)
    }
}

impl Key {
    pub fn of<K: Kernels>(inputs: &StepInputs<K>, ties: &Ties, budget: usize) -> Self {
        let StepInputs { tensors, leaves, layout, model: (model, modes), delivery, .. } = inputs;
        let precision = autocast::current().map_or(0, |dtype| 1 + dtype as usize);
        let mut words = Vec::with_capacity(8 * (tensors.len() + 1));
        words.extend([budget, precision, *delivery as usize, leaves.len(), modes.len(), layout.lengths().len()]);
        words.extend(layout.lengths());
        words.extend(modes.iter().map(|&mode| usize::from(mode)));
        words.extend(
            leaves.iter().zip(&ties.0).flat_map(|(leaf, ties)| if leaf.is_some() { *ties } else { [usize::MAX; 2] }),
        );
        for tensor in tensors {
            let strides = cpu::view(tensor).and_then(|view| view.unusual_strides()).unwrap_or_default();
            let device = Eager::<K>::device(&tensor.0);
            Eager::<K>::with_meta(&tensor.0, |shape, dtype| {
                words.push(dtype as usize | shape.len() << 8 | strides.len() << 16);
                words.extend([device as usize, (device >> 32) as usize]);
                words.extend_from_slice(shape);
            });
            words.extend(strides.iter().map(|&stride| stride as usize));
        }
        Self { backend: TypeId::of::<K>(), model, words }
    }
}
