//! Measures backburn beside burn-autodiff: `cargo run --release -p backburn-benches -- speed|memory|stress`.
//!
//! Each side runs in a worker process of its own, so that one side's heap, global state or crash cannot affect the
//! other's numbers. Every ratio is backburn / burn-autodiff: lower is better.

mod agreement;
mod memory;
mod speed;
mod step;
mod stress;
mod table;
mod worker;

use backburn_benches::meter;
use std::process::ExitCode;

const USAGE: &str = "\
usage: backburn-benches speed|memory|stress [--alone] [--balanced] [--json] [NAME...]
  --alone     stress without burn-autodiff, whose hangs take minutes
  --balanced  speed and stress under BalancedCheckpointing (memory always runs both)
  --json      one JSON line per row instead of a table
  NAME        only the rows whose name contains NAME
Exits with 1 if backburn fails or is wrong in any row.";

/// The command line after the subcommand.
#[derive(Clone, Default)]
struct Options {
    json: bool,
    balanced: bool,
    alone: bool,
    names: Vec<String>,
}

impl Options {
    fn parse(args: impl Iterator<Item = String>) -> Result<Self, String> {
        let mut options = Self::default();
        for arg in args {
            match arg.as_str() {
                "--json" => options.json = true,
                "--balanced" => options.balanced = true,
                "--alone" => options.alone = true,
                _ if arg.starts_with('-') => return Err(USAGE.into()),
                _ => options.names.push(arg),
            }
        }
        Ok(options)
    }

    fn selects(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|part| name.contains(part))
    }

    /// The name of a row, with the strategy if it is not the default.
    fn label(&self, name: &str) -> String {
        format!("{name}{}", if self.balanced { " (balanced)" } else { "" })
    }
}

fn run() -> Result<bool, String> {
    let mut args = std::env::args().skip(1);
    let command = args.next().unwrap_or_default();
    let options = Options::parse(args)?;
    match command.as_str() {
        "speed" => speed::report(&options).finish(),
        "memory" => memory::report(&options).finish(),
        "stress" => stress::report(&options).finish(),
        "worker" => worker::serve(&options).map(|()| true),
        _ => Err(USAGE.into()),
    }
}

fn main() -> ExitCode {
    match run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(message) => {
            eprintln!("{message}");
            ExitCode::from(2)
        }
    }
}
