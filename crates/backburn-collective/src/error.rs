//! Why a call of the job is refused.

use std::path::{Path, PathBuf};

/// Why a call was refused. A call that all ranks make gives them all the same error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// MPI can be started only once in a process.
    #[error("MPI was already started in this process. Call `Job::start` once, and pass the job around")]
    AlreadyStarted,
    /// The ranks have different models, or made different calls.
    #[error(
        "the ranks disagree: rank 0 {first}, and rank {rank} {other}. Give all ranks the same model and the same \
         calls in the same order; one without samples calls `average` in place of `backward`"
    )]
    #[non_exhaustive]
    Disagreement {
        /// The lowest rank that differs from rank 0.
        rank: usize,
        /// What rank 0 does or has, at the first difference.
        first: String,
        /// What `rank` does or has there.
        other: String,
    },
    /// A backward pass failed. The step is dropped, with what was accumulated for it.
    #[error("the step was dropped, because of rank {rank}: {reason}")]
    #[non_exhaustive]
    Pass {
        /// The lowest rank on which one did.
        rank: usize,
        /// Its error.
        reason: String,
    },
    /// A sharded optimizer was given another model than its state or its gradients are for.
    #[error("sharded: {reason}. For another model or optimizer, make a new `Sharded`")]
    #[non_exhaustive]
    Shards {
        /// What differs.
        reason: String,
    },
    /// A checkpoint could not be saved or loaded.
    #[error("the checkpoint {} {reason}", .path.display())]
    #[non_exhaustive]
    Checkpoint {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        reason: String,
    },
}

impl Error {
    pub(crate) fn foreign(path: &Path, cause: &str) -> Self {
        let reason = format!("is not a record of this model: {cause}. Move it away to start afresh");
        Self::Checkpoint { path: path.into(), reason }
    }
}
