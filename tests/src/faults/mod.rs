//! Faults that autodiff libraries and their backends have had, each on a small input whose answer is arithmetic.
//!
//! Those of graph lifetime are in `contract` and `control`, those of recomputation in `strategies`, those of depth,
//! leaks and threads in `stress`, and those of recorded passes and users' ops in `derivatives` and `custom`.

mod coverage;
mod formulas;
pub mod inner;
mod second_order;
mod singularities;
mod views;
mod work;
mod workarounds;
mod zeros;
