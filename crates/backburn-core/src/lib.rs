//! The ops, derivative rules and backward engine behind `backburn`.
//!
//! This crate knows no tensor library. An adapter supplies a [`ops::Machine`] that runs each op, and gets
//! recording and differentiation in return. Applications depend on `backburn`: only what that crate re-exports is
//! a stable interface.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

#[macro_use]
pub mod ops;

pub mod compat;
pub mod decorator;
pub mod dual;
pub mod engine;
mod error;
pub mod formulas;
mod id;
mod lock;
pub mod lower;
pub mod memory;
pub mod meta;
mod phase;
pub mod program;
pub mod scope;
pub mod strategy;
pub mod training;
pub mod transform;

pub use error::{Error, errors};
pub use id::NodeId;
pub use phase::Phase;
