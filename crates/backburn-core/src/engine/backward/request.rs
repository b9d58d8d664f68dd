//! What a backward pass is asked to do.

use alloc::vec::Vec;

use super::anomaly::{self, Audit};
use super::step::Anomalies;
use crate::engine::graph::{Edge, Tracked};
use crate::ops::machine::{Machine, Values};
use crate::{Error, errors};

/// A tensor to start from.
pub struct Root<M: Values> {
    /// The tensor.
    pub tensor: Tracked<M>,
    /// Its gradient; `None` stands for ones.
    pub seed: Option<Tracked<M>>,
}

/// What a pass does to the saved values that it reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Graph {
    /// It takes them, so that each is freed after its step.
    Consume,
    /// It leaves them for further passes.
    Retain,
}

/// What a pass does at a node that an earlier one has consumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtConsumed {
    /// It is refused.
    Refuse,
    /// It ends there.
    Stop,
}

/// The roots and options of a backward pass.
pub struct Request<M: Values> {
    /// The pass differentiates the sum of these, each weighted by its seed.
    pub roots: Vec<Root<M>>,
    /// Whether the graph stays usable.
    pub graph: Graph,
    /// Whether the pass may meet consumed nodes.
    pub at_consumed: AtConsumed,
    pub(super) targets: Option<Vec<Edge>>,
    /// The first target that was not tracked.
    refusal: Option<Error>,
    pub(super) audit: Option<Audit<M>>,
}

impl<M: Machine> Request<M> {
    /// A pass from `roots` to all leaves, which consumes the graph.
    pub fn new(roots: Vec<Root<M>>) -> Self {
        #[cfg(feature = "std")]
        crate::program::tracing::note_pass();
        Self {
            roots,
            graph: Graph::Consume,
            at_consumed: AtConsumed::Refuse,
            targets: None,
            refusal: None,
            audit: None,
        }
    }

    pub(super) fn anomalies(&self) -> Anomalies {
        if self.audit.is_some() { Anomalies::Detect } else { Anomalies::Ignore }
    }

    /// Limits the pass to the gradients of `targets`, and of those given before.
    pub fn target<'a>(&mut self, targets: impl IntoIterator<Item = &'a Tracked<M>>) {
        let edges = self.targets.get_or_insert_default();
        for target in targets {
            edges.push(target.node.edge());
            if !target.node.is_tracked() {
                self.refusal.get_or_insert_with(|| Error::UntrackedInput { shape: target.value.shape().to_vec() });
            }
        }
    }

    /// Makes the pass look for the first op that made a NaN or an infinity. Only then is that code compiled.
    pub fn detect_anomalies(&mut self) {
        self.audit = Some(anomaly::audit::<M>);
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        for Root { tensor, seed } in &self.roots {
            let Some(seed) = seed else { continue };
            errors::expect_like("backward: the seed", &tensor.value.meta(), &seed.value.meta())?;
            if M::device(&seed.value.0) != M::device(&tensor.value.0) {
                return Err(errors::mismatch("backward: the seed", "on the device of its root", "on another device"));
            }
        }
        self.refusal.clone().map_or(Ok(()), Err)
    }
}
