//! The README and the manual, so that `cargo test` runs their examples. The other tests start in `main.rs`.
//!
//! Rustdoc merges these examples into one program, which compiles the backend once. One marked `compile_fail` or
//! `standalone_crate` would compile it again.

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/backends.md")]
mod backends {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/compile.md")]
mod compile {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/conventions.md")]
mod conventions {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/control.md")]
mod control {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/custom-ops.md")]
mod custom_ops {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/derivatives.md")]
mod derivatives {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/linalg.md")]
mod linalg {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/memory.md")]
mod memory {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/migrating.md")]
mod migrating {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/programs.md")]
mod programs {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/mixed-precision.md")]
mod mixed_precision {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/tutorial.md")]
mod tutorial {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/cpu.md")]
mod cpu {}

#[cfg(doctest)]
#[doc = include_str!("../../docs/large-models.md")]
mod large_models {}
