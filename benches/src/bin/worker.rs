//! The workloads on backburn, as a worker of `cargo xtask bench`.

use std::process::ExitCode;

use backburn::{Autodiff, BalancedCheckpointing, InitFused};
use backburn_workloads::{Inner, trainer};
use burn::nn::Linear;
use burn::optim::AdamWConfig;

fn main() -> ExitCode {
    let adam_w = AdamWConfig::new().init_fused::<Autodiff<Inner>, Linear<_>>();
    trainer::main::<Autodiff<Inner>, Autodiff<Inner, BalancedCheckpointing>>(adam_w.optim().clone())
}
