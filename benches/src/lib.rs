//! What the benchmark programs share.

pub mod meter;
pub mod parts;
pub mod units;
