//! The messages of data-parallel training over MPI, on flat vectors of numbers.
//!
//! This crate knows no tensor library. Applications depend on `backburn-mpi`: only what that crate exports is a stable
//! interface.

#![forbid(unsafe_code)]

mod agreement;
mod averager;
mod buckets;
mod census;
mod checkpoint;
mod error;
mod exchange;
mod layout;
mod shards;
mod vector;
mod watchdog;
mod world;

pub use averager::{Averager, MicroBatch, Read, Term, Terms};
pub use buckets::Traffic;
pub use census::{Census, Places, Role};
pub use error::Error;
pub use exchange::Means;
pub use layout::Layout;
pub use shards::{Block, Gather, Shards, Share};
pub use vector::Numbers;
pub use world::World;
