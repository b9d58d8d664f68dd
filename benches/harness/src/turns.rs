//! Times workers in turns, so that a change in the machine's load meets all of them.

use std::time::{Duration, Instant};

use crate::serve::Time;
use crate::worker::Worker;

const FEWEST_ROUNDS: usize = 3;
const MOST_ROUNDS_PER_SECOND: usize = 5;

/// Which seconds count.
#[derive(Clone, Copy)]
pub enum Clock {
    /// Those on the processor, for a step on one thread.
    Cpu,
    /// Those that pass.
    Wall,
}

/// The fastest step of each worker, in rounds that take about so many `seconds` in all.
pub fn fastest(workers: Vec<Result<Worker, String>>, clock: Clock, seconds: u64) -> Vec<Result<f64, String>> {
    let mut entrants: Vec<_> = workers.into_iter().map(|worker| worker.map(|worker| (worker, f64::MAX))).collect();
    let mut round = |number: usize| {
        for turn in 0..entrants.len() {
            let index = (number + turn) % entrants.len();
            if let Ok((worker, best)) = &mut entrants[index] {
                match time(worker, clock) {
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

fn time(worker: &mut Worker, clock: Clock) -> Result<f64, String> {
    let Time { cpu, wall } = worker.ask("time")?;
    Ok(match clock {
        Clock::Cpu => cpu,
        Clock::Wall => {
            worker.wait_until_idle();
            wall
        }
    })
}
