//! From a limit on a whole process to a budget for its activations. The adapter for Burn 0.22 compiles this file too.

use alloc::collections::BTreeMap;

use burn_core::module::ParamId;

/// One part in so many of the room for activations stays out of their budget: an allocator leaves holes between its
/// blocks, and kernels have workspaces.
const SPARE: usize = 4;

/// The bytes that training holds outside [a budget](crate::with_budget). Change a field where you know better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryPlan {
    /// All parameters, as they are stored. A tied one counts once.
    pub weights: usize,
    /// Those of the trained parameters, and the largest again, since a gradient is added up from its parts.
    pub gradients: usize,
    /// The optimizer's state.
    pub optimizer: usize,
    /// Whatever else counts against the limit, such as what the process held before it loaded the model.
    pub other: usize,
}

/// What one parameter takes.
pub(super) struct Size {
    pub bytes: usize,
    pub is_trained: bool,
}

pub(super) type Sizes = BTreeMap<ParamId, Size>;

impl MemoryPlan {
    pub(super) fn of_sizes(parameters: &Sizes, states: usize) -> Self {
        let trained = || parameters.values().filter(|size| size.is_trained).map(|size| size.bytes);
        let (weights, sum) = (parameters.values().map(|size| size.bytes).sum(), trained().sum::<usize>());
        Self { weights, gradients: sum + trained().max().unwrap_or(0), optimizer: states * sum, other: 0 }
    }

    /// The sum of the fields.
    pub fn total(&self) -> usize {
        [self.weights, self.gradients, self.optimizer, self.other].into_iter().fold(0, usize::saturating_add)
    }

    /// The budget with which all stays within `limit`, or `None` if the total alone exceeds that. It is three quarters
    /// of what is left, and the rest is for the allocator and the kernels.
    pub fn budget(&self, limit: usize) -> Option<usize> {
        limit.checked_sub(self.total()).map(|room| room - room.div_ceil(SPARE))
    }

    /// The lowest limit that gives this `budget`.
    pub fn least_limit(&self, budget: usize) -> usize {
        self.total().saturating_add(budget).saturating_add(budget.div_ceil(SPARE - 1))
    }
}
