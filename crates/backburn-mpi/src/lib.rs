//! Data-parallel training with backburn, over MPI.
//!
//! Each process, or *rank*, holds the whole model and a share of each batch. [`DataParallel`] averages the gradients
//! while the backward pass still runs, so every rank takes the step that one process would take on the whole batch.
//!
//! Start a [`Job`], [`broadcast`](Job::broadcast) the model, and call [`DataParallel::backward`] in place of
//! `loss.backward()`. The repository's `docs/scaling.md` has a training loop, and how to launch it.

#![forbid(unsafe_code)]

mod agreement;
mod broadcast;
mod buckets;
mod census;
mod checkpoint;
mod error;
mod exchange;
mod job;
mod parallel;
mod vector;

pub use buckets::Traffic;
pub use error::Error;
pub use job::Job;
pub use parallel::DataParallel;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/scaling.md")]
mod manual {}
