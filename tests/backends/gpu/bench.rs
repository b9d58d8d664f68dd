//! Times the workloads under both decorators. Each side is this program again, as a worker process.

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::Result;
use backburn_harness::arrays::{self, Array};
use backburn_harness::turns::{self, Clock};
use backburn_harness::units;
use backburn_harness::worker::Worker;
use backburn_workloads::models::workloads;
use backburn_workloads::{Inner, trainer};
use burn_optim::AdamWConfig;

/// Tells a worker its decorator.
const SIDE: &str = "BACKBURN_GPU_SIDE";
const SIDES: [&str; 2] = ["backburn", "burn-autodiff"];

/// The CPU seconds that one request may take. The first tunes every kernel.
const CPU_LIMIT: f64 = 3600.0;

pub fn serve_if_worker() -> Option<ExitCode> {
    type Ours = backburn::Autodiff<Inner>;
    type Theirs = burn_autodiff::Autodiff<Inner>;
    let (side, adam_w) = (env::var(SIDE).ok()?, AdamWConfig::new().build());
    Some(if side == SIDES[0] { trainer::main::<Ours, Ours>(adam_w) } else { trainer::main::<Theirs, Theirs>(adam_w) })
}

/// Prints a row for each workload. Tells whether there was one, and both sides ran and agreed on all.
pub fn run(only: &[String], seconds: u64) -> Result<bool> {
    let (program, dir) = (env::current_exe()?, tempfile::tempdir()?);
    let is_chosen = |name: &&str| only.is_empty() || only.iter().any(|part| name.contains(part));
    let all = workloads().into_iter().filter(|workload| workload.threads.is_none() && !workload.has_optimizer);
    let names: Vec<_> = all.map(|workload| workload.name).filter(is_chosen).collect();

    println!("| Workload | {} | {} | Ratio | Gradients differ by |\n|---|--:|--:|--:|--:|", SIDES[0], SIDES[1]);
    let mut is_right = !names.is_empty();
    for name in names {
        let row = measure(&program, name, &dir.path().join("results"), seconds);
        is_right &= row.is_ok();
        println!("| {name} | {} |", row.unwrap_or_else(|cause| format!("fails: {cause}")));
    }
    Ok(is_right)
}

fn measure(program: &Path, name: &str, file: &Path, seconds: u64) -> Result<String, String> {
    let start = |side| {
        let mut worker = Worker::start(Command::new(program).arg(name).env(SIDE, side), 1, CPU_LIMIT).map_err(text)?;
        worker.ask::<()>(&format!("results {}", file.display())).map_err(|cause| format!("{side}: {cause}"))?;
        Ok::<(Worker, Vec<Array>), String>((worker, arrays::read(file).map_err(text)?))
    };
    let ((ours, results), (theirs, peer_results)) = (start(SIDES[0])?, start(SIDES[1])?);
    let difference = arrays::agreement(&results, &peer_results)?;
    let times = turns::fastest(vec![Ok(ours), Ok(theirs)], Clock::Wall, seconds);
    let times = times.into_iter().collect::<Result<Vec<_>, _>>()?;
    let [ours, theirs] = [times[0], times[1]].map(units::seconds);
    Ok(format!("{ours} | {theirs} | {:.2} | {difference:.0e}", times[0] / times[1]))
}

fn text(error: std::io::Error) -> String {
    error.to_string()
}
