//! backburn under the name by which Burn 0.22 asks for its autodiff, for use in `[patch.crates-io]`.

#![no_std]

pub use backburn_backend::*;
