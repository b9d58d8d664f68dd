//! Code that is written for Burn's `distributed` feature, on backburn. Run it with `cargo test` in this folder.

#![cfg(test)]

mod devices;
mod training;
