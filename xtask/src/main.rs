//! The repository's own checks and measurements, run as `cargo xtask COMMAND`.

mod audit;
mod bench;
mod build_time;
mod full;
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
    /// Check that backburn overrides every default method of Burn's backend traits
    Audit,
    /// Check module docs, stubs, crate attributes and the libraries' dependencies
    Tidy,
    /// Measure backburn beside burn-autodiff, candle and PyTorch, and update docs/performance.md
    Bench(bench::Options),
    /// Compare the example's build time on backburn and on burn-autodiff
    BuildTime,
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
        Task::Bench(options) => bench::run(workspace, &options),
        Task::BuildTime => build_time::run(workspace),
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
