//! The tests of backburn-mpi, as `build.rs` respells them. Only the checkpoints are others.

extern crate backburn_tensor as backburn;
extern crate backburn_tensor_mpi as backburn_mpi;
extern crate self as backburn_testkit;

include!(concat!(env!("OUT_DIR"), "/ranks.rs"));

#[allow(unused, reason = "the suite reads more of a count")]
#[path = "../../../../crates/backburn-testkit/src/alloc.rs"]
mod alloc;
mod checkpoints;
#[allow(unused, reason = "most of it serves the suite")]
#[path = "../release.rs"]
mod release;

/// Lets a rank count the bytes that it holds.
#[global_allocator]
static ALLOCATOR: alloc::Counting = alloc::Counting;
