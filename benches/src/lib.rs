//! What the benchmark programs share.

pub mod meter;
pub mod models;
pub mod parts;
pub mod units;
