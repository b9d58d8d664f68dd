//! The `memory` subcommand: the bytes and allocations of a training step on each side.

use crate::agreement::agreement;
use crate::step::{Step, floor};
use crate::table::Table;
use crate::worker::{Inner, Side, Worker};
use crate::{Options, meter};
use backburn_benches::models::{Spec, workloads};
use backburn_benches::parts::noise;
use backburn_benches::units::bytes;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::hint::black_box;
use std::thread;
use std::time::Duration;

#[derive(Serialize, Deserialize)]
pub struct Memory {
    /// Most bytes live above the parameters and data during three steps, gradients included.
    peak: isize,
    /// Bytes live between the last forward and its backward.
    kept: isize,
    /// Bytes still live after the three steps.
    left: isize,
    /// Allocations in the last step.
    allocations: usize,
}

/// Builds the model as well, so that what the decorator adds to each parameter is counted.
pub fn measure(spec: Spec, make: fn(Spec) -> Step) -> (Memory, Step) {
    // The inner backend's one-off buffers and threads are not the decorator's.
    let square = noise::<Inner, 2>([768, 768]);
    black_box(square.clone().transpose().matmul(square.transpose()));
    floor(spec)(false);
    thread::sleep(Duration::from_millis(100));
    meter::start_counting();
    let plain = floor(spec);
    let given = meter::live();
    drop(plain);
    let mut step = make(spec);
    meter::reset_peak();
    step(false);
    step(false);
    let before = meter::allocations();
    let kept = step(false).live_after_forward - given;
    let memory = Memory {
        peak: meter::peak() - given,
        kept,
        left: meter::live() - given,
        allocations: meter::allocations() - before,
    };
    (memory, step)
}

pub fn report(options: &Options) -> Table {
    let columns = &[
        ("workload", 26),
        ("backburn peak", 13),
        ("burn-autodiff", 13),
        ("ratio", 5),
        ("kept for backward", 23),
        ("left after 3 steps", 21),
        ("allocations", 15),
    ];
    let mut table = Table::new(options.json, columns);
    let workloads = workloads().into_iter().filter(|w| w.threads.is_none());
    for workload in workloads.filter(|w| options.selects(w.name)) {
        for balanced in [false, true] {
            let options = Options { balanced, ..options.clone() };
            if let Err(cause) = row(&mut table, workload.name, &options) {
                table.failure(workload.name, &options, cause);
            }
        }
    }
    table
}

fn row(table: &mut Table, name: &str, options: &Options) -> Result<(), String> {
    let mut worker = Worker::start(Side::Backburn, name, options);
    let ours: Memory = worker.ask("memory")?;
    let error = agreement(&mut worker, name, options)?;
    let theirs = Worker::start(Side::BurnAutodiff, name, options).ask::<Memory>("memory");
    let ratio = theirs.as_ref().map_or(f64::NAN, |theirs| ours.peak as f64 / theirs.peak as f64);
    let both = |show: fn(&Memory) -> String| format!("{} / {}", show(&ours), theirs.as_ref().map_or("-".into(), show));
    let cells = vec![
        options.label(name),
        bytes(ours.peak),
        theirs.as_ref().map_or_else(String::clone, |theirs| bytes(theirs.peak)),
        format!("{ratio:.2}"),
        both(|memory| bytes(memory.kept)),
        both(|memory| bytes(memory.left)),
        both(|memory| memory.allocations.to_string()),
    ];
    let json = json!({
        "name": name, "balanced": options.balanced, "backburn": ours,
        "burn_autodiff": theirs.as_ref().ok(), "burn_autodiff_error": theirs.as_ref().err(),
        "ratio": ratio, "gradient_error": error,
    });
    table.row(true, cells, json);
    Ok(())
}
