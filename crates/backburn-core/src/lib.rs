//! The ops, derivative rules and backward engine behind `backburn`.
//!
//! This crate knows no tensor library. An adapter supplies a [`machine::Machine`] that runs each op, and gets
//! recording and differentiation in return. Applications depend on `backburn`: only what that crate re-exports is
//! a stable interface.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

pub mod backward;
pub mod dual;
mod error;
pub mod graph;
mod lock;
pub mod machine;
pub mod memory;
pub mod meta;
pub mod once;
pub mod ops;
pub mod program;
pub mod rule;
pub mod scope;
pub mod strategy;

pub use error::{Error, errors};
