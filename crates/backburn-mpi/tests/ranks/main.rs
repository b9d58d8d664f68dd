//! Tests on several ranks. Each starts `mpirun` on this same program, where it runs again as a rank.

mod checkpoints;
mod disagreements;
mod failures;
mod gradients;
mod hosts;
mod launch;
mod models;
mod shard_checkpoints;
mod shards;
mod training;

/// Lets a rank count the bytes that it holds.
#[global_allocator]
static ALLOCATOR: backburn_testkit::alloc::Counting = backburn_testkit::alloc::Counting;
