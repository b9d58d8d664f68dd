//! backburn under the name by which Burn 0.21 asks for its autodiff, for use in `[patch.crates-io]`.

#![no_std]

pub use backburn::*;

/// Makes sure of the patch, of which Cargo only warns if it is unused. Without it, this line does not compile:
///
/// ```ignore
/// const _: () = burn::backend::autodiff::IS_BACKBURN;
/// ```
pub const IS_BACKBURN: () = ();
