//! Times workers in turns, so that a change in the machine's load meets all of them.

use std::time::{Duration, Instant};

use backburn_harness::serve::Time;
use backburn_harness::worker::Worker;

use super::options::Threads;

const FEWEST_ROUNDS: usize = 3;
const MOST_ROUNDS_PER_SECOND: usize = 5;

/// The fastest step of each worker: CPU seconds on one thread, and the clock's otherwise.
pub fn fastest(workers: Vec<Result<Worker, String>>, threads: Threads, seconds: u64) -> Vec<Result<f64, String>> {
    let mut entrants: Vec<_> = workers.into_iter().map(|worker| worker.map(|worker| (worker, f64::MAX))).collect();
    let mut round = |number: usize| {
        for turn in 0..entrants.len() {
            let index = (number + turn) % entrants.len();
            if let Ok((worker, best)) = &mut entrants[index] {
                match time(worker, threads) {
                    Ok(time) => *best = best.min(time),
                    Err(cause) => entrants[index] = Err(cause),
                }
            }
        }
    };
    // It builds the models, and sizes the bursts.
    round(0);
    let (start, most) = (Instant::now(), MOST_ROUNDS_PER_SECOND.saturating_mul(seconds as usize));
    let goes_on =
        |&number: &usize| number <= FEWEST_ROUNDS || number <= most && start.elapsed() < Duration::from_secs(seconds);
    (1..).take_while(goes_on).for_each(round);
    entrants.into_iter().map(|entrant| entrant.map(|(_, best)| best)).collect()
}

fn time(worker: &mut Worker, threads: Threads) -> Result<f64, String> {
    let Time { cpu, wall } = worker.ask("time")?;
    Ok(match threads {
        Threads::One => cpu,
        Threads::All => {
            worker.wait_until_idle();
            wall
        }
    })
}
