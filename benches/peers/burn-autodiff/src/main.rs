//! The workloads on burn-autodiff, as a worker of `cargo xtask bench`.

use std::process::ExitCode;

use backburn_workloads::{Inner, trainer};
use burn_autodiff::Autodiff;
use burn_autodiff::checkpoint::strategy::BalancedCheckpointing;

fn main() -> ExitCode {
    trainer::main::<Autodiff<Inner>, Autodiff<Inner, BalancedCheckpointing>>(burn::optim::AdamWConfig::new().build())
}
