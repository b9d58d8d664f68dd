//! Data-parallel training with backburn, over MPI.
//!
//! Each process, or *rank*, holds the whole model and a share of each batch. [`DataParallel`] averages the gradients
//! while the backward pass still runs, so every rank takes the step that one process would take on the whole batch.
//!
//! Start a [`Job`], [`broadcast`](Job::broadcast) the model, and call [`DataParallel::backward`] in place of
//! `loss.backward()`. [`Sharded`] also spreads the gradients and the optimizer's state.
//! The repository's `docs/scaling.md` has a training loop, and how to launch it.

#![forbid(unsafe_code)]

mod broadcast;
mod census;
mod checkpoint;
mod gradients;
mod job;
mod parallel;
mod roster;
mod sharded;

use backburn::Gradients;
pub use backburn_collective::{Error, Traffic};
pub use gradients::ShardedGradients;
pub use job::Job;
pub use parallel::DataParallel;
pub use sharded::Sharded;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/scaling.md")]
mod manual {}
