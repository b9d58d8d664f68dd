//! The repository's own checks and measurements, run as `cargo xtask COMMAND`.

mod audit;
mod build_time;
mod full;
mod process;
mod source;
mod tidy;
mod workspace;

use std::env;
use std::process::ExitCode;

use anyhow::{Result, bail};

use workspace::Workspace;

const USAGE: &str = "\
Usage: cargo xtask COMMAND

Commands:
  audit       Check that backburn overrides every default method of Burn's backend traits
  tidy        Check module docs, stubs, crate attributes and the libraries' dependencies
  build-time  Compare the example's build time on backburn and on burn-autodiff
  full        Run .ci/run, then the slow checks: the examples, build-time and the stress tests";

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    match run(&arguments.join(" ")) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: &str) -> Result<()> {
    let task = match command {
        "audit" => audit::run,
        "tidy" => tidy::run,
        "build-time" => build_time::run,
        "full" => full::run,
        "" | "help" | "--help" | "-h" => {
            println!("{USAGE}");
            return Ok(());
        }
        unknown => bail!("`{unknown}` is not a command\n\n{USAGE}"),
    };
    task(&Workspace::load()?)
}

/// Fails with all of a check's findings at once, if it has any.
fn refuse_any(problems: &[String]) -> Result<()> {
    match problems {
        [] => Ok(()),
        [problem] => bail!("{problem}"),
        _ => bail!("{} problems\n  {}", problems.len(), problems.join("\n  ")),
    }
}
