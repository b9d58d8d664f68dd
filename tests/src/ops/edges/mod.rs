//! Cases that need the dtypes or the exact arithmetic of a CPU backend.

mod casts;
mod ctc_backward;
mod empty;
mod kinks;
mod kit;
