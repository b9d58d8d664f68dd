//! Measures one program twice, with the patch and without it, in workers that take turns.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::process::Command;

use anyhow::{Error, Result, ensure};
use backburn_harness::arrays::{self, Array};
use backburn_harness::serve::Memory;
use backburn_harness::turns::{Clock, fastest};
use backburn_harness::units;
use backburn_harness::worker::Worker;

use super::{PACKAGES, cargo, is_patched};
use crate::process;
use crate::workspace::Workspace;

const PEER: &str = "burn-0.22/benches/peer";

/// With the patch, and without.
const WORKERS: [&str; 2] = ["worker-0-22", "peer-worker-0-22"];

/// How long the two sides of one row take turns.
const SECONDS: u64 = 6;
const CPU_LIMIT: f64 = 60.0;

pub fn run(workspace: &Workspace) -> Result<()> {
    build(workspace)?;
    let mut problems = Vec::new();
    println!("| Step | Checkpointing | backburn | burn-autodiff | Time | Peak | burn-autodiff | Memory |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    for name in process::stdout(&mut command(workspace, WORKERS[0]))?.lines() {
        for (checkpointing, flags) in [("off", &[][..]), ("on", &["--balanced"])] {
            let start = |worker| {
                Worker::start(command(workspace, worker).arg(name).args(flags), 1, CPU_LIMIT)
                    .map_err(|error| format!("cannot start {worker}: {error}"))
            };
            let [ours, theirs] = WORKERS.map(|worker| probe(workspace, start(worker).map_err(Error::msg)?));
            let ((peak, results), (peer_peak, peer_results)) = (ours?, theirs?);
            if let Err(cause) = arrays::agreement(&results, &peer_results) {
                problems.push(format!("{name}, checkpointing {checkpointing}: the two sides disagree: {cause}"));
            }
            let times = fastest(WORKERS.map(start).into(), Clock::Cpu, SECONDS);
            let times = times.into_iter().collect::<Result<Vec<_>, _>>().map_err(Error::msg)?;
            let ratio = times[0] / times[1];
            println!(
                "| {name} | {checkpointing} | {} | {} | {ratio:.2} | {} | {} | {:.2} |",
                units::seconds(times[0]),
                units::seconds(times[1]),
                units::bytes(peak),
                units::bytes(peer_peak),
                peak as f64 / peer_peak as f64,
            );
            if ratio >= 1.0 {
                problems.push(format!("{name}, checkpointing {checkpointing}: backburn takes {ratio:.2} of the time"));
            }
        }
    }
    crate::refuse_any(&problems)
}

fn build(workspace: &Workspace) -> Result<()> {
    // So that the two sides have the same version of every other crate.
    fs::copy(workspace.root.join(PACKAGES).join("Cargo.lock"), workspace.root.join(PEER).join("Cargo.lock"))?;
    ensure!(is_patched(workspace, PACKAGES)? && !is_patched(workspace, PEER)?, "one side only must have the patch");
    process::run(cargo(workspace, PACKAGES).args(["build", "--locked", "--release"]))?;
    process::run(cargo(workspace, PEER).args(["build", "--release"]))
}

fn command(workspace: &Workspace, worker: &str) -> Command {
    Command::new(workspace.target.join("release").join(format!("{worker}{EXE_SUFFIX}")))
}

/// The peak bytes of a step, and its loss and gradients.
fn probe(workspace: &Workspace, mut worker: Worker) -> Result<(isize, Vec<Array>)> {
    let file = workspace.target.join("release/results-0-22");
    let Memory { peak } = worker.ask("memory").map_err(Error::msg)?;
    worker.ask::<()>(&format!("results {}", file.display())).map_err(Error::msg)?;
    Ok((peak, arrays::read(&file)?))
}
