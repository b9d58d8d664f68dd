//! What the checkpoint strategies keep, and what they compute again.

mod custom;
mod memory;
mod work;
