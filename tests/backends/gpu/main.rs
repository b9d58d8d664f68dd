//! The conformance suite and the benchmarks on burn-wgpu with its default features, fusion and autotuning among them.
//!
//! It is one program that needs no files, so that it can be copied to a machine with a GPU.

mod bench;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use backburn_conformance::Suite;
use burn_wgpu::graphics::AutoGraphicsApi;
use burn_wgpu::{Wgpu, WgpuDevice};
use clap::{Parser, ValueEnum};

/// Checks backburn on this machine's GPU, and times it beside burn-autodiff
#[derive(Parser)]
struct Options {
    /// What to run [default: both]
    part: Option<Part>,

    /// Only the ops or the workloads whose name contains one of these
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    only: Vec<String>,

    /// On how many inputs each op is tried
    #[arg(long, default_value = "quick")]
    depth: Depth,

    /// How long the sides take turns on one workload
    #[arg(long, value_name = "N", default_value_t = 5)]
    seconds: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Conformance,
    Bench,
}

#[derive(Clone, Copy, ValueEnum)]
enum Depth {
    Brief,
    Quick,
    Full,
}

fn main() -> Result<ExitCode> {
    if let Some(served) = bench::serve_if_worker() {
        return Ok(served);
    }
    let (Options { part, only, depth, seconds }, device) = (Options::parse(), WgpuDevice::default());
    let adapter = burn_wgpu::init_setup::<AutoGraphicsApi>(&device, Default::default()).adapter.get_info();
    println!("{} ({:?}, {:?})\n", adapter.name, adapter.device_type, adapter.backend);

    let mut is_right = true;
    if part != Some(Part::Bench) {
        let suite = match depth {
            Depth::Brief => Suite::brief(),
            Depth::Quick => Suite::quick(),
            Depth::Full => Suite::full(),
        };
        let report = suite.only(&only).run::<Wgpu>(&device);
        println!("{report}\n");
        is_right &= report.passed();
    }
    if part != Some(Part::Conformance) {
        is_right &= bench::run(&only, seconds)?;
    }
    ensure!(is_right, "something above is wrong, or --only matches no name");
    Ok(ExitCode::SUCCESS)
}
