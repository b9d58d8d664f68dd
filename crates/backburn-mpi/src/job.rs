//! The processes that `mpirun` started, from their start to their end.

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use backburn_collective::World;

use crate::Error;

/// This process's place among the ranks. Without `mpirun` it is the only one.
///
/// All ranks must call the methods that can fail, in the same order. Each such call first checks that they do, and
/// so does dropping the job: a rank that ends early gives the others an error. One that panics aborts them all.
pub struct Job {
    pub(crate) world: World,
}

impl Job {
    /// Starts MPI.
    ///
    /// # Errors
    ///
    /// If this process has done so before.
    pub fn start() -> Result<Self, Error> {
        World::start().map(|world| Self { world })
    }

    /// Ends the job if this rank waits for longer than `limit` for the others, as it would for ever on a link that is cut.
    /// Allow for the longest time that a rank works alone.
    #[must_use]
    pub fn with_timeout(mut self, limit: Duration) -> Self {
        self.world.set_timeout(limit);
        self
    }

    /// The number of this process, from 0.
    pub fn rank(&self) -> usize {
        self.world.rank()
    }

    /// How many processes there are.
    pub fn ranks(&self) -> usize {
        self.world.ranks()
    }

    /// This rank's part of `count` items. The parts differ in length by at most one, so some may be empty.
    pub fn share(&self, count: usize) -> Range<usize> {
        self.world.share(count)
    }

    /// Adds up each of `values` over all ranks, as for a loss or an accuracy.
    ///
    /// # Errors
    ///
    /// If another rank makes another call.
    pub fn sum<const N: usize>(&self, values: [f64; N]) -> Result<[f64; N], Error> {
        self.world.sum(values)
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("rank", &self.rank()).field("ranks", &self.ranks()).finish()
    }
}
