//! The phases of a training step, as errors and reports name them.

/// What was running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// An op of the forward pass.
    Forward,
    /// A backward step.
    Backward,
    /// An op run again for a backward step.
    Recompute,
}
