//! A backward pass that is kept: as gradients with a history, or as a program.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use super::{List, Ties, numbered};
use crate::engine::backward::{Captured, History, Request, capture, differentiate};
use crate::engine::graph::{Recording, Tracked};
use crate::ops::machine::{Machine, Val};
use crate::program::Program;
use crate::strategy::CheckpointStrategy;
use crate::{Error, NodeId, scope};

/// Gradients that have a graph of their own.
pub struct RecordedGradients<M: Machine>(BTreeMap<NodeId, Tracked<M>>);

impl<M: Machine> RecordedGradients<M> {
    /// Runs a pass while recording it.
    pub fn of<S: CheckpointStrategy>(request: Request<M>) -> Result<Self, Error> {
        if scope::is_paused() && request.roots.iter().any(|root| !root.tensor.node.is_tracked()) {
            return Err(Error::NotRecorded);
        }
        Ok(Self(scope::recording(|| differentiate::<M, S>(request, History::Joined))?.into_iter().collect()))
    }

    /// The gradient of a tensor, if the pass reached it.
    pub fn get(&self, id: NodeId) -> Option<Tracked<M>> {
        self.0.get(&id).cloned()
    }

    /// The gradient of each of `list` together with those that are tied to it, or else zeros.
    pub fn whole<S: CheckpointStrategy>(&self, list: &[Tracked<M>], ties: &Ties<M>) -> List<M> {
        let whole = |x: &Tracked<M>| {
            let others = ties.iter().filter(|(first, _)| first.node.id == x.node.id).map(|(_, other)| other);
            let terms = [x].into_iter().chain(others).filter_map(|tensor| self.get(tensor.node.id));
            terms.map(Val::<Recording<M, S>>).reduce(|sum, term| sum + term).map_or_else(|| x.zeros(), |sum| sum.0)
        };
        list.iter().map(whole).collect()
    }
}

impl<M: Machine> Clone for RecordedGradients<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M: Machine> fmt::Debug for RecordedGradients<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

/// Values with their names.
type Named<M> = Vec<(String, Val<M>)>;

/// The backward pass from `y` to `x` as a program, with the feeds that make it give the gradients of the sum of `y`.
pub fn capture_backward<M: Machine, S: CheckpointStrategy>(
    y: List<M>,
    x: List<M>,
    ties: Ties<M>,
) -> Result<(Program, Named<M>), Error> {
    let (roots, mut targets) = (numbered("seed", y), numbered("grad", x));
    for (first, other) in ties {
        let name = targets.iter().find(|(_, target)| target.node.id == first.node.id).map(|(name, _)| name.clone());
        targets.extend(name.map(|name| (name, other)));
    }
    if !roots.iter().any(|(_, root)| root.node.is_tracked()) {
        return Err(Error::Untracked);
    }
    let Captured { program, saved, .. } = capture::<M, S>(&roots, &targets, History::Detached)?;
    let seeds = roots.into_iter().map(|(name, root)| (name, root.value.full(root.value.shape(), 1.0)));
    Ok((program, seeds.chain(saved.into_iter().map(|(name, saved)| (name, saved.value))).collect()))
}
