//! Measures budgets on burn-flex, on one thread: `cargo run --release -p backburn-benches --bin budget -- COMMAND`.

mod chain;
mod measure;
mod models;
mod networks;
mod plot;
mod strategies;

use std::process::ExitCode;

const USAGE: &str = "\
usage: budget COMMAND
  networks [NAME...]  peak and time at 50, 25 and 10 % of the keep-everything peak
  chain               recomputed ops beside Revolve's optimum, and the growth of planning time
  strategies [FILE]   peak and time of each strategy beside burn-autodiff's; draws them into FILE, as SVG
Exits with 1 if a figure misses its limit.";

fn main() -> ExitCode {
    // Kernels then allocate and run where they are measured.
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().expect("no kernel has run yet");
    let args: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match args.split_first().map(|(command, rest)| (command.as_str(), rest)) {
        Some(("networks", names)) => networks::report(names),
        Some(("chain", [])) => Ok(chain::report()),
        Some(("strategies", file @ ([] | [_]))) => strategies::report(file.first()).map(|()| true),
        _ => Err(USAGE.into()),
    };
    match outcome {
        Ok(holds) => ExitCode::from(u8::from(!holds)),
        Err(message) => {
            eprintln!("{message}");
            ExitCode::from(2)
        }
    }
}
