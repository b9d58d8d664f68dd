//! The tests of backburn-mpi, as `build.rs` respells them. Only the checkpoints are others.

extern crate backburn_tensor as backburn;
extern crate backburn_tensor_mpi as backburn_mpi;

include!(concat!(env!("OUT_DIR"), "/ranks.rs"));

mod checkpoints;
#[allow(unused, reason = "most of it serves the suite")]
#[path = "../release.rs"]
mod release;
