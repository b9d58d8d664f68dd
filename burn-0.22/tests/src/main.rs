//! backburn as an application on Burn 0.22 meets it: through `Tensor`, and the patch.
//!
//! Most tests are those of Burn 0.21, as `build.rs` respells them. Those here are of what only this release has.

extern crate backburn_tensor as backburn;
extern crate self as backburn_testkit;

include!(concat!(env!("OUT_DIR"), "/shared.rs"));

#[path = "../../../crates/backburn-testkit/src/alloc.rs"]
mod alloc;
mod release;

mod added_ops;
mod backends;
mod conformance;
mod devices;
mod fourier;
mod large;
mod patch;
mod tracing;

use release::{Unranked, strategy};

/// Lets a test count the bytes that its own thread holds.
#[global_allocator]
static ALLOCATOR: alloc::Counting = alloc::Counting;

// Without the patch, every test of `Tensor` alone would pass on Burn's own burn-autodiff.
const _: () = burn::backend::autodiff::IS_BACKBURN;
