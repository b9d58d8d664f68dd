//! backburn as an application on Burn 0.22 meets it: through `Tensor`, and the patch.

mod added_ops;
mod backends;
mod conformance;
mod corpus;
mod large;
mod memory;
mod passes;
mod patch;
mod support;

// Without the patch, every test of `Tensor` alone would pass on Burn's own burn-autodiff.
const _: () = burn::backend::autodiff::IS_BACKBURN;
