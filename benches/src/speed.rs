//! The `speed` subcommand: the time of a training step on each side.

use crate::Options;
use crate::agreement::agreement;
use crate::table::Table;
use crate::worker::{Side, Worker};
use backburn_benches::models::{Spec, Workload, workloads};
use backburn_benches::units::seconds;
use serde_json::json;
use std::time::{Duration, Instant};

/// The sides take turns for this long, and at least `MIN_ROUNDS` times.
const BUDGET: Duration = Duration::from_secs(4);
const MIN_ROUNDS: usize = 9;

pub fn report(options: &Options) -> Table {
    let columns = &[
        ("workload", 22),
        ("backburn", 10),
        ("burn-autodiff", 13),
        ("ratio", 5),
        ("ratio of minima", 15),
        ("inner forward", 13),
        ("gradient error", 14),
    ];
    let mut table = Table::new(options.json, columns);
    for workload in workloads().into_iter().filter(|w| options.selects(w.name)) {
        if let Err(cause) = row(&mut table, &workload, options) {
            table.failure(workload.name, options, cause);
        }
    }
    table
}

/// Times are minima over the rounds. `ratio` is the median of each round's own ratio, which is
/// steadier than the ratio of the minima.
fn row(table: &mut Table, workload: &Workload, options: &Options) -> Result<(), String> {
    let name = workload.name;
    let mut workers = Side::ALL.map(|side| Worker::start(side, name, options));
    // If burn-autodiff gives up, backburn is still measured; the ratio is then NaN (JSON null).
    let mut gave_up = None;
    let mut round = |first: usize| -> Result<[f64; 3], String> {
        let mut times = [f64::NAN; 3];
        for side in (0..3).map(|i| (first + i) % 3) {
            if Side::ALL[side] == Side::BurnAutodiff && gave_up.is_some() {
                continue;
            }
            match workers[side].ask("time") {
                Ok(time) => times[side] = time,
                Err(cause) if Side::ALL[side] == Side::BurnAutodiff => gave_up = Some(cause),
                Err(cause) => return Err(cause),
            }
        }
        Ok(times)
    };
    round(0)?; // Warms up, and sizes the bursts.
    round(1)?;
    let (start, mut rounds) = (Instant::now(), Vec::new());
    while rounds.len() < MIN_ROUNDS || start.elapsed() < BUDGET {
        rounds.push(round(rounds.len())?);
    }
    let error = agreement(&mut workers[0], name, options)?;

    let (unit, per) = match (workload.spec, workload.threads) {
        (Spec::Chain { ops, .. }, _) => ("op", ops as f64),
        (_, Some(_)) => ("wall", 1.0),
        _ => ("step", 1.0),
    };
    let [ours, theirs, floor] = [0, 1, 2].map(|side| rounds.iter().map(|r| r[side] / per).fold(f64::NAN, f64::min));
    let mut ratios: Vec<_> = rounds.iter().map(|r| r[0] / r[1]).collect();
    ratios.sort_by(f64::total_cmp);
    let (ratio, of_minima) = (ratios[ratios.len() / 2], ours / theirs);
    let cells = vec![
        format!("{name} ({unit})"),
        seconds(ours),
        gave_up.clone().unwrap_or(seconds(theirs)),
        format!("{ratio:.3}"),
        format!("{of_minima:.3}"),
        seconds(floor),
        format!("{error:.0e}"),
    ];
    let json = json!({
        "name": name, "balanced": options.balanced, "unit": unit, "rounds": rounds.len(),
        "backburn_s": ours, "burn_autodiff_s": theirs, "floor_s": floor,
        "ratio": ratio, "ratio_of_minima": of_minima, "gradient_error": error,
        "burn_autodiff_error": gave_up,
    });
    table.row(true, cells, json);
    Ok(())
}
