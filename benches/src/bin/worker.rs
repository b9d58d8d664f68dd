//! The workloads on backburn, as a worker of `cargo xtask bench`.

use std::process::ExitCode;

use backburn::{Autodiff, BalancedCheckpointing};
use backburn_workloads::{Inner, trainer};

fn main() -> ExitCode {
    trainer::main::<Autodiff<Inner>, Autodiff<Inner, BalancedCheckpointing>>()
}
