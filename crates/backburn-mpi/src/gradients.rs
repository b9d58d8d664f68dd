//! One rank's share of the gradients. The crate for Burn 0.22 compiles this file too.

use std::fmt;

use backburn_collective::Share;

use crate::Gradients;

/// This rank's share of the mean gradients. Its methods send nothing, and give the same on all ranks.
#[must_use]
pub struct ShardedGradients {
    pub(crate) share: Share,
    /// This rank's own gradients of the leaves outside the module.
    pub others: Gradients,
}

impl ShardedGradients {
    /// The Euclidean norm of the whole module's gradients.
    pub fn norm(&self) -> f64 {
        self.share.norm()
    }

    /// Scales them down to a norm of `limit`, as `clip_grad_norm` does, and gives the one that they had.
    ///
    /// # Panics
    ///
    /// If the limit is negative.
    pub fn clip_norm(&mut self, limit: f64) -> f64 {
        assert!(limit >= 0.0, "clip_norm: the limit is {limit}. Give one that is not negative");
        let norm = self.norm();
        // Unlike `min`, `clamp` passes a NaN on.
        self.share.scale((limit / (norm + 1e-6)).clamp(0.0, 1.0));
        norm
    }

    /// Multiplies them by `factor`.
    pub fn scale(&mut self, factor: f64) {
        self.share.scale(factor);
    }
}

impl fmt::Debug for ShardedGradients {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShardedGradients").field("norm", &self.norm()).finish_non_exhaustive()
    }
}
