//! backburn's integration tests, in one binary.

mod compiled;
mod conformance;
mod contract;
mod control;
mod corpus;
mod custom;
mod derivatives;
mod faults;
mod gpu;
mod graphs;
mod kernels;
mod large;
mod memory;
mod ops;
mod programs;
mod strategies;
mod stress;
mod support;
mod training;
#[cfg(feature = "wgpu")]
mod wgpu;

/// Lets a test count the bytes that its own thread holds.
#[global_allocator]
static ALLOCATOR: backburn_testkit::alloc::Counting = backburn_testkit::alloc::Counting;
