//! Faults that autodiff libraries and their backends have had, each on a small input whose answer is arithmetic.
//!
//! Those of graph lifetime are in `contract`, those of recomputation in `strategies`, and those of depth, leaks and
//! threads in `stress`.

mod coverage;
mod formulas;
mod inner;
mod second_order;
mod singularities;
mod work;
mod workarounds;
