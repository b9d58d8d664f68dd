//! What the benchmarks share, whichever library they measure.
//!
//! Each side of a comparison runs in a worker process of its own, so that its heap, global state or crash cannot
//! affect another side's numbers. [`serve`] is the worker's end, and [`worker`] the caller's.

pub mod arrays;
pub mod meter;
pub mod serve;
pub mod turns;
pub mod units;
pub mod worker;
