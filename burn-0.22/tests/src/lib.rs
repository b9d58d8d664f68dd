//! Compiles and runs the examples of `docs/burn-0.22.md`.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/burn-0.22.md")]
struct Manual;
