//! The repository's own checks and measurements, run as `cargo xtask COMMAND`.

mod audit;
mod backends;
mod bench;
mod build_time;
mod burn22;
mod full;
mod git;
mod install_check;
mod kernels;
mod mpi;
mod no_std;
mod patch;
mod process;
mod source;
mod tidy;
mod workspace;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Parser;

use workspace::Workspace;

/// The repository's own checks and measurements
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check that backburn overrides every default method of Burn's traits, and that each op has a conformance case
    Audit,
    /// Check module docs, stubs, the layers of the core, and the attributes, dependencies, metadata and licences of the
    /// published crates
    Tidy,
    /// Check that the libraries compile for a bare-metal target, which is installed if need be
    NoStd,
    /// Train a model in a new project that gets backburn from its packages, and in one that gets it from git
    InstallCheck(install_check::Options),
    /// Measure backburn beside burn-autodiff, candle, PyTorch and JAX, and update docs/performance.md
    Bench(bench::Options),
    /// Compare the example's build time on backburn and on burn-autodiff
    BuildTime,
    /// Check and measure the packages for Burn 0.22
    Burn22 {
        /// What to run [default: all]
        parts: Vec<burn22::Part>,
    },
    /// Check the patch for Burn 0.21, and the `[patch]` entries of both releases
    Patch {
        /// What to run [default: all]
        parts: Vec<patch::Part>,
    },
    /// Check the CPU kernels for lost inlining, under Valgrind, and on an emulated Arm
    Kernels {
        /// What to run [default: all]
        parts: Vec<kernels::Part>,
    },
    /// Test backburn-mpi on several ranks of this machine; needs OpenMPI
    Mpi(mpi::Options),
    /// Run the conformance suite and the benchmarks on this machine's GPU, with Burn's default features
    Gpu(backends::GpuOptions),
    /// Run the conformance suite on LibTorch and Dispatch; installs LibTorch with micromamba unless LIBTORCH is set
    Libtorch,
    /// Run .ci/run, then the slow checks: the examples, build-time, the stress tests and the benchmarks with limits
    Full,
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    let workspace = &Workspace::load()?;
    match task {
        Task::Audit => audit::run(workspace),
        Task::Tidy => tidy::run(workspace),
        Task::NoStd => no_std::run(workspace),
        Task::InstallCheck(options) => install_check::run(workspace, &options),
        Task::Bench(options) => bench::run(workspace, &options),
        Task::BuildTime => build_time::run(workspace),
        Task::Burn22 { parts } => burn22::run(workspace, &parts),
        Task::Patch { parts } => patch::run(workspace, &parts),
        Task::Kernels { parts } => kernels::run(workspace, &parts),
        Task::Mpi(options) => mpi::run(workspace, &options),
        Task::Gpu(options) => backends::gpu(workspace, &options),
        Task::Libtorch => backends::libtorch(workspace),
        Task::Full => full::run(workspace),
    }
}

/// Fails with all of a check's findings at once, if it has any.
fn refuse_any(problems: &[String]) -> Result<()> {
    match problems {
        [] => Ok(()),
        [problem] => bail!("{problem}"),
        _ => bail!("{} problems\n  {}", problems.len(), problems.join("\n  ")),
    }
}
