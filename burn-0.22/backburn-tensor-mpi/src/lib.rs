//! Data-parallel training with backburn on Burn 0.22, over MPI. It has the names of `backburn-mpi`, for Burn 0.21.
//!
//! Start a [`Job`], [`broadcast`](Job::broadcast) the model, and call [`DataParallel::backward`] in place of
//! `loss.backward()`. The repository's `docs/scaling.md` has a training loop, and how to launch it.

#![forbid(unsafe_code)]

mod broadcast;
mod census;
mod checkpoint;
#[path = "../../../crates/backburn-mpi/src/gradients.rs"]
mod gradients;
#[path = "../../../crates/backburn-mpi/src/job.rs"]
mod job;
mod parallel;
mod roster;
mod sharded;

pub use backburn_collective::{Error, Traffic};
use backburn_tensor::Gradients;
pub use gradients::ShardedGradients;
pub use job::Job;
pub use parallel::DataParallel;
pub use sharded::Sharded;
