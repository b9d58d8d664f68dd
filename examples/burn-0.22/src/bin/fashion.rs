//! Trains a small network on Fashion-MNIST with burn-nn, burn-optim and burn-train: `cargo run --release`.
//!
//! No line of it knows of backburn. The `[patch.crates-io]` entry in `Cargo.toml` selects it.

fn main() -> examples_0_22::Result<()> {
    examples_0_22::train(0)
}
